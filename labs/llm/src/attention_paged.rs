//! Attention for one token of each of several sequences, whose caches are pages of one pool.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, HostBuffer, Mismatch, Output, Param, Problem, Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds;
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::heads::{self, DIM, Heads, PARTIAL_FLOATS};

pub static PROBLEM: &dyn Problem = &AttentionPaged;

/// The tokens of a page.
const PAGE: usize = 16;
const LONGEST: usize = 16_384;
const SCRATCH_PER_HEAD: usize = 64 * PARTIAL_FLOATS;
/// In a block table, past a sequence's end.
const NO_PAGE: i32 = -1_000_000;
/// `[sequences, heads, kv_heads, longest]`
const SMALL_SIZES: [[usize; 4]; 7] = [
    [1, 1, 1, 1],
    [3, 2, 2, 16],
    [4, 9, 3, 17],
    [2, 14, 2, 66],
    [3, 8, 1, 256],
    [4, 5, 1, 515],
    [1, 1, 1, LONGEST],
];

struct AttentionPaged;

struct Batch {
    heads: Heads,
    pool: Pool,
    q: Bf16s,
    k_cache: Bf16s,
    v_cache: Bf16s,
}

/// Which pages each sequence has.
struct Pool {
    lengths: Vec<usize>,
    /// A row for each sequence, as long as the longest needs.
    tables: Vec<Vec<i32>>,
    pages: usize,
}

impl Pool {
    /// Lengths follow Zipf's law, with the longest in the middle. Pages are dealt at random, and
    /// page 0 is free. The two longest sequences share their first page, if both fill it.
    fn new(sequences: usize, longest: usize, seed: u64) -> Self {
        let middle = sequences / 2;
        let rank = |sequence: usize| (sequence + sequences - middle) % sequences + 1;
        let lengths: Vec<_> = (0..sequences).map(|it| longest.div_ceil(rank(it))).collect();
        let used: usize = lengths.iter().map(|length| length.div_ceil(PAGE)).sum();
        let pages = used + used / 16 + 2;
        let mut free: Vec<_> = (1..pages as i32).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut free);
        let table = |length: &usize| {
            let mut table = free.split_off(free.len() - length.div_ceil(PAGE));
            table.resize(longest.div_ceil(PAGE), NO_PAGE);
            table
        };
        let mut tables: Vec<_> = lengths.iter().map(table).collect();
        let second = (middle + 1) % sequences;
        if lengths[second] >= PAGE {
            tables[second][0] = tables[middle][0];
        }
        Self { lengths, tables, pages }
    }

    /// Where each of a sequence's tokens is.
    fn slots(&self, sequence: usize) -> impl Iterator<Item = usize> + Clone {
        let table = &self.tables[sequence];
        (0..self.lengths[sequence]).map(|token| table[token / PAGE] as usize * PAGE + token % PAGE)
    }

    /// For each slot, whether any sequence has a token there.
    fn live(&self) -> Vec<bool> {
        let mut live = vec![false; self.pages * PAGE];
        for slot in (0..self.lengths.len()).flat_map(|sequence| self.slots(sequence)) {
            live[slot] = true;
        }
        live
    }
}

impl Batch {
    fn new([sequences, query, kv, longest]: [usize; 4], seed: u64) -> Self {
        let pool = Pool::new(sequences, longest, seed);
        let cache = |name, element: fn(usize, f32) -> f32| {
            let live = pool.live();
            Bf16s::shaped(name, live.len() * kv * DIM, seed, move |index, random| {
                if live[index / (kv * DIM)] { element(index, random) } else { f32::NAN }
            })
        };
        Self {
            heads: Heads { query, kv },
            q: Bf16s::shaped("q", sequences * query * DIM, seed, heads::query_element),
            k_cache: cache("k_cache", heads::key_element),
            v_cache: cache("v_cache", |_, random| random),
            pool,
        }
    }

    fn sequences(&self) -> usize {
        self.pool.lengths.len()
    }

    fn max_pages(&self) -> usize {
        self.pool.tables[0].len()
    }

    fn longest(&self) -> usize {
        self.pool.lengths.iter().copied().max().expect("there is a sequence")
    }

    /// The query heads of all the sequences.
    fn queries(&self) -> usize {
        self.sequences() * self.heads.query
    }
}

fn case(size: [usize; 4], seed: u64) -> Box<dyn Case> {
    Box::new(Batch::new(size, seed))
}

impl Problem for AttentionPaged {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "sequences"),
            Param::new("int", "heads"),
            Param::new("int", "kv_heads"),
            Param::new("int", "max_pages"),
            Param::new("const int*", "lengths"),
            Param::new("const int*", "block_tables"),
            Param::new(INPUT, "q"),
            Param::new(INPUT, "k_cache"),
            Param::new(INPUT, "v_cache"),
            Param::new("float*", "scratch"),
            Param::new(OUTPUT, "out"),
        ];
        &[
            Signature { name: "attention_paged", params: PARAMS },
            Signature { name: "merge_splits", params: PARAMS },
        ]
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == 1
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let unforeseen = [3, 4, 2, fastrand::Rng::with_seed(seed).usize(34..200)];
        let [early @ .., longest] = SMALL_SIZES;
        early.into_iter().chain([unforeseen, longest]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let Heads { query, kv } = Heads::LLAMA_3_2_1B;
        [[8, 1024], [32, 8192]]
            .map(|[count, longest]| case([count, query, kv, longest], seed))
            .into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let [heads, kv_heads] = Heads::dimensions();
        let longest = Dimension::new("longest").within(1..=LONGEST);
        vec![Dimension::new("sequences").within(1..=256), heads, kv_heads, longest]
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let Heads { query, kv } = Heads::checked(values[1], values[2])?;
        Ok(case([values[0], query, kv, values[3]], seed))
    }

    fn allows_tensor_cores(&self) -> bool {
        true
    }
}

impl Case for Batch {
    fn size(&self) -> String {
        format!("sequences = {}, {}, longest = {}", self.sequences(), self.heads, self.longest())
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.sequences(), self.heads.query, self.heads.kv, self.longest()]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        let lengths: Vec<_> = self.pool.lengths.iter().map(|&length| length as i32).collect();
        vec![
            data::ints("lengths", &lengths),
            data::ints("block_tables", &self.pool.tables.concat()),
            self.q.input(),
            self.k_cache.input(),
            self.v_cache.input(),
            HostBuffer::scratch("scratch", self.queries() * SCRATCH_PER_HEAD),
            data::output("out", self.queries() * DIM),
        ]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match buffer {
            1 => Some(vec![self.sequences(), self.max_pages()]),
            2 | 6 => Some(vec![self.sequences(), self.heads.query, DIM]),
            3 | 4 => Some(vec![self.pool.pages, PAGE, self.heads.kv, DIM]),
            _ => None,
        }
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&[self.sequences(), self.heads.query, self.heads.kv, self.max_pages()], &[], 7)
    }

    fn work(&self) -> Work {
        let live = self.pool.live().into_iter().filter(|&is_live| is_live).count();
        let rows = 2 * (live * self.heads.kv + self.queries());
        let tokens: usize = self.pool.lengths.iter().sum();
        Work::fp32((2 * rows * DIM) as f64, (4 * tokens * self.heads.query * DIM) as f64)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, _: usize, indices: &[usize]) -> Vec<Expected> {
        let [q, keys, values] = [&self.q, &self.k_cache, &self.v_cache].map(Bf16s::bits);
        Size { rows: self.queries(), cols: DIM }.by_rows(indices, |query| {
            let slots = self.pool.slots(query / self.heads.query);
            let rows = slots.map(|slot| self.heads.cache_row(slot, query % self.heads.query));
            let tokens = rows.map(|row| [keys, values].map(|cache| &cache[row * DIM..][..DIM]));
            let out = heads::attend(&q[query * DIM..][..DIM], tokens);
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
    use crate::testing::{self, pattern};

    /// `F.scaled_dot_product_attention(q[1], k[[2, 0]].flatten(0, 1)[:20], …, enable_gqa=True)`
    #[test]
    fn the_reference_is_pytorchs_attention_over_the_gathered_pages() {
        let elements = 3 * PAGE * 2 * DIM;
        let values = pattern(elements, 7);
        let raised = move |index, _| values.at(index) as f32 + 2.0;
        let case = Batch {
            heads: Heads { query: 4, kv: 2 },
            pool: Pool {
                lengths: vec![3, 20],
                tables: vec![vec![1, NO_PAGE], vec![2, 0]],
                pages: 3,
            },
            q: pattern(2 * 4 * DIM, 3),
            k_cache: pattern(elements, 5),
            v_cache: Bf16s::shaped("v", elements, 0, raised),
        };
        testing::assert_matches_pytorch(
            &case,
            6,
            &[(256, 1.890625), (319, 2.09375), (390, 1.921875), (511, 1.9609375)],
        );
    }

    #[test]
    fn two_sequences_share_a_page_and_every_unused_slot_is_nan() {
        let case = Batch::new([4, 1, 1, 40], 1);
        assert_eq!(case.pool.lengths, [14, 10, 40, 20]);
        assert_eq!(case.pool.tables[2][0], case.pool.tables[3][0]);
        let numbers = case.v_cache.bits().iter().filter(|&&bits| !widen(bits).is_nan());
        assert_eq!(numbers.count(), (84 - PAGE) * DIM);
    }
}
