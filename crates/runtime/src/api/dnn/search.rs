//! Ranking a convolution's algorithms: by cuDNN's heuristics, or by running each.
//!
//! Both rank by the same estimates here. Only a search takes the time that running them would.

use bytemuck::{Pod, Zeroable};

use super::convolutions::{Data, Descriptors, SettingsHandle, Workspace};
use super::{Context, at_least};
use crate::api::memory::charge_for_allocation;
use crate::api::prelude::*;
use crate::figures::Nanos;
use crate::math_libraries::CUDNN;
use crate::state::descriptors::Handle;
use crate::work::routines::Array;
use crate::work::routines::dnn::{Engine, Math, Pass, Problem, Trials};
use crate::work::{routines, wait};

/// A search runs each algorithm once to load it, and once to time it.
const RUNS: u64 = 2;
/// The time of one that was not run.
const NO_TIME: f32 = -1.0;

/// `cudnnConvolutionFwdAlgoPerf_t`, and the same for the other passes.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Performance {
    algorithm: u32,
    status: u32,
    milliseconds: f32,
    padding: u32,
    workspace_bytes: u64,
    determinism: u32,
    math: u32,
    reserved: [u32; 4],
}

argument_structs! {
    struct Results { room: i32, count: Out<i32>, array: Out<Performance> }
    struct Buffers { inputs: [Data; 2], settings: SettingsHandle, output: Data }
}

struct Candidate {
    number: usize,
    is_deterministic: bool,
    math: Math,
    /// Its time and its workspace, or why it cannot run.
    outcome: Result<(Nanos, u64), Status>,
}

pub fn declare(table: &mut Table) {
    let mut declare_pass = |pass: Pass, symbols: [&'static str; 4]| {
        let [counts, ranks, searches, searches_in_buffers] = symbols.map(cudnn);
        table.add(get_max_count(pass), &[counts]);
        table.add(rank(pass), &[ranks]);
        table.add(find(pass), &[searches]);
        table.add(find_in_buffers(pass), &[searches_in_buffers]);
    };
    declare_pass(
        Pass::Forward,
        [
            "cudnnGetConvolutionForwardAlgorithmMaxCount",
            "cudnnGetConvolutionForwardAlgorithm_v7",
            "cudnnFindConvolutionForwardAlgorithm",
            "cudnnFindConvolutionForwardAlgorithmEx",
        ],
    );
    declare_pass(
        Pass::BackwardData,
        [
            "cudnnGetConvolutionBackwardDataAlgorithmMaxCount",
            "cudnnGetConvolutionBackwardDataAlgorithm_v7",
            "cudnnFindConvolutionBackwardDataAlgorithm",
            "cudnnFindConvolutionBackwardDataAlgorithmEx",
        ],
    );
    declare_pass(
        Pass::BackwardFilter,
        [
            "cudnnGetConvolutionBackwardFilterAlgorithmMaxCount",
            "cudnnGetConvolutionBackwardFilterAlgorithm_v7",
            "cudnnFindConvolutionBackwardFilterAlgorithm",
            "cudnnFindConvolutionBackwardFilterAlgorithmEx",
        ],
    );
}

/// Each algorithm may be listed with the tensor cores and without.
fn get_max_count(pass: Pass) -> impl Fn(&mut Session, Handle<Context>, Out<i32>) -> CallResult {
    move |session, context, out| {
        session.descriptors.get(context)?;
        session.memory.write(out, 2 * pass.algorithms().len() as i32)
    }
}

/// The fastest first. An algorithm is listed again with the `other` math type if that changes it.
fn candidates(session: &Session, problem: &Problem, other: Math, room: u64) -> Vec<Candidate> {
    let with_math = |math| {
        let mut problem = problem.clone();
        problem.settings.math = math;
        problem
    };
    let usual = if problem.settings.math == Math::Fma { Math::Fma } else { Math::Default };
    let mut candidates = Vec::new();
    for (number, algorithm) in problem.pass.algorithms().into_iter().enumerate() {
        let mut engines: Vec<(Math, Option<Engine>)> = [usual, other]
            .map(|math| (math, with_math(math).engine(&session.setup, algorithm).ok()))
            .into();
        engines.dedup_by_key(|(_, engine)| *engine);
        for (math, engine) in engines {
            let outcome = match engine.map(|it| (it, problem.workspace_bytes(it))) {
                None => Err(Status::NotSupported),
                Some((_, bytes)) if bytes > room => Err(Status::MemoryAllocation),
                Some((engine, bytes)) => Ok((problem.nanos(&session.setup, engine), bytes)),
            };
            let is_deterministic = algorithm.is_deterministic;
            candidates.push(Candidate { number, is_deterministic, math, outcome });
        }
    }
    candidates.sort_by_key(|candidate| candidate.outcome.map_or(Nanos::MAX, |(nanos, _)| nanos));
    candidates
}

impl Results {
    fn write(self, session: &mut Session, candidates: &[Candidate], are_timed: bool) -> CallResult {
        let describe = |candidate: &Candidate| Performance {
            algorithm: candidate.number as u32,
            status: candidate.outcome.err().map_or(0, |status| CUDNN.number(status)),
            milliseconds: match candidate.outcome {
                Ok((nanos, _)) if are_timed => nanos as f32 / 1e6,
                _ => NO_TIME,
            },
            workspace_bytes: candidate.outcome.map_or(0, |(_, bytes)| bytes),
            determinism: candidate.is_deterministic.into(),
            math: candidate.math as u32,
            ..Performance::default()
        };
        let room = at_least(1, "requestedAlgoCount", self.room)? as usize;
        let results: Vec<_> = candidates.iter().take(room).map(describe).collect();
        session.memory.write(self.count, results.len() as i32)?;
        session.memory.write_array(self.array, &results)
    }
}

fn rank(pass: Pass) -> impl Fn(&mut Session, Handle<Context>, Descriptors, Results) -> CallResult {
    move |session, context, descriptors, results| {
        session.descriptors.get(context)?;
        let problem = descriptors.problem(session, pass)?;
        let other = match problem.settings.math {
            Math::Default => Math::TensorOp,
            own => own,
        };
        let candidates = candidates(session, &problem, other, u64::MAX);
        results.write(session, &candidates, false)
    }
}

fn find(pass: Pass) -> impl Fn(&mut Session, Handle<Context>, Descriptors, Results) -> CallResult {
    move |session, context, descriptors, results| {
        let problem = descriptors.problem(session, pass)?;
        charge_for_allocation(session, 0)?;
        let tensors = problem.x.bytes() + problem.w.bytes() + problem.y.bytes();
        let room = session.memory.free_bytes(session.device()).checked_sub(tensors);
        let room =
            room.ok_or_else(|| Status::MemoryAllocation.because("its tensors do not fit"))?;
        let candidates = candidates(session, &problem, problem.settings.math, room);
        run_each(session, context, &candidates, None)?;
        results.write(session, &candidates, true)
    }
}

fn find_in_buffers(
    pass: Pass,
) -> impl Fn(&mut Session, Handle<Context>, Buffers, Results, Workspace) -> CallResult {
    move |session, context, Buffers { inputs, settings, output }, results, workspace| {
        let descriptors = Descriptors {
            inputs: inputs.map(|it| it.descriptor),
            settings,
            output: output.descriptor,
        };
        let problem = descriptors.problem(session, pass)?;
        session.forbid_capture()?;
        let room = if workspace.address == 0 { 0 } else { workspace.bytes };
        let candidates = candidates(session, &problem, problem.settings.math, room);
        let [.., output] = problem.arrays([inputs[0].address, inputs[1].address, output.address]);
        run_each(session, context, &candidates, Some((output, workspace.address)))?;
        results.write(session, &candidates, true)
    }
}

/// `buffers` are the program's output, and the address of its workspace. The host waits for the end.
fn run_each(
    session: &mut Session,
    context: Handle<Context>,
    candidates: &[Candidate],
    buffers: Option<(Array, u64)>,
) -> CallResult {
    let outcomes = || candidates.iter().filter_map(|candidate| candidate.outcome.ok());
    let largest = outcomes().map(|(_, bytes)| bytes).max().unwrap_or(0);
    let (output, workspace) = buffers.unzip();
    let trials = Trials {
        nanos: RUNS * outcomes().map(|(nanos, _)| nanos).sum::<Nanos>(),
        output,
        workspace: workspace.map_or((0, 0), |address| (address, largest)),
    };
    let stream = session.descriptors.get(context)?.stream;
    routines::submit(session, stream, trials)?.map_or(Ok(()), |end| wait::until(session, &end))
}
