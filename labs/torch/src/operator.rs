//! A learner's kernels as an operator with autograd. `harness/swiglu.py` calls it.

use warpcamp_exercise::{Finding, Kind, ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Host;
use warpcamp_runtime::Outcome;

use crate::data::floats;

/// Not a whole number of blocks, whatever their size.
const ROWS: usize = 37;
const COLUMNS: usize = 129;
/// `exp` of minus this overflows, which a careless sigmoid's derivative turns into NaN.
const VERY_NEGATIVE: f32 = -100.0;
/// What PyTorch may do for the operator.
const COPIES_AND_FILLS: [&str; 2] = ["aten::copy_", "aten::fill_"];

pub const TASK: ProgramTask = ProgramTask {
    cases: &[case],
    harness: Some(include_str!("../harness/swiglu.py")),
    rule: computes_in_own_kernels,
    ..ProgramTask::CUDA
};

fn case(seed: u64) -> ProgramCase {
    let count = ROWS * COLUMNS;
    let mut gate = floats("gate", count, seed, 4.0);
    gate[COLUMNS + 1] = VERY_NEGATIVE;
    let up = floats("up", count, seed, 2.0);
    let dy = floats("dy", count, seed, 2.0);

    let mut y = Vec::new();
    let mut dgate = Vec::new();
    let mut dup = Vec::new();
    for index in 0..count {
        let [gate, up, dy] = [gate[index], up[index], dy[index]].map(f64::from);
        let sigmoid = 1.0 / (1.0 + (-gate).exp());
        y.push(gate * sigmoid * up);
        dgate.push(dy * up * sigmoid * (1.0 + gate * (1.0 - sigmoid)));
        dup.push(dy * gate * sigmoid);
    }
    ProgramCase::of(&[("rows", ROWS), ("columns", COLUMNS)])
        .input("gate", &gate, Host)
        .input("up", &up, Host)
        .input("dy", &dy, Host)
        .result("y", y.clone(), Host)
        .result("dgate", dgate.clone(), Host)
        .result("dup", dup.clone(), Host)
        .result("y_of_transposed", y, Host)
        .result("dgate_of_transposed", dgate, Host)
        .result("dup_of_transposed", dup, Host)
}

fn computes_in_own_kernels(outcome: &Outcome) -> Option<Finding> {
    let timeline = &outcome.timeline;
    let mut operators = timeline.spans.iter().filter(|span| span.is_operator && span.is_work);
    let borrowed = operators.find(|span| {
        span.start >= timeline.window.start && !COPIES_AND_FILLS.contains(&&*span.name)
    })?;
    let message = format!("a result comes from PyTorch's own `{}`", borrowed.name);
    Some(Finding::error(Kind::Requirement, message).help("do the arithmetic in your kernels"))
}
