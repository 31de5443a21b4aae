//! A small transformer's training, which leaves its GPU idle.

use warpcamp_exercise::{ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Host;

use crate::data::{floats, integers};

/// These five are the starter's.
const VOCABULARY: usize = 128;
const WIDTH: usize = 128;
const LAYERS: usize = 2;
const BATCH: usize = 8;
const LENGTH: usize = 64;
const STEPS: usize = 24;
/// The weights that are multiplied by: each layer's twelve squares, and the head.
const MATRIX_WEIGHTS: usize = 12 * LAYERS * WIDTH * WIDTH + WIDTH * VOCABULARY;
const TABLE_WEIGHTS: usize = (LENGTH + VOCABULARY) * WIDTH;

pub const TASK: ProgramTask = ProgramTask { cases: &[case], ..ProgramTask::CUDA };

fn case(seed: u64) -> ProgramCase {
    let parameters = floats("parameters", MATRIX_WEIGHTS + TABLE_WEIGHTS, seed, 0.06);
    let case = ProgramCase::of(&[("steps", STEPS)])
        .parameters("parameters", &parameters)
        .words("tokens", text(seed), Host)
        .starters_result("losses", STEPS)
        .starters_result("logits", LENGTH * VOCABULARY);
    ProgramCase { tolerance: 1e-2, model_operations: Some(model_operations()), ..case }
}

/// Each token is one of four that may follow the last, so there is something to learn.
fn text(seed: u64) -> Vec<u32> {
    let choices = integers("tokens", (STEPS + 1) * BATCH * (LENGTH + 1), seed, 4);
    let next = |token: &mut u32, choice: u32| {
        *token = (5 * *token + choice + 1) % VOCABULARY as u32;
        Some(*token)
    };
    choices.into_iter().scan(0, next).collect()
}

/// As PaLM's paper counts them, in its appendix B: for each token, six for each weight and twelve
/// for each layer, position and channel of attention.
fn model_operations() -> f64 {
    (STEPS * BATCH * LENGTH * (6 * MATRIX_WEIGHTS + 12 * LAYERS * LENGTH * WIDTH)) as f64
}
