//! A mixture of experts: `y[token] = Σ gate · w[expert] · x[token]`, over the token's top experts.

use std::sync::OnceLock;

use rayon::prelude::*;
use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};

use crate::bounds::{self, Bounds, FORMULA, UNIT_ROUNDOFF};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::linear::Linear;

pub static PROBLEM: &dyn Problem = &Moe;

const MOST_EXPERTS: usize = 256;
const MOST_CHOICES: usize = 8;
/// What the popular experts' logits are raised by: enough to vary the counts, or to take every token.
const MILD_SKEW: f32 = 0.3;
const TOTAL_SKEW: f32 = 8.0;
/// `[tokens, experts, top, n, k]`
const SMALL_SIZES: [([usize; 5], f32); 7] = [
    ([1, 1, 1, 8, 8], MILD_SKEW),
    ([7, 3, 2, 16, 24], MILD_SKEW),
    ([6, 4, 4, 8, 16], MILD_SKEW),
    // More experts than a warp has lanes, and more pairs than a block has threads.
    ([131, 35, MOST_CHOICES, 8, 8], TOTAL_SKEW),
    // Experts with no token, with exactly a tile of them, and with one more.
    ([128, 5, 1, 24, 136], TOTAL_SKEW),
    ([129, 5, 2, 136, 72], TOTAL_SKEW),
    ([5, MOST_EXPERTS, 1, 8, 8], MILD_SKEW),
];

const LOGITS: usize = 0;
const X: usize = 1;
const W: usize = 2;
const CHOICES: usize = 3;
const GATES: usize = 4;
const STARTS: usize = 5;
const ORDER: usize = 6;
const PARTIAL: usize = 7;
const Y: usize = 8;

struct Moe;

struct Layer {
    tokens: usize,
    experts: usize,
    top: usize,
    n: usize,
    k: usize,
    logits: Bf16s,
    x: Bf16s,
    w: Bf16s,
    y: OnceLock<Vec<Expected>>,
}

struct Choice {
    expert: usize,
    gate: Bounds,
}

impl Layer {
    /// Tokens are of five kinds: two plain; with logits that tie; with logits near 1024, where `exp`
    /// overflows; and with all of them below zero. Every fourth expert is popular, from the second.
    fn new([tokens, experts, top, n, k]: [usize; 5], skew: f32, seed: u64) -> Self {
        let logit = move |index: usize, random: f32| {
            let plain = 2.0 * random + if index % experts % 4 == 1 { skew } else { 0.0 };
            match index / experts % 5 {
                2 => plain.round(),
                3 => 1024.0 + 8.0 * plain,
                4 => plain - 16.0,
                _ => plain,
            }
        };
        Self {
            tokens,
            experts,
            top,
            n,
            k,
            logits: Bf16s::shaped("logits", tokens * experts, seed, logit),
            x: Bf16s::new("x", tokens * k, seed),
            w: Bf16s::new("w", experts * n * k, seed),
            y: OnceLock::new(),
        }
    }

    fn route(&self, token: usize) -> Vec<Choice> {
        let logit = |expert: usize| self.logits.at(token * self.experts + expert);
        let mut chosen = Vec::from_iter(0..self.experts);
        // The sort is stable, and takes -0 for 0.
        chosen.sort_by(|&a, &b| logit(b).partial_cmp(&logit(a)).expect("logits are numbers"));
        chosen.truncate(self.top);
        let behind = |expert| logit(chosen[0]) - logit(expert);
        let total: f64 = chosen.iter().map(|&expert| (-behind(expert)).exp()).sum();
        let choice = |&expert: &usize| {
            // `exp2` of a logit that was scaled first loses in proportion to the logit.
            let error =
                2.0 * FORMULA + 4.0 * UNIT_ROUNDOFF * (logit(expert).abs() + behind(expert));
            let gate = Bounds::exactly((-behind(expert)).exp() / total).losing(error);
            Choice { expert, gate }
        };
        chosen.iter().map(choice).collect()
    }

    /// A kernel may round an expert's output before the gate, or after it, or both.
    fn reference(&self) -> Vec<Expected> {
        let Self { n, k, .. } = *self;
        let mut routed = vec![Vec::new(); self.experts];
        for token in 0..self.tokens {
            for Choice { expert, gate } in self.route(token) {
                routed[expert].push((token, gate));
            }
        }
        let linear = Linear { x: &self.x, w: &self.w, k };
        let mut sums = vec![Bounds::exactly(0.0); self.tokens * n];
        for (expert, routed) in routed.iter().enumerate().filter(|(_, routed)| !routed.is_empty()) {
            let tokens: Vec<_> = routed.iter().map(|&(token, _)| token).collect();
            let outputs = linear.rectangle(&tokens, &Vec::from_iter(expert * n..(expert + 1) * n));
            for (&(token, gate), row) in routed.iter().zip(outputs.chunks(n)) {
                for (sum, output) in sums[token * n..].iter_mut().zip(row) {
                    let term = output.perhaps_rounded().times(gate).perhaps_rounded();
                    let term = term.losing(FORMULA);
                    sum.low += term.low;
                    sum.high += term.high;
                }
            }
        }
        sums.into_par_iter().map(Bounds::stored).collect()
    }
}

fn case(size: [usize; 5], skew: f32, seed: u64) -> Box<dyn Case> {
    Box::new(Layer::new(size, skew, seed))
}

/// Every kernel takes the five sizes, and then these buffers.
macro_rules! signature {
    ($name:literal, $($ty:expr => $buffer:literal),*) => {
        Signature {
            name: $name,
            params: &[
                Param::new("int", "tokens"),
                Param::new("int", "experts"),
                Param::new("int", "top"),
                Param::new("int", "n"),
                Param::new("int", "k"),
                $(Param::new($ty, $buffer)),*
            ],
        }
    };
}

const KERNELS: [Signature; 4] = [
    signature!("moe_route", INPUT => "logits", "int*" => "choices", "float*" => "gates"),
    signature!("moe_sort", "const int*" => "choices", "int*" => "starts", "int*" => "order"),
    signature!(
        "moe_experts", INPUT => "x", INPUT => "w", "const int*" => "choices",
        "const int*" => "starts", "const int*" => "order", OUTPUT => "partial"
    ),
    signature!("moe_combine", "const float*" => "gates", INPUT => "partial", OUTPUT => "y"),
];
/// The buffers of each.
const BUFFERS: [&[usize]; 4] = [
    &[LOGITS, CHOICES, GATES],
    &[CHOICES, STARTS, ORDER],
    &[X, W, CHOICES, STARTS, ORDER, PARTIAL],
    &[GATES, PARTIAL, Y],
];
const SORT: usize = 1;

impl Problem for Moe {
    fn kernels(&self) -> &'static [Signature] {
        &KERNELS
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == SORT
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let [tokens, experts, n, k] = [40..90, 3..7, 1..8, 1..20].map(|range| random.usize(range));
        let unforeseen = ([tokens, experts, 3, 8 * n, 8 * k], MILD_SKEW);
        let sizes = SMALL_SIZES.into_iter().chain([unforeseen]);
        sizes.map(|(size, skew)| case(size, skew, seed)).collect()
    }

    /// The last is a projection of Granite 3.0 1B-A400M. The first has as many tokens an expert.
    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let sizes = [[1024, 8, 2, 256, 1024], [1024, 32, 8, 512, 1024]];
        sizes.map(|size| case(size, MILD_SKEW, seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        vec![
            Dimension::new("tokens"),
            Dimension::new("experts").within(1..=MOST_EXPERTS),
            Dimension::new("top").within(1..=MOST_CHOICES),
            Dimension::new("n").multiple_of(8),
            Dimension::new("k").multiple_of(8),
        ]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let size @ [_, experts, top, _, _] = std::array::from_fn(|index| values[index]);
        if top > experts {
            return Err("`top` must be at most `experts`".into());
        }
        Ok(case(size, MILD_SKEW, seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Layer {
    fn size(&self) -> String {
        let Self { tokens, experts, top, n, k, .. } = self;
        format!("tokens = {tokens}, experts = {experts}, top = {top}, n = {n}, k = {k}")
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.tokens, self.experts, self.top, self.n, self.k]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match buffer {
            LOGITS => Some(vec![self.tokens, self.experts]),
            X => Some(vec![self.tokens, self.k]),
            W => Some(vec![self.experts, self.n, self.k]),
            Y => Some(vec![self.tokens, self.n]),
            _ => None,
        }
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let pairs = self.tokens * self.top;
        vec![
            self.logits.input(),
            self.x.input(),
            self.w.input(),
            HostBuffer::scratch("choices", pairs),
            HostBuffer::scratch("gates", pairs),
            HostBuffer::scratch("starts", self.experts + 1),
            HostBuffer::scratch("order", pairs),
            HostBuffer::scratch("partial", pairs * self.n / 2),
            data::output("y", self.tokens * self.n),
        ]
    }

    fn args(&self, kernel: usize) -> Vec<Arg> {
        let mut args = data::args(&self.size_values(), &[], 0);
        args.extend(BUFFERS[kernel].iter().copied().map(Arg::Buffer));
        args
    }

    /// Only the products of tokens with the experts that they chose.
    fn work(&self) -> Work {
        let [tokens, experts, top, n, k] =
            [self.tokens, self.experts, self.top, self.n, self.k].map(|size| size as f64);
        let bytes = 2.0 * (tokens * (experts + k + n) + experts.min(tokens * top) * n * k);
        Work { bytes, bf16_operations: 2.0 * tokens * top * n * k, ..Work::default() }
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let y = self.y.get_or_init(|| self.reference());
        indices.iter().map(|&index| y[index]).collect()
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linear::summed;
    use crate::testing::{self, Sum, pattern, round};

    /// `keep` is applied to an expert's output, and to that times its gate.
    fn misses(case: &Layer, sum: Sum, keep: [fn(f32) -> f32; 2]) -> usize {
        let Layer { experts, n, k, .. } = *case;
        let outputs = summed(Linear { x: &case.x, w: &case.w, k }, sum);
        let element = |index: usize| {
            let term = |choice: Choice| {
                let output = outputs[(index / n * experts + choice.expert) * n + index % n];
                keep[1](keep[0](output) * f64::midpoint(choice.gate.low, choice.gate.high) as f32)
            };
            round(Sum::PLAIN.of(case.route(index / n).into_iter().map(term)))
        };
        testing::misses(case, Y, (0..case.tokens * n).map(element))
    }

    /// In float64, with `best, chosen = logits.topk(2)`:
    /// `torch.einsum("tc,tcnk,tk->tn", best.softmax(-1), w[chosen], x)`
    #[test]
    fn the_reference_is_pytorchs_top_k_mixture() {
        let case = Layer {
            logits: pattern(15, 7),
            x: pattern(72, 3),
            w: pattern(960, 5),
            ..Layer::new([3, 5, 2, 8, 24], 0.0, 0)
        };
        testing::assert_matches_pytorch(
            &case,
            Y,
            &[(0, -2.984375), (8, -2.90625), (17, -2.453125)],
        );
    }

    #[test]
    fn of_equal_logits_the_first_is_chosen() {
        let logits = Bf16s::shaped("", 5, 0, |index, _| [-1.0, -0.0, 2.0, 0.0, 2.0][index]);
        let case = Layer { logits, ..Layer::new([1, 5, 3, 8, 8], 0.0, 0) };
        let chosen: Vec<_> = case.route(0).iter().map(|choice| choice.expert).collect();
        assert_eq!(chosen, [2, 4, 1]);
    }

    #[test]
    fn sums_in_fp32_pass_however_outputs_are_rounded_and_sums_in_16_bits_fail() {
        let case = Layer::new([20, 3, 2, 24, 136], MILD_SKEW, 1);
        let exact: fn(f32) -> f32 = |value| value;
        for keep in [[exact, exact], [round, exact], [exact, round], [round, round]] {
            testing::assert_only_fp32_sums_pass(|sum| misses(&case, sum, keep));
        }
    }
}
