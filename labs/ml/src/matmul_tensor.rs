//! `c (m×n) = a (m×k) · b (k×n)`, row-major, from FP16 to FP32.

use std::sync::OnceLock;

use half::f16;
use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Param, Problem, Random, Signature, Work,
};
use warpcamp_lab_matmul::{Norms, Product};

pub static PROBLEM: &dyn Problem = &TensorMatmul;

/// `[m, n, k]`
const SMALL_SIZES: [[usize; 3]; 12] = [
    [1, 1, 1],
    [2, 3, 5],
    // Whole fragments, and whole tiles.
    [16, 16, 16],
    [48, 80, 48],
    [256, 256, 128],
    [129, 257, 65],
    // Rows that allow 16-byte accesses in both inputs, or in one, or only narrower ones.
    [136, 152, 40],
    [130, 136, 19],
    [40, 132, 24],
    [3, 2, 1031],
    [1, 517, 3],
    [515, 1, 4],
];

struct TensorMatmul;

struct Matrices {
    size: [usize; 3],
    /// The bits of FP16 numbers.
    a: Random<u16>,
    b: Random<u16>,
    widened: OnceLock<Widened>,
}

struct Widened {
    a: Vec<f32>,
    b: Vec<f32>,
    norms: Norms,
}

fn case(size @ [m, n, k]: [usize; 3], seed: u64) -> Box<dyn Case> {
    let bits = |_, value| f16::from_f32(value).to_bits();
    Box::new(Matrices {
        size,
        a: Random::shaped("a", m * k, seed, bits),
        b: Random::shaped("b", k * n, seed, bits),
        widened: OnceLock::new(),
    })
}

impl Problem for TensorMatmul {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "m"),
            Param::new("int", "n"),
            Param::new("int", "k"),
            Param::new("const half*", "a"),
            Param::new("const half*", "b"),
            Param::new("float*", "c"),
        ];
        &[Signature { name: "matmul_tensor", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [200, 200, 100].map(|limit| random.usize(2..limit));
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [512, 1024, 2048, 4096].map(|size| case([size; 3], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        ["m", "n", "k"].map(Dimension::new).into()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case([values[0], values[1], values[2]], seed))
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [[512, 768], [1024, 1280], [2048, 2304]].map(|[m, n]| case([m, n, 64], seed)).into()
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Matrices {
    fn size(&self) -> String {
        let [m, n, k] = self.size;
        format!("m = {m}, n = {n}, k = {k}")
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.into()
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.a.input(), self.b.input(), HostBuffer::output("c", self.size[0] * self.size[1])]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let [m, n, k] = self.size;
        Some([[m, k], [k, n], [m, n]][buffer].into())
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        let sizes = self.size.map(|size| Arg::Int(size as i32));
        sizes.into_iter().chain((0..3).map(Arg::Buffer)).collect()
    }

    fn work(&self) -> Work {
        let [m, n, k] = self.size.map(|size| size as f64);
        let bytes = 2.0 * (m * k + k * n) + 4.0 * m * n;
        Work { bytes, tensor_operations: 2.0 * m * n * k, ..Work::default() }
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let [_, n, k] = self.size;
        let Widened { a, b, norms } = self.widened.get_or_init(|| {
            let [a, b]: [Vec<_>; 2] = [&self.a, &self.b].map(|matrix| {
                matrix.values().par_iter().map(|&bits| f16::from_bits(bits).to_f32()).collect()
            });
            Widened { norms: Product { a: &a, b: &b, n, k }.norms(), a, b }
        });
        Product { a, b, n, k }.on_tensor_cores(indices, norms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tolerance;

    /// The worst error of a product whose running sums go through `round` after every 4 terms.
    fn worst(k: usize, round: fn(f64) -> f32) -> f64 {
        let side = 32;
        let matrices = case([32, 32, k], 1);
        let [a, b] = [0, 1].map(|input| {
            let words = matrices.buffers()[input].contents.clone();
            let halves = words.iter().flat_map(|&word| [word as u16, (word >> 16) as u16]);
            halves.map(|bits| f16::from_bits(bits).to_f64()).collect::<Vec<_>>()
        });
        let element = |index: usize| {
            let term = |at: usize| a[index / side * k + at] * b[at * side + index % side];
            let add = |sum: f32, at| round(f64::from(sum) + (at..at + 4).map(term).sum::<f64>());
            (0..k).step_by(4).fold(0.0, add)
        };
        let indices: Vec<_> = (0..side * side).collect();
        tolerance::worst((0..side * side).map(element), matrices.expected(2, &indices))
    }

    /// The figures are from `a @ b`, in NumPy 2.4.
    #[test]
    fn the_reference_is_numpys_product() {
        let [a, b] = [(10, 3), (15, 5)].map(|(count, step)| {
            let half = move |index, _| f16::from_f32(tolerance::pattern(index, step)).to_bits();
            Random::shaped("", count, 0, half)
        });
        let case = Matrices { size: [2, 3, 5], a, b, widened: OnceLock::new() };
        let ours = case.expected(2, &[0, 1, 2, 3, 4, 5]).into_iter().map(|one| one.value);
        assert_eq!(Vec::from_iter(ours), [0.40625, 1.484375, -0.625, -1.96875, 0.71875, 0.21875]);
    }

    #[test]
    fn truncated_sums_are_within_the_tolerance_and_fp16_sums_are_not() {
        let truncated = |sum: f64| f64::from_bits(sum.to_bits() >> 29 << 29) as f32;
        for k in [16, 256, 4096] {
            let shares = [worst(k, truncated), worst(k, |sum| f16::from_f64(sum).to_f32())];
            assert!(shares[0] < 0.5 && shares[1] > 10.0, "k = {k}: {shares:?}");
        }
    }
}
