//! `y (m×n) = x (m×k) · wᵀ`, where `w` is n×k.

use warpcamp_exercise::{Case, Problem, Signature};

use crate::data::Bf16s;
use crate::layer::{Epilogue, Layer, PARAMS};
use crate::linear::Size;

pub static PROBLEM: &dyn Problem = &LAYER;

static LAYER: Layer = Layer {
    kernels: &[Signature { name: "matmul_mma", params: PARAMS }],
    inputs,
    epilogue: Epilogue { columns: 1, apply: |sums| sums[0].stored() },
    // The last is the projection that follows attention in Llama 3 8B, for 4096 tokens.
    timed_sizes: [[512; 3], [1024; 3], [2048; 3], [4096; 3]],
    crowded_sizes: [[512, 768], [1024, 1280], [2048, 2304], [2560, 2816]],
};

/// Every seventh row of `x` is beyond the range of FP16.
fn inputs(Size { m, n, k }: Size, seed: u64) -> [Bf16s; 2] {
    let activation = move |index, value| if index / k % 7 == 6 { 1e6 * value } else { value };
    [Bf16s::shaped("x", m * k, seed, activation), Bf16s::new("w", n * k, seed)]
}

pub fn case(size: Size, seed: u64) -> Box<dyn Case> {
    Box::new(LAYER.case(size, seed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layer::Y;
    use crate::linear::summed;
    use crate::testing::{self, pattern, round};

    /// `F.linear(x, w)`
    #[test]
    fn the_reference_is_pytorchs_linear() {
        let case = LAYER.case_of(Size::new([3, 8, 24]), [pattern(72, 3), pattern(192, 5)]);
        testing::assert_matches_pytorch(&case, Y, &[(0, 1.484375), (9, 1.375), (23, -0.109375)]);
    }

    #[test]
    fn sums_in_fp32_pass_and_sums_in_16_bits_fail() {
        // Neither has a row that overflows FP16, so it is their rounding that fails.
        for size in [[6, 64, 64], [5, 8, 4096]] {
            let case = LAYER.case(Size::new(size), 1);
            testing::assert_only_fp32_sums_pass(|sum| {
                testing::misses(&case, Y, summed(case.linear(), sum).into_iter().map(round))
            });
        }
    }
}
