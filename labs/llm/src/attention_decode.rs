//! One token's attention over a KV cache, with grouped queries.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds;
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::heads::{self, DIM, Heads, PARTIAL_FLOATS};

pub static PROBLEM: &dyn Problem = &AttentionDecode;

/// The floats of scratch memory for each query head.
pub const SCRATCH_PER_HEAD: usize = 256 * PARTIAL_FLOATS;
pub const LONGEST: usize = 32_768;
/// `[heads, kv_heads, length]`
const SMALL_SIZES: [[usize; 3]; 8] = [
    [1, 1, 1],
    [5, 5, 2],
    [9, 3, 31],
    [8, 2, 64],
    [14, 2, 65],
    [8, 1, 259],
    [10, 2, 130],
    [5, 1, 2701],
];

struct AttentionDecode;

struct Step {
    heads: Heads,
    length: usize,
    q: Bf16s,
    k_cache: Bf16s,
    v_cache: Bf16s,
}

impl Step {
    fn new([query, kv, length]: [usize; 3], seed: u64) -> Self {
        Self {
            heads: Heads { query, kv },
            length,
            q: Bf16s::shaped("q", query * DIM, seed, heads::query_element),
            k_cache: Bf16s::shaped("k_cache", length * kv * DIM, seed, heads::key_element),
            v_cache: Bf16s::new("v_cache", length * kv * DIM, seed),
        }
    }
}

fn case(size: [usize; 3], seed: u64) -> Box<dyn Case> {
    Box::new(Step::new(size, seed))
}

impl Problem for AttentionDecode {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "heads"),
            Param::new("int", "kv_heads"),
            Param::new("int", "length"),
            Param::new(INPUT, "q"),
            Param::new(INPUT, "k_cache"),
            Param::new(INPUT, "v_cache"),
            Param::new("float*", "scratch"),
            Param::new(OUTPUT, "out"),
        ];
        &[
            Signature { name: "attention_decode", params: PARAMS },
            Signature { name: "merge_splits", params: PARAMS },
        ]
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == 1
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = [6, 3, fastrand::Rng::with_seed(seed).usize(66..300)];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let Heads { query, kv } = Heads::LLAMA_3_2_1B;
        [2048, LONGEST].map(|length| case([query, kv, length], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let length = Dimension::new("length").within(1..=LONGEST);
        Heads::dimensions().into_iter().chain([length]).collect()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let Heads { query, kv } = Heads::checked(values[0], values[1])?;
        Ok(case([query, kv, values[2]], seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Step {
    fn size(&self) -> String {
        format!("{}, length = {}", self.heads, self.length)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.heads.query, self.heads.kv, self.length]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![
            self.q.input(),
            self.k_cache.input(),
            self.v_cache.input(),
            HostBuffer::scratch("scratch", self.heads.query * SCRATCH_PER_HEAD),
            data::output("out", self.heads.query * DIM),
        ]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match buffer {
            1 | 2 => Some(vec![self.length, self.heads.kv, DIM]),
            3 => None,
            _ => Some(vec![self.heads.query, DIM]),
        }
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size_values(), &[], 5)
    }

    fn work(&self) -> Work {
        let rows = 2 * (self.length * self.heads.kv + self.heads.query);
        Work::fp32((2 * rows * DIM) as f64, (4 * self.length * self.heads.query * DIM) as f64)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let [q, keys, values] = [&self.q, &self.k_cache, &self.v_cache].map(Bf16s::bits);
        Size { rows: self.heads.query, cols: DIM }.by_rows(indices, |head| {
            let rows = (0..self.length).map(|token| self.heads.cache_row(token, head));
            let tokens = rows.map(|row| [keys, values].map(|cache| &cache[row * DIM..][..DIM]));
            let out = heads::attend(&q[head * DIM..][..DIM], tokens);
            move |dim| out[dim]
        })
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, Sum, floats, pattern, round};

    const OUT: usize = 4;

    /// The scores are summed by `of_scores`, the values by `of_values`, and the weights of the
    /// values are put through `keep`.
    fn misses(case: &Step, [of_scores, of_values]: [Sum; 2], keep: fn(f32) -> f32) -> usize {
        let [q, keys, values] = [&case.q, &case.k_cache, &case.v_cache].map(floats);
        let attend = |head: usize| {
            let at = |token, dim| case.heads.cache_row(token, head) * DIM + dim;
            let score = |token| {
                of_scores.of((0..DIM).map(|dim| q[head * DIM + dim] * keys[at(token, dim)])) / 8.0
            };
            let scores: Vec<_> = (0..case.length).map(score).collect();
            let top = scores.iter().copied().fold(f32::MIN, f32::max);
            let weights: Vec<_> = scores.iter().map(|score| (score - top).exp()).collect();
            let total = of_values.of(weights.iter().copied());
            std::array::from_fn::<_, DIM, _>(|dim| {
                let term = |token: usize| keep(weights[token]) * values[at(token, dim)];
                round(of_values.of((0..case.length).map(term)) / total)
            })
        };
        testing::misses(case, OUT, (0..case.heads.query).flat_map(attend))
    }

    /// `F.scaled_dot_product_attention(q, k, v, enable_gqa=True)`
    #[test]
    fn the_reference_is_pytorchs_scaled_dot_product_attention() {
        let values = pattern(640, 7);
        let case = Step {
            heads: Heads { query: 4, kv: 2 },
            length: 5,
            q: pattern(256, 3),
            k_cache: pattern(640, 5),
            v_cache: Bf16s::shaped("v", 640, 0, move |index, _| values.at(index) as f32 + 2.0),
        };
        let known = [(0, 1.7734375), (63, 2.3125), (64, 1.71875), (130, 1.8671875), (255, 1.59375)];
        testing::assert_matches_pytorch(&case, OUT, &known);
    }

    #[test]
    fn sums_in_fp32_pass_with_exact_or_rounded_weights_and_either_sum_in_16_bits_fails() {
        let cases = SMALL_SIZES.map(|size| Step::new(size, 1));
        for keep in [|weight| weight, round] {
            let in_all = |sums| cases.iter().map(|case| misses(case, sums, keep)).sum();
            testing::assert_only_fp32_sums_pass(|sum| in_all([sum, Sum::PLAIN]));
            testing::assert_only_fp32_sums_pass(|sum| in_all([Sum::PLAIN, sum]));
        }
    }
}
