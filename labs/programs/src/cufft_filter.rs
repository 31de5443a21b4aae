//! A long convolution, by cuFFT, of clips that arrive one at a time.

use warpcamp_exercise::{ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Gpu;
use warpcamp_runtime::{Queue, Span};

use crate::reference::random;
use crate::rules::require;

/// A long filter has about this many taps that are not zero, which keeps the reference cheap.
const REFLECTIONS: usize = 64;

pub const TASK: ProgramTask = ProgramTask {
    cases: &[
        |seed| echo(8, 3, 1, seed),
        // The whole echo is one longer than a power of two.
        |seed| echo(100, 30, 3, seed),
        // Here it is a power of two, so anything that is left in the padding wraps round.
        |seed| echo(100, 29, 2, seed),
        |seed| echo(77, 77, 2, seed),
        // Its length is 500,009, which is prime.
        |seed| echo(400_000, 100_010, 4, seed),
    ],
    rule: |outcome| {
        let is_transform = |span: &Span| span.routine.is_some_and(|name| name.starts_with("cufft"));
        require(outcome, is_transform, "cuFFT's transforms")
    },
    needs_library: true,
    ..ProgramTask::CUDA
};

fn echo(n: usize, taps: usize, clips: usize, seed: u64) -> ProgramCase {
    let x = random("x", clips * n, seed, 1.0);
    let mut h = random("h", taps, seed, 1.0);
    let spacing = (taps / REFLECTIONS).max(1);
    for (delay, tap) in h.iter_mut().enumerate() {
        if delay % spacing != 0 {
            *tap = 0.0;
        }
    }
    // The last tap is the first to wrap round, so it must be loud enough to show.
    h[taps - 1] = 1.0;

    let mut y = vec![0.0; x.len()];
    for (x, y) in x.chunks(n).zip(y.chunks_mut(n)) {
        for (delay, &tap) in h.iter().enumerate().filter(|(_, tap)| **tap != 0.0) {
            for (sum, &sample) in y[delay..].iter_mut().zip(x) {
                *sum += f64::from(tap) * f64::from(sample);
            }
        }
    }
    let mut case = ProgramCase::of(&[("n", n), ("taps", taps), ("clips", clips)])
        .input("h", &h, Gpu(0))
        .untimed()
        .input("x", &x, Gpu(0))
        .result("y", y, Gpu(0));
    case.brief.queue = Some(Queue { requests: clips, open: 1 });
    case
}
