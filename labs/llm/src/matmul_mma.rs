//! `y (m×n) = x (m×k) · wᵀ`, where `w` is n×k.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};

use crate::bounds::{self, Bounds};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::linear::{Linear, Size};

pub static PROBLEM: &dyn Problem = &MatmulMma;

const X: usize = 0;
const W: usize = 1;

struct MatmulMma;

struct Layer {
    size: Size,
    x: Bf16s,
    w: Bf16s,
}

impl Layer {
    /// Every seventh row of `x` is beyond the range of FP16.
    fn new(size @ Size { m, n, k }: Size, seed: u64) -> Self {
        let activation = move |index, value| if index / k % 7 == 6 { 1e6 * value } else { value };
        Self {
            size,
            x: Bf16s::shaped("x", m * k, seed, activation),
            w: Bf16s::new("w", n * k, seed),
        }
    }

    fn linear(&self) -> Linear<'_> {
        Linear { x: &self.x, w: &self.w, k: self.size.k }
    }
}

pub fn case(size: Size, seed: u64) -> Box<dyn Case> {
    Box::new(Layer::new(size, seed))
}

impl Problem for MatmulMma {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "m"),
            Param::new("int", "n"),
            Param::new("int", "k"),
            Param::new(INPUT, "x"),
            Param::new(INPUT, "w"),
            Param::new(OUTPUT, "y"),
        ];
        &[Signature { name: "matmul_mma", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        Size::small(seed).map(|size| case(size, seed)).collect()
    }

    /// The last is the projection that follows attention in Llama 3 8B, for 4096 tokens.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[512; 3], [1024; 3], [2048; 3], [4096; 3]];
        sizes.map(|size| case(Size::new(size), seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[512, 768], [1024, 1280], [2048, 2304], [2560, 2816]];
        sizes.map(|[m, n]| case(Size { m, n, k: 64 }, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        Size::dimensions()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        Ok(case(Size::new([values[0], values[1], values[2]]), seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Layer {
    fn size(&self) -> String {
        self.size.to_string()
    }

    fn size_values(&self) -> Vec<usize> {
        self.size.values()
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let Size { m, n, k } = self.size;
        Some(match buffer {
            X => vec![m, k],
            W => vec![n, k],
            _ => vec![m, n],
        })
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![self.x.input(), self.w.input(), data::output("y", self.size.m * self.size.n)]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size.values(), &[], 3)
    }

    fn work(&self) -> Work {
        let [m, n, k] = [self.size.m, self.size.n, self.size.k].map(|size| size as f64);
        let bytes = 2.0 * (m * k + n * k + m * n);
        Work { bytes, bf16_operations: 2.0 * m * n * k, ..Work::default() }
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let n = self.size.n;
        let places: Vec<_> = indices.iter().map(|index| [index / n, index % n]).collect();
        self.linear().at(&places).into_iter().map(Bounds::stored).collect()
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linear::summed;
    use crate::testing::{self, pattern, round};

    const Y: usize = 2;

    /// `F.linear(x, w)`
    #[test]
    fn the_reference_is_pytorchs_linear() {
        let case = Layer { size: Size::new([3, 8, 24]), x: pattern(72, 3), w: pattern(192, 5) };
        testing::assert_matches_pytorch(&case, Y, &[(0, 1.484375), (9, 1.375), (23, -0.109375)]);
    }

    #[test]
    fn sums_in_fp32_pass_and_sums_in_16_bits_fail() {
        // Neither has a row that overflows FP16, so it is their rounding that fails.
        for size in [[6, 64, 64], [5, 8, 4096]] {
            let case = Layer::new(Size::new(size), 1);
            testing::assert_only_fp32_sums_pass(|sum| {
                testing::misses(&case, Y, summed(case.linear(), sum).into_iter().map(round))
            });
        }
    }
}
