//! SwiGLU: `y (m×n) = silu(gate) · up`, which are the even and the odd columns of `x (m×k) · wᵀ`.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};

use crate::bounds::{self, Bounds, FORMULA, UNIT_ROUNDOFF};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::linear::{Linear, Size};

pub static PROBLEM: &dyn Problem = &MatmulPipelined;

const X: usize = 0;
const W: usize = 1;
/// Where SiLU is least.
const SILU_TURNS_AT: f64 = -1.278_464_542_761_074;
/// Below this gate, `1 + exp(-gate)` is so large that fast division gives 0.
const SILU_VANISHES_AT: f64 = -80.0;

struct MatmulPipelined;

struct Layer {
    size: Size,
    x: Bf16s,
    w: Bf16s,
}

impl Layer {
    /// Most gates are within a few units of 0. In every seventh row they are in the hundreds, where
    /// `exp` overflows.
    fn new(size @ Size { m, n, k }: Size, seed: u64) -> Self {
        let activation = move |index, value| if index / k % 7 == 6 { 100.0 * value } else { value };
        let scale = 6.0 / (k as f32).sqrt();
        Self {
            size,
            x: Bf16s::shaped("x", m * k, seed, activation),
            w: Bf16s::shaped("w", 2 * n * k, seed, move |_, value| scale * value),
        }
    }

    fn linear(&self) -> Linear<'_> {
        Linear { x: &self.x, w: &self.w, k: self.size.k }
    }
}

fn case(size: Size, seed: u64) -> Box<dyn Case> {
    Box::new(Layer::new(size, seed))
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

impl Problem for MatmulPipelined {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "m"),
            Param::new("int", "n"),
            Param::new("int", "k"),
            Param::new(INPUT, "x"),
            Param::new(INPUT, "w"),
            Param::new(OUTPUT, "y"),
        ];
        &[Signature { name: "matmul_pipelined", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        Size::small(seed).map(|size| case(size, seed)).collect()
    }

    /// The last is the first half of Llama 3.2 1B's MLP, for 1024 tokens.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[512, 256, 512], [1024, 512, 1024], [1024, 2048, 2048], [1024, 8192, 2048]];
        sizes.map(|size| case(Size::new(size), seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[512, 384], [1024, 640], [2048, 1152], [2560, 1408]];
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
            W => vec![2 * n, k],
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
        let bytes = 2.0 * (m * k + 2.0 * n * k + m * n);
        Work { bytes, bf16_operations: 4.0 * m * n * k, ..Work::default() }
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let n = self.size.n;
        let places_of = |index: &usize| [0, 1].map(|odd| [index / n, 2 * (index % n) + odd]);
        let places: Vec<_> = indices.iter().flat_map(places_of).collect();
        self.linear().at(&places).chunks(2).map(|pair| swiglu(pair[0], pair[1])).collect()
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

    /// `F.silu(both[:, ::2]) * both[:, 1::2]`, where `both = F.linear(x, w)`.
    #[test]
    fn the_reference_is_pytorchs_gated_silu() {
        let case = Layer { size: Size::new([3, 8, 24]), x: pattern(72, 3), w: pattern(384, 5) };
        testing::assert_matches_pytorch(&case, Y, &[(2, 6.03125), (14, 1.7578125), (17, 3.15625)]);
    }

    #[test]
    fn sums_in_fp32_pass_fused_or_not_and_sums_in_16_bits_fail() {
        let case = Layer::new(Size::new([14, 32, 1032]), 1);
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
