//! The experts of a layer, as one batch of products on the tensor cores.

use warpcamp_exercise::{ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Gpu;

use crate::reference::random;
use crate::rules::require;

/// Every input is a whole number of these parts of 1, which FP16 holds exactly and BF16 does not.
const PARTS: f32 = 1024.0;

pub const TASK: ProgramTask = ProgramTask {
    cases: &[
        |seed| experts([1, 1, 1, 1], seed),
        |seed| experts([3, 5, 7, 16], seed),
        |seed| experts([5, 33, 18, 291], seed),
        |seed| experts([6, 384, 768, 765], seed),
    ],
    rule: |outcome| {
        let what = "a product of FP16 matrices by cuBLAS";
        require(outcome, |span| span.routine.is_some() && span.reads_fp16, what)
    },
    needs_library: true,
    ..ProgramTask::CUDA
};

/// `y[e] = x[e] · w[e]ᵀ`, which integers give exactly.
fn experts([experts, m, n, k]: [usize; 4], seed: u64) -> ProgramCase {
    let draw = |name, count| -> Vec<i16> {
        random(name, count, seed, PARTS).into_iter().map(|value| value as i16).collect()
    };
    let x = draw("x", experts * m * k);
    let w = draw("w", experts * n * k);
    let mut y = Vec::new();
    for (x, w) in x.chunks(m * k).zip(w.chunks(n * k)) {
        for row in x.chunks(k) {
            y.extend(w.chunks(k).map(|weights| dot(row, weights)));
        }
    }
    let floats = |parts: &[i16]| parts.iter().map(|&it| f32::from(it) / PARTS).collect::<Vec<_>>();
    ProgramCase::of(&[("experts", experts), ("m", m), ("n", n), ("k", k)])
        .input("w", &floats(&w), Gpu(0))
        .untimed()
        .input("x", &floats(&x), Gpu(0))
        .result("y", y, Gpu(0))
}

fn dot(x: &[i16], w: &[i16]) -> f64 {
    let products = x.iter().zip(w).map(|(&x, &w)| i32::from(x) * i32::from(w));
    f64::from(products.fold(0, i32::wrapping_add)) / f64::from(PARTS * PARTS)
}
