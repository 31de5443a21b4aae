//! Causal grouped-query attention over a whole prompt.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds;
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::heads::{DIM, Heads, attend, key_element, query_element};

pub static PROBLEM: &dyn Problem = &AttentionFlash;

/// `[n, heads, kv_heads]`
const SMALL_SIZES: [[usize; 3]; 7] =
    [[1, 1, 1], [2, 6, 2], [17, 4, 1], [64, 2, 2], [65, 3, 1], [129, 4, 2], [259, 1, 1]];
const K: usize = 1;
const V: usize = 2;

struct AttentionFlash;

struct Prompt {
    n: usize,
    heads: Heads,
    q: Bf16s,
    k: Bf16s,
    v: Bf16s,
}

impl Prompt {
    fn new([n, query, kv]: [usize; 3], seed: u64) -> Self {
        Self {
            n,
            heads: Heads { query, kv },
            q: Bf16s::shaped("q", n * query * DIM, seed, query_element),
            k: Bf16s::shaped("k", n * kv * DIM, seed, key_element),
            v: Bf16s::new("v", n * kv * DIM, seed),
        }
    }

    /// The queries and the output have a row for each token and head.
    fn rows(&self) -> Size {
        Size { rows: self.n * self.heads.query, cols: DIM }
    }

    /// The rows of `k` and `v` that a row of `q` sees.
    fn visible(&self, row: usize) -> impl Iterator<Item = usize> + Clone {
        let heads = self.heads;
        (0..=row / heads.query).map(move |token| heads.cache_row(token, row % heads.query))
    }
}

fn case(size: [usize; 3], seed: u64) -> Box<dyn Case> {
    Box::new(Prompt::new(size, seed))
}

impl Problem for AttentionFlash {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "n"),
            Param::new("int", "heads"),
            Param::new("int", "kv_heads"),
            Param::new(INPUT, "q"),
            Param::new(INPUT, "k"),
            Param::new(INPUT, "v"),
            Param::new(OUTPUT, "out"),
        ];
        &[Signature { name: "attention_flash", params: PARAMS }]
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = [fastrand::Rng::with_seed(seed).usize(66..200), 2, 1];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let Heads { query, kv } = Heads::LLAMA_3_2_1B;
        [256, 1024, 4096].map(|n| case([n, query, kv], seed)).into()
    }

    fn crowded_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        [64, 128, 224, 336].map(|heads| case([128, heads, heads / 4], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        [Dimension::new("n")].into_iter().chain(Heads::dimensions()).collect()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let Heads { query, kv } = Heads::checked(values[1], values[2])?;
        Ok(case([values[0], query, kv], seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Prompt {
    fn size(&self) -> String {
        format!("n = {}, {}", self.n, self.heads)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.n, self.heads.query, self.heads.kv]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        let heads = if matches!(buffer, K | V) { self.heads.kv } else { self.heads.query };
        Some(vec![self.n, heads, DIM])
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let out = data::output("out", self.rows().elements());
        vec![self.q.input(), self.k.input(), self.v.input(), out]
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size_values(), &[], 4)
    }

    /// Two products for each key that a query sees.
    fn work(&self) -> Work {
        let [n, heads, kv_heads, dim] =
            [self.n, self.heads.query, self.heads.kv, DIM].map(|size| size as f64);
        let scores = heads * n * (n + 1.0) / 2.0;
        let bytes = 4.0 * n * (heads + kv_heads) * dim;
        Work { bytes, bf16_operations: 4.0 * scores * dim, ..Work::default() }
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        // The data are made on first use, which must not be in a parallel loop.
        let [q, k, v] = [&self.q, &self.k, &self.v].map(|all| all.bits().as_chunks::<DIM>().0);
        self.rows().by_rows(indices, |row| {
            let out = attend(&q[row], self.visible(row).map(|seen| [&k[seen][..], &v[seen][..]]));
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

    const OUT: usize = 3;

    /// `keep` is applied to the weights of the second product.
    fn misses(case: &Prompt, sum: Sum, keep: fn(f32) -> f32) -> usize {
        let [q, k, v] = [&case.q, &case.k, &case.v].map(floats);
        let [q, k, v] = [&q, &k, &v].map(|all| all.as_chunks::<DIM>().0);
        let attend = |row: usize| {
            let score = |seen: usize| Sum::PLAIN.of(q[row].iter().zip(k[seen]).map(|(q, k)| q * k));
            let scores: Vec<_> = case.visible(row).map(score).collect();
            let top = scores.iter().copied().fold(f32::MIN, f32::max);
            let weights: Vec<_> = scores.iter().map(|score| ((score - top) / 8.0).exp()).collect();
            let total = Sum::PLAIN.of(weights.iter().copied());
            std::array::from_fn::<_, DIM, _>(|dim| {
                let terms = case.visible(row).zip(&weights);
                round(sum.of(terms.map(|(seen, &weight)| keep(weight) * v[seen][dim])) / total)
            })
        };
        testing::misses(case, OUT, (0..q.len()).flat_map(attend))
    }

    /// `F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)` in float64, with
    /// the heads first.
    #[test]
    fn the_reference_is_pytorchs_causal_attention() {
        let case = Prompt {
            n: 5,
            heads: Heads { query: 4, kv: 2 },
            q: pattern(20 * DIM, 3),
            k: pattern(10 * DIM, 5),
            v: pattern(10 * DIM, 7),
        };
        let known = [(130, -0.625000), (321, -0.579016), (700, 0.274553), (1279, -0.030423)];
        let expected = case.expected(OUT, &known.map(|(index, _)| index));
        for (ours, (index, known)) in expected.into_iter().zip(known) {
            let is_near = (ours.value - f64::from(round(known))).abs() <= ours.tolerance;
            assert!(is_near && ours.tolerance < 0.008, "{index}: {ours:?} is not {known}");
        }
    }

    #[test]
    fn sums_in_fp32_pass_with_weights_in_bf16_and_sums_in_16_bits_fail() {
        let case = Prompt::new([40, 4, 2], 1);
        for keep in [|weight| weight, round] {
            testing::assert_only_fp32_sums_pass(|sum| misses(&case, sum, keep));
        }
    }
}
