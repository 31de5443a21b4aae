//! A convolutional layer on NHWC images, by cuDNN.

use warpcamp_exercise::{ProgramCase, ProgramTask};
use warpcamp_runtime::Handover::Gpu;
use warpcamp_runtime::Span;

use crate::reference::{product, random};
use crate::rules::require;

/// TF32 keeps 10 bits of each factor.
const TOLERANCE: f64 = 2e-3;

pub const TASK: ProgramTask = ProgramTask {
    cases: &[
        |seed| Layer { n: 1, c: 2, k: 3, height: 4, width: 5, size: 3, stride: 1 }.case(seed),
        |seed| Layer { n: 2, c: 3, k: 10, height: 15, width: 12, size: 7, stride: 2 }.case(seed),
        |seed| Layer { n: 3, c: 16, k: 8, height: 6, width: 9, size: 1, stride: 1 }.case(seed),
        |seed| Layer { n: 8, c: 64, k: 64, height: 56, width: 56, size: 3, stride: 1 }.case(seed),
    ],
    rule: |outcome| {
        let convolves =
            |span: &Span| span.routine.is_some_and(|name| name.starts_with("cudnnConvolution"));
        require(outcome, convolves, "one of cuDNN's convolutions")
    },
    needs_library: true,
    ..ProgramTask::CUDA
};

#[derive(Clone, Copy)]
struct Layer {
    n: usize,
    c: usize,
    k: usize,
    height: usize,
    width: usize,
    size: usize,
    stride: usize,
}

impl Layer {
    fn case(self, seed: u64) -> ProgramCase {
        let Self { n, c, k, height, width, size, stride } = self;
        let x = random("x", n * height * width * c, seed, 1.0);
        let w = random("w", k * c * size * size, seed, 1.0);
        let depth = c * size * size;
        let filters_as_columns: Vec<_> =
            (0..depth * k).map(|index| w[index % k * depth + index / k]).collect();
        let convolve = |image| product(&self.patches(image), &filters_as_columns, k);
        let y = x.chunks(height * width * c).flat_map(convolve).collect();

        let sizes = [
            ("n", n),
            ("c", c),
            ("k", k),
            ("height", height),
            ("width", width),
            ("size", size),
            ("stride", stride),
        ];
        let case = ProgramCase { tolerance: TOLERANCE, ..ProgramCase::of(&sizes) };
        case.input("w", &w, Gpu(0)).untimed().input("x", &x, Gpu(0)).result("y", y, Gpu(0))
    }

    /// A row for each output pixel, in the order of a filter's elements.
    fn patches(self, image: &[f32]) -> Vec<f64> {
        let Self { c, height, width, size, stride, .. } = self;
        let pad = size / 2;
        let starts = |length: usize| (0..=length + 2 * pad - size).step_by(stride);
        let mut patches = Vec::new();
        for top in starts(height) {
            for left in starts(width) {
                patches.extend((0..c * size * size).map(|index| {
                    let row = (top + index / size % size).wrapping_sub(pad);
                    let column = (left + index % size).wrapping_sub(pad);
                    if row >= height || column >= width {
                        return 0.0;
                    }
                    f64::from(image[(row * width + column) * c + index / (size * size)])
                }));
            }
        }
        patches
    }
}
