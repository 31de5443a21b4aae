//! An image under 7×7 weights, with zeros past its edges.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Param, Problem, Signature, Work,
};

use crate::UNIT_ROUNDOFF;

pub static PROBLEM: &dyn Problem = &Conv2d;

const RADIUS: usize = 3;
const SIDE: usize = 2 * RADIUS + 1;
/// `[rows, cols]`
const SMALL_SIZES: [[usize; 2]; 9] =
    [[1, 1], [2, 3], [7, 7], [32, 32], [33, 65], [96, 128], [70, 132], [1, 1030], [259, 2]];

struct Conv2d;

struct Image {
    rows: usize,
    cols: usize,
    pixels: Floats,
    weights: Floats,
}

fn case([rows, cols]: [usize; 2], seed: u64) -> Box<dyn Case> {
    Box::new(Image {
        rows,
        cols,
        pixels: Floats::new("in", rows * cols, seed),
        weights: Floats::new("weights", SIDE * SIDE, seed ^ cols as u64),
    })
}

impl Problem for Conv2d {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new("const float*", "in"),
            Param::new("const float*", "weights"),
            Param::new("float*", "out"),
        ];
        &[Signature { name: "conv2d", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..100), random.usize(2..200)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [[1080, 1920], [2160, 3840]].map(|size| case(size, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["rows", "cols"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1]], seed))
    }
}

impl Case for Image {
    fn size(&self) -> String {
        format!("rows = {}, cols = {}", self.rows, self.cols)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.rows, self.cols]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let weights = self.weights.input();
        let filter = HostBuffer::constant("filter", weights.contents.clone());
        vec![self.pixels.input(), weights, HostBuffer::output("out", self.rows * self.cols), filter]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        Some(match buffer {
            0 | 2 => vec![self.rows, self.cols],
            _ => vec![SIDE, SIDE],
        })
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let sizes = [self.rows, self.cols].map(|size| Arg::Int(size as i32));
        sizes.into_iter().chain([0, 1, 2].map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let pixels = (self.rows * self.cols) as f64;
        Work::fp32(8.0 * pixels, 2.0 * (SIDE * SIDE) as f64 * pixels)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let pixels = self.pixels.values();
        let weights = self.weights.values();
        let around =
            |at: usize, limit: usize| at.saturating_sub(RADIUS)..limit.min(at + RADIUS + 1);
        let filtered = |&index: &usize| {
            let row = index / self.cols;
            let col = index % self.cols;
            let mut value = 0.0;
            let mut size = 0.0;
            let across = around(col, self.cols);
            for y in around(row, self.rows) {
                let weights = &weights[(y + RADIUS - row) * SIDE + across.start + RADIUS - col..];
                for (&pixel, &weight) in pixels[y * self.cols..][across.clone()].iter().zip(weights)
                {
                    let term = f64::from(weight) * f64::from(pixel);
                    value += term;
                    size += term.abs();
                }
            }
            Expected { value, tolerance: 16.0 * UNIT_ROUNDOFF * size }
        };
        indices.par_iter().map(filtered).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::{pattern, values};

    /// The figures are from `torch.nn.functional.conv2d(…, padding=3)`, in PyTorch 2.13.
    #[test]
    fn the_corners_and_the_middle_match_pytorch() {
        let image = Image { rows: 9, cols: 10, pixels: pattern(90, 3), weights: pattern(49, 5) };
        let ours = values(&image, [0, 9, 44, 80, 89]);
        assert_eq!(ours, [1.609375, 1.046875, -0.28125, 2.84375, -2.890625]);
    }
}
