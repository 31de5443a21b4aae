//! Pooling, forward and backward.

use super::window::{Slide, Window};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PoolingMode {
    #[default]
    Max,
    AverageWithPadding,
    AverageWithoutPadding,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pooling {
    pub mode: PoolingMode,
    pub propagates_nan: bool,
    pub taps: Vec<u64>,
    pub slides: Vec<Slide>,
}

impl Pooling {
    /// The sizes are those of whole tensors.
    pub(super) fn forward(&self, x: &[f64], x_sizes: &[usize], y_sizes: &[usize]) -> Vec<f64> {
        let mut y = vec![0.0; y_sizes.iter().product()];
        self.for_each_window(x_sizes, y_sizes, |output, inputs| {
            y[output] = match self.mode {
                PoolingMode::Max => self.largest(x, inputs).map_or(f64::NEG_INFINITY, |at| x[at]),
                _ => inputs.iter().map(|&at| x[at]).sum::<f64>() / self.divisor(inputs),
            };
        });
        y
    }

    /// Only max pooling looks at `x`.
    pub(super) fn backward(
        &self,
        x: &[f64],
        dy: &[f64],
        x_sizes: &[usize],
        y_sizes: &[usize],
    ) -> Vec<f64> {
        let mut dx = vec![0.0; x_sizes.iter().product()];
        self.for_each_window(x_sizes, y_sizes, |output, inputs| {
            if self.mode != PoolingMode::Max {
                let share = dy[output] / self.divisor(inputs);
                inputs.iter().for_each(|&at| dx[at] += share);
            } else if let Some(at) = self.largest(x, inputs) {
                dx[at] += dy[output];
            }
        });
        dx
    }

    /// Gives each output's index, with those of its inputs.
    fn for_each_window(
        &self,
        x_sizes: &[usize],
        y_sizes: &[usize],
        mut visit: impl FnMut(usize, &[usize]),
    ) {
        let spatial = |sizes: &[usize]| sizes[2..].iter().map(|&it| it as u64).collect::<Vec<_>>();
        let window = Window {
            input: &spatial(x_sizes),
            output: &spatial(y_sizes),
            taps: &self.taps,
            slides: &self.slides,
        };
        let x_pixels: usize = x_sizes[2..].iter().product();
        let y_pixels: usize = y_sizes[2..].iter().product();
        for pixel in 0..y_pixels {
            let mut inputs: Vec<_> = window.sources(pixel).into_iter().flatten().collect();
            for plane in 0..x_sizes[0] * x_sizes[1] {
                visit(plane * y_pixels + pixel, &inputs);
                inputs.iter_mut().for_each(|at| *at += x_pixels);
            }
        }
    }

    /// Of equal values, the first.
    fn largest(&self, x: &[f64], inputs: &[usize]) -> Option<usize> {
        let candidates =
            inputs.iter().copied().filter(|&at| self.propagates_nan || !x[at].is_nan());
        candidates.reduce(|best, at| if x[at] > x[best] || x[at].is_nan() { at } else { best })
    }

    fn divisor(&self, inputs: &[usize]) -> f64 {
        match self.mode {
            PoolingMode::AverageWithPadding => self.taps.iter().product::<u64>() as f64,
            _ => inputs.len().max(1) as f64,
        }
    }
}
