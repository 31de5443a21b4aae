//! `y (rows) = weights (rows×cols) · x (cols)`.

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds;
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};

pub static PROBLEM: &dyn Problem = &Gemv;

/// That of Llama 3.1 405B's down projection.
pub const WIDEST: usize = 53_248;
/// `[rows, cols]`
const SMALL_SIZES: [[usize; 2]; 9] =
    [[1, 8], [3, 24], [131, 64], [8, 256], [9, 264], [66, 576], [7, 1032], [5, 4104], [2, WIDEST]];

struct Gemv;

struct Product {
    size: Size,
    weights: Bf16s,
    x: Bf16s,
}

impl Product {
    fn new([rows, cols]: [usize; 2], seed: u64) -> Self {
        Self {
            size: Size { rows, cols },
            weights: Bf16s::new("weights", rows * cols, seed),
            x: Bf16s::new("x", cols, seed),
        }
    }
}

fn case(size: [usize; 2], seed: u64) -> Box<dyn Case> {
    Box::new(Product::new(size, seed))
}

impl Problem for Gemv {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "rows"),
            Param::new("int", "cols"),
            Param::new(INPUT, "weights"),
            Param::new(INPUT, "x"),
            Param::new(OUTPUT, "y"),
        ];
        &[Signature { name: "gemv", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(2..40), 8 * random.usize(2..400)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    /// The key and value projections of Llama 3.1 405B, as one matrix. It has few rows.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [256, 2048].map(|rows| case([rows, 16_384], seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [4096, 16_384].map(|rows| case([rows, 1024], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![Dimension::new("rows"), Dimension::new("cols").within(8..=WIDEST).multiple_of(8)]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1]], seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Product {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.weights.input(), self.x.input(), data::output("y", self.size.rows)]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        (buffer == 0).then(|| self.size.values())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size.values(), &[], 3)
    }

    fn work(&self) -> Work {
        let elements = self.size.elements() as f64;
        Work::fp32(2.0 * (elements + (self.size.rows + self.size.cols) as f64), 2.0 * elements)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let cols = self.size.cols;
        let [weights, x] = [&self.weights, &self.x].map(Bf16s::bits);
        let of_row = |&row: &usize| {
            let (value, size) = bounds::dot(&weights[row * cols..][..cols], x);
            bounds::sum(value, size, cols).stored()
        };
        indices.par_iter().map(of_row).collect()
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, Sum, floats, pattern, round};

    const Y: usize = 2;

    fn misses(case: &Product, sum: Sum) -> usize {
        let [weights, x] = [&case.weights, &case.x].map(floats);
        let dot = |row: &[f32]| round(sum.of(row.iter().zip(&x).map(|(weight, x)| weight * x)));
        testing::misses(case, Y, weights.chunks(x.len()).map(dot))
    }

    /// `F.linear(x, weights)`
    #[test]
    fn the_reference_is_pytorchs_linear() {
        let size = Size { rows: 3, cols: 40 };
        let case = Product { size, weights: pattern(120, 3), x: pattern(40, 5) };
        testing::assert_matches_pytorch(&case, Y, &[(0, 3.09375), (1, 5.125), (2, 5.0)]);
    }

    #[test]
    fn sums_in_fp32_pass_and_sums_in_16_bits_fail() {
        for seed in 0..20 {
            let cases = SMALL_SIZES.map(|size| Product::new(size, seed));
            testing::assert_only_fp32_sums_pass(|sum| cases.iter().map(|it| misses(it, sum)).sum());
        }
    }
}
