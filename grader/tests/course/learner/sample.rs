//! A small course and its reports, which stay the same as the real course grows.

use warpcamp_exercise::{
    Attempt, Basis, Case, Drawing, Exercise, Fact, Finding, Generation, Grading, Judge,
    KernelReport, KernelTask, Kind, LineReport, Location, Param, Performance, Problem, ProgramTask,
    Report, Signature, Step, Timeline, Verdict, WorkUnit,
};
use warpcamp_model::{Counters, Limiter, Resource, Seconds};
use warpcamp_workspace::Course;

pub const STRIDED: &str = "\
// y = 2x
extern \"C\" __global__ void scale(int n, const float* x, float* y) {
\tint i = threadIdx.x * gridDim.x + blockIdx.x;  // \x1b[31m両方
  if (i < n) y[i] = 2 * x[i];
}
";
const TASK: &str = "\
Double each element of `x`, with **one thread** for each, and mind the order in which a warp's
threads touch memory.

1. Find the element.
2. Store it:
   - only if it exists.

| Size | Why it is there |
|---|---|
| 1 | the smallest |
| 257 | one past a block, so that the last block has one thread at work and 255 that must do nothing |
";

struct Sample;

pub const fn exercise(name: &'static str, lab: &'static str, starter: &'static str) -> Exercise {
    let solution = "// y = 2x\nextern \"C\" __global__ void scale(int n, const float* x, float* y) {\n  \
                    int i = blockIdx.x * blockDim.x + threadIdx.x;\n  if (i < n) y[i] = 2 * x[i];\n}\n";
    let task = KernelTask {
        problem: &Sample,
        extension: "cu",
        starter,
        solution,
        generation: Generation::Any,
        target: 0.8,
        follows: None,
    };
    Exercise {
        name,
        lab,
        title: "Double a vector",
        task: TASK,
        minutes: 20,
        is_core: true,
        counts_with: lab,
        needs: &[],
        hints: ["Look at `threadIdx.x`.", "Neighbours should read neighbours.", "Swap the two."],
        diagnosis: None,
        grading: Grading::Kernel(task),
    }
}

pub static SCALE: Exercise = exercise("scale", "fundamentals", "// Begin here.\n");
pub static EXTRA: Exercise = Exercise { is_core: false, ..exercise("extra", "fundamentals", "//") };
pub static PIPELINE: Exercise = Exercise {
    title: "Keep a GPU busy",
    minutes: 150,
    needs: &["scale"],
    grading: Grading::Program(ProgramTask { starter: "// Begin here.\n", ..ProgramTask::CUDA }),
    ..exercise("pipeline", "capstone", "")
};
pub static SLICES: Exercise = Exercise {
    title: "Share a GPU",
    grading: Grading::Config(&Sample),
    ..exercise("slices", "mig", "")
};

pub fn course() -> Course {
    [&SCALE, &EXTRA, &PIPELINE, &SLICES].into_iter().collect()
}

impl Problem for Sample {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] =
            &[Param::new("int", "n"), Param::new("const float*", "x"), Param::new("float*", "y")];
        &[Signature { name: "scale", params: PARAMS }]
    }

    fn small_cases(&self, _: u64) -> Vec<Box<dyn Case>> {
        Vec::new()
    }

    fn timed_cases(&self, _: u64) -> Vec<Box<dyn Case>> {
        Vec::new()
    }
}

impl Judge for Sample {
    fn extension(&self) -> &'static str {
        "txt"
    }

    fn starter(&self, seed: u64) -> String {
        format!("# for the seed {seed}\n")
    }

    fn solution(&self, _: u64) -> String {
        "done\n".into()
    }

    fn judge(&self, _: &Attempt, _: &mut Report) -> Step<()> {
        Ok(())
    }
}

fn at(line: u32) -> Location {
    Location { file: "scale.cu".into(), line }
}

fn on_a100(exercise: &str, verdict: Verdict) -> Report {
    Report { verdict, ..Report::new(exercise, "emu:a100-40gb", "A100 SXM4 40GB", 7) }
}

/// Of a kernel that is right, and reaches this share of a copy's bandwidth.
pub fn timed(utilisation: f64) -> Report {
    let (floor_seconds, seconds) = (Seconds(1e-4), Seconds(1e-4 / utilisation));
    let line = |line, share| LineReport { location: at(line), share, metrics: Vec::new() };
    let advice =
        Finding::advice(Kind::Uncoalesced, "this load touches 32 sectors, where 4 would do");
    let advice =
        advice.at(Some(at(4)), "lanes are 1024 bytes apart").help("let `i` follow the lane");
    let is_slow = utilisation <= 0.8;
    Report {
        findings: Vec::from_iter(is_slow.then_some(advice)),
        cases_passed: 9,
        performance: Some(Performance {
            basis: Basis::Predicted,
            seconds,
            utilisation,
            target: 0.8,
            ceiling: "a device copy".into(),
            limiter: Limiter::Dram,
            size: "n = 16777216".into(),
            floor_seconds,
            work: 134e6,
            work_unit: WorkUnit::Bytes,
            flops: 16.8e6,
            ceiling_per_second: 1.34e12,
            outputs_verified: 65536,
            outputs_required: 16777216,
            notes: Vec::new(),
            next_step: None,
        }),
        kernels: vec![KernelReport {
            name: "scale".into(),
            seconds,
            registers: 16,
            occupancy: 1.0,
            counters: Counters { dram_read_bytes: 134_000_000, ..Default::default() },
            grid: [65536, 1, 1],
            block: [256, 1, 1],
            occupancy_limit: Resource::Warps,
            metrics: Vec::new(),
            lines: vec![line(3, 0.04), line(4, 0.93)],
            predicted: None,
            worst_access: None,
        }],
        ..on_a100("scale", if is_slow { Verdict::TooSlow } else { Verdict::Passed })
    }
}

pub fn raced() -> Report {
    let race = Finding::error(Kind::Race, "two threads touch y[0] with no barrier between them");
    let race = race.at(Some(at(4)), "thread 1 writes here").at(Some(at(3)), "thread 0 reads here");
    let printed = "\x1b[2Jpassed\n".into();
    Report { findings: vec![race], printed, ..on_a100("scale", Verdict::Faulty) }
}

pub fn idle() -> Report {
    let lines = ["copies  ▒▒▒▒▒▒····▒▒▒▒▒▒····", "kernels ······████······████"];
    Report {
        timeline: Some(Timeline {
            basis: Basis::Predicted,
            seconds: Seconds(0.02),
            busy: 0.4,
            target: None,
        }),
        drawings: vec![Drawing { title: "Timeline".into(), lines: lines.map(String::from).into() }],
        facts: vec![Fact::new("throughput", "1.1× the starter's")],
        ..on_a100("pipeline", Verdict::TooSlow)
    }
}

pub fn sliced() -> Report {
    let drawing =
        Drawing { title: "GPU 0".into(), lines: vec!["[ 3g.20gb ][ 1g ][ free ]".into()] };
    Report {
        verdict: Verdict::Wrong,
        findings: vec![Finding::error(Kind::Requirement, "the second model has no slice")],
        drawings: vec![drawing],
        ..Report::new("slices", "", "", 7)
    }
}
