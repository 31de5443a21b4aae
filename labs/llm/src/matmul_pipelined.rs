//! SwiGLU: `y (m×n) = silu(gate) · up`, which are the even and the odd columns of `x (m×k) · wᵀ`.

use warpcamp_exercise::{Expected, Problem, Signature};

use crate::bounds::{Bounds, FORMULA, UNIT_ROUNDOFF};
use crate::data::Bf16s;
use crate::layer::{Epilogue, Layer, PARAMS};
use crate::linear::Size;

pub static PROBLEM: &dyn Problem = &LAYER;

static LAYER: Layer = Layer {
    kernels: &[Signature { name: "matmul_pipelined", params: PARAMS }],
    inputs,
    epilogue: Epilogue { columns: 2, apply: |sums| swiglu(sums[0], sums[1]) },
    // The last is the first half of Llama 3.2 1B's MLP, for 1024 tokens.
    timed_sizes: [[512, 256, 512], [1024, 512, 1024], [1024, 2048, 2048], [1024, 8192, 2048]],
    crowded_sizes: [[512, 384], [1024, 640], [2048, 1152], [2560, 1408]],
};

/// Where SiLU is least.
const SILU_TURNS_AT: f64 = -1.278_464_542_761_074;
/// Below this gate, `1 + exp(-gate)` is so large that fast division gives 0.
const SILU_VANISHES_AT: f64 = -80.0;

/// Most gates are within a few units of 0. In every seventh row they are in the hundreds, where
/// `exp` overflows.
fn inputs(Size { m, n, k }: Size, seed: u64) -> [Bf16s; 2] {
    let activation = move |index, value| if index / k % 7 == 6 { 100.0 * value } else { value };
    let scale = 6.0 / (k as f32).sqrt();
    [
        Bf16s::shaped("x", m * k, seed, activation),
        Bf16s::shaped("w", 2 * n * k, seed, move |_, value| scale * value),
    ]
}

fn silu(gate: Bounds) -> Bounds {
    let at = |gate: f64| match gate < SILU_VANISHES_AT {
        true => Bounds { low: SILU_VANISHES_AT * SILU_VANISHES_AT.exp(), high: 0.0 },
        false => Bounds::exactly(gate / (1.0 + (-gate).exp())),
    };
    let mut range = at(gate.low).or(at(gate.high));
    if (gate.low..gate.high).contains(&SILU_TURNS_AT) {
        range = range.or(at(SILU_TURNS_AT));
    }
    // `__expf` rounds its argument, and so loses more the larger that is.
    range.losing(FORMULA + 2.0 * UNIT_ROUNDOFF * gate.low.clamp(SILU_VANISHES_AT, 0.0).abs())
}

/// A fused kernel rounds only the result. Separate ones round all that they pass on.
fn swiglu(gate: Bounds, up: Bounds) -> Expected {
    silu(gate.perhaps_rounded()).perhaps_rounded().times(up.perhaps_rounded()).stored()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layer::Y;
    use crate::linear::summed;
    use crate::testing::{self, pattern, round};

    /// `F.silu(both[:, ::2]) * both[:, 1::2]`, where `both = F.linear(x, w)`.
    #[test]
    fn the_reference_is_pytorchs_gated_silu() {
        let case = LAYER.case_of(Size::new([3, 8, 24]), [pattern(72, 3), pattern(384, 5)]);
        testing::assert_matches_pytorch(&case, Y, &[(2, 6.03125), (14, 1.7578125), (17, 3.15625)]);
    }

    #[test]
    fn sums_in_fp32_pass_fused_or_not_and_sums_in_16_bits_fail() {
        let case = LAYER.case(Size::new([14, 32, 1032]), 1);
        for keep in [|value| value, round] {
            let swiglu = |pair: &[f32]| {
                let gate = keep(pair[0]);
                round(keep(gate / (1.0 + (-gate).exp())) * keep(pair[1]))
            };
            testing::assert_only_fp32_sums_pass(|sum| {
                testing::misses(&case, Y, summed(case.linear(), sum).chunks(2).map(swiglu))
            });
        }
    }
}
