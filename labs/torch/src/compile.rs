//! A function whose graph breaks. `harness/compiled.py` compiles and calls it.

use warpcamp_exercise::{ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Host;

use crate::data::floats;

const ROWS: usize = 16;
const COLUMNS: usize = 256;
const LIMIT: f64 = 6.0;
const EPSILON: f64 = 1e-5;

pub const TASK: ProgramTask = ProgramTask {
    cases: &[case],
    harness: Some(include_str!("../harness/compiled.py")),
    ..ProgramTask::CUDA
};

/// One input for each way through the starter's two `if`s.
fn case(seed: u64) -> ProgramCase {
    let mild = floats("mild", ROWS * COLUMNS, seed, 2.0);
    let mut peaked = floats("peaked", ROWS * COLUMNS, seed, 2.0);
    peaked[3 * COLUMNS + 5] = -40.0;
    let weight = floats("weight", COLUMNS, seed, 1.0);
    let magnitudes = |values: &[f32]| values.iter().map(|value| value.abs()).collect::<Vec<_>>();
    let calls = [
        (["mild_x", "mild_weight", "y_of_mild"], mild.clone(), weight.clone()),
        (["peaked_x", "peaked_weight", "y_of_peaked"], peaked, weight.clone()),
        (
            ["positive_x", "positive_weight", "y_of_positive"],
            magnitudes(&mild),
            magnitudes(&weight),
        ),
    ];
    let mut case = ProgramCase::of(&[("rows", ROWS), ("columns", COLUMNS)]);
    for ([x_name, weight_name, y_name], x, weight) in calls {
        case = case.input(x_name, &x, Host).input(weight_name, &weight, Host);
        case = case.result(y_name, block(&x, &weight), Host);
    }
    case
}

fn block(x: &[f32], weight: &[f32]) -> Vec<f64> {
    let peak = x.iter().fold(0.0, |peak: f64, &value| peak.max(f64::from(value).abs()));
    let scale = (LIMIT / peak).min(1.0);
    let weighted = |(&x, &weight): (&f32, &f32)| (scale * f64::from(x)).tanh() * f64::from(weight);
    let mut hidden: Vec<_> = x.iter().zip(weight.iter().cycle()).map(weighted).collect();
    for row in hidden.chunks_mut(COLUMNS) {
        let mean_square = row.iter().map(|value| value * value).sum::<f64>() / COLUMNS as f64;
        row.iter_mut().for_each(|value| *value /= (mean_square + EPSILON).sqrt());
    }
    let negative: Vec<_> = hidden.iter().filter(|&&value| value < 0.0).collect();
    let shift = negative.iter().copied().sum::<f64>() / negative.len().max(1) as f64;
    hidden.iter().map(|value| (value - shift).max(0.0)).collect()
}
