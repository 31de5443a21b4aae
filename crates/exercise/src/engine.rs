//! Runs exercises' kernels as the stages of a tool, and adds up their time and memory.

use warpcamp_launch::{Basis, CardError, Device, Output};

use crate::attempt::{Attempt, CheckError, Machine, Submission};
use crate::fallback::Unsuited;
use crate::kernel::{Answer, Case, Problem, ToolRun, build_answer};
use crate::stop::Stop;

pub struct Engine<'a> {
    machine: &'a dyn Machine,
    /// Until it fails where the emulator does not.
    card: Option<&'a dyn Device>,
    stages: Vec<Compiled<'a>>,
    listener: Box<dyn Fn(EngineEvent) + 'a>,
}

/// The kernels of one stage.
pub struct StageFile {
    /// As the tool prints it.
    pub name: &'static str,
    pub problem: &'static dyn Problem,
    pub file: Submission,
}

struct Compiled<'a> {
    answer: Box<dyn Answer + 'a>,
    usage: Usage,
}

pub enum EngineEvent {
    /// This stage is about to be compiled or run.
    Stage(&'static str),
    /// From now on every stage is emulated.
    CardDropped(CardError),
    /// This stage is emulated, though the card goes on with the others.
    Emulated(&'static str, Unsuited),
}

/// What all the runs of one stage's kernels took.
#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    pub stage: &'static str,
    pub launches: usize,
    /// The seconds of its runs on a real GPU, and of those on the emulator, if it had any.
    pub measured: Option<f64>,
    pub predicted: Option<f64>,
    /// Of the run whose buffers were largest.
    pub bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// It does not compile, or the device refuses it or stops it.
    #[error("the kernel of {stage} cannot be run")]
    Stopped { stage: &'static str, stop: Stop },
    #[error("the kernel of {stage} gives results that cannot be right (with {size})")]
    Impossible { stage: &'static str, size: String },
}

impl<'a> Engine<'a> {
    /// Compiles a file for each stage that the pipeline will need.
    pub fn on(
        machine: &'a dyn Machine,
        files: impl IntoIterator<Item = &'a StageFile>,
        listener: impl Fn(EngineEvent) + 'a,
    ) -> Result<Self, EngineError> {
        let mut stages = Vec::new();
        for &StageFile { name: stage, problem, ref file } in files {
            listener(EngineEvent::Stage(stage));
            let attempt = Attempt { submission: file, seed: 0, machine, progress: &drop };
            let answer = build_answer(&attempt, problem)
                .map_err(|stop| EngineError::Stopped { stage, stop })?;
            stages.push(Compiled { answer, usage: Usage::none(stage) });
        }
        // Compiling has opened the devices, so asking for the card cannot fail.
        let card = machine.card().ok().flatten();
        Ok(Self { machine, card, stages, listener: Box::new(listener) })
    }

    /// Of the stages that have run since it was last taken, in the order of their files.
    pub fn take_usage(&mut self) -> Vec<Usage> {
        let take = |compiled: &mut Compiled| {
            let none = Usage::none(compiled.usage.stage);
            std::mem::replace(&mut compiled.usage, none)
        };
        self.stages.iter_mut().map(take).filter(|usage| usage.launches > 0).collect()
    }

    /// Runs a stage on the buffers and arguments of `case`, which is never graded. `read` gives
    /// `None` if the outputs are so wrong that the next stage could not take them.
    pub fn run<T>(
        &mut self,
        stage: &'static str,
        case: &dyn Case,
        read: impl Fn(&[Output]) -> Option<T>,
    ) -> Result<T, EngineError> {
        (self.listener)(EngineEvent::Stage(stage));
        let compiled = self.stages.iter_mut().find(|compiled| compiled.usage.stage == stage);
        let Compiled { answer, usage } = compiled.expect("each stage was given a file");
        let stopped = |stop: Stop| EngineError::Stopped { stage, stop: stop.in_case(&case.size()) };
        let read = |run: &ToolRun| {
            let is_complete = !run.outputs.iter().any(Output::is_incomplete);
            let result = read(&run.outputs).filter(|_| is_complete);
            result.ok_or_else(|| EngineError::Impossible { stage, size: case.size() })
        };

        let mut card_error = None;
        match self.card.map(|card| answer.measure_for_tool(card, case)) {
            Some(Ok(Some(run))) => match read(&run) {
                Ok(result) => {
                    usage.add(&run);
                    return Ok(result);
                }
                Err(error) => card_error = Some(CardError::Disagrees(error.to_string())),
            },
            Some(Ok(None)) if usage.predicted.is_none() => {
                (self.listener)(EngineEvent::Emulated(stage, Unsuited::Solve));
            }
            Some(Err(Stop::Error(CheckError::Card(error)))) => card_error = Some(error),
            Some(Err(Stop::Verdict { mut findings, .. })) => {
                card_error = Some(CardError::Disagrees(findings.swap_remove(0).message));
            }
            Some(Err(stop)) => return Err(stopped(stop)),
            Some(Ok(None)) | None => {}
        }

        // If the kernel is at fault, the emulator says where. If it finds nothing, the card is.
        let run = answer.emulate_for_tool(case).map_err(stopped)?;
        let result = read(&run)?;
        if let Some(error) = card_error {
            if !self.machine.is_automatic() {
                return Err(stopped(error.into()));
            }
            self.card = None;
            (self.listener)(EngineEvent::CardDropped(error));
        }
        usage.add(&run);
        Ok(result)
    }
}

impl Usage {
    fn none(stage: &'static str) -> Self {
        Self { stage, launches: 0, measured: None, predicted: None, bytes: 0 }
    }

    fn add(&mut self, run: &ToolRun) {
        let seconds = match run.basis {
            Basis::Measured => &mut self.measured,
            Basis::Predicted => &mut self.predicted,
        };
        *seconds.get_or_insert(0.0) += run.seconds.0;
        self.launches += run.launches;
        self.bytes = self.bytes.max(run.bytes);
    }
}
