//! A training loop that waits for the GPU, and for its loader.

use warpcamp_exercise::{Finding, Kind, ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Host;
use warpcamp_runtime::Outcome;

use crate::data::{floats, integers};

/// These four are the starter's.
const BATCH: usize = 384;
const FEATURES: usize = 256;
const HIDDEN: usize = 1536;
const CLASSES: usize = 10;
const STEPS: usize = 12;
const READ_NANOS: usize = 4000;
/// One sample in so many has no label.
const UNLABELLED: u32 = 5;

pub const TASK: ProgramTask = ProgramTask { cases: &[case], rule, ..ProgramTask::CUDA };

/// A sample's class is the largest of its first features, so there is something to learn.
fn case(seed: u64) -> ProgramCase {
    let samples = STEPS * BATCH;
    let features = floats("features", samples * FEATURES, seed, 1.0);
    let label = |(features, draw): (&[f32], u32)| {
        let class = (0..CLASSES).max_by(|&a, &b| features[a].total_cmp(&features[b]));
        class.filter(|_| draw > 0).map_or(-1, |class| class as i32).cast_unsigned()
    };
    let draws = integers("labels", samples, seed, UNLABELLED);
    let labels = features.chunks(FEATURES).zip(draws).map(label).collect();
    let case = ProgramCase::of(&[("samples", samples), ("read_nanoseconds", READ_NANOS)])
        .input("features", &features, Host)
        .words("labels", labels, Host)
        .starters_result("losses", STEPS)
        .starters_result("weights", CLASSES * HIDDEN);
    ProgramCase { tolerance: 2e-3, ..case }
}

fn rule(outcome: &Outcome) -> Option<Finding> {
    let window = &outcome.timeline.window;
    let drains = outcome.totals.drains.iter().filter(|time| window.contains(time)).count();
    // Handing the results in takes a few.
    if drains >= STEPS {
        let message = "the host still waits for the GPU to run dry, in every step";
        let help = "`torch.cuda.set_sync_debug_mode(\"warn\")` names each line that waits";
        return Some(Finding::error(Kind::Requirement, message).help(help));
    }
    // However many workers there are, the first batch has to be waited for.
    if outcome.totals.slept < (BATCH * READ_NANOS / 2) as u64 {
        let message = "the samples must come from `data.Samples`, through a `DataLoader`";
        return Some(Finding::error(Kind::Requirement, message));
    }
    None
}
