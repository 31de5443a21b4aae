//! Rotary position embedding of queries and keys, with the KV cache's append.

use warpcamp_exercise::{
    Arg, Case, Dimension, Expected, Floats, HostBuffer, Mismatch, Output, Param, Problem,
    Signature, Work,
};
use warpcamp_lab_ml::rows::Size;

use crate::bounds::{self, Bounds, FORMULA};
use crate::data::{self, Bf16s, INPUT, OUTPUT, widen};
use crate::heads::{DIM, Heads};

pub static PROBLEM: &dyn Problem = &Rope;

const HALF: usize = DIM / 2;
/// That of Llama 3.
const THETA: f64 = 500_000.0;
/// The slot of a token that is not cached.
const PADDING: i32 = -1;
/// `[tokens, heads, kv_heads]`
const SMALL_SIZES: [[usize; 3]; 6] =
    [[1, 1, 1], [3, 2, 2], [5, 9, 3], [67, 2, 1], [4, 32, 8], [3, 72, 9]];
const Q: usize = 4;
const K_CACHE: usize = 5;

struct Rope;

struct Tokens {
    heads: Heads,
    positions: Vec<i32>,
    slots: Vec<i32>,
    /// For each slot of the caches, the token that goes there.
    owners: Vec<Option<usize>>,
    cos_sin: Floats,
    qkv: Bf16s,
    k_cache: Bf16s,
    v_cache: Bf16s,
}

impl Tokens {
    /// Positions and slots are in no order, as in a batch of many sequences.
    fn new([tokens, query, kv]: [usize; 3], seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut shuffled = |count: usize| {
            let mut all: Vec<_> = (0..count as i32).collect();
            random.shuffle(&mut all);
            all.truncate(tokens);
            all
        };
        let positions = shuffled(tokens + 100);
        let capacity = tokens + 3;
        let mut slots = shuffled(capacity);
        // Slot 0 is easily mistaken for padding, so the first token gets it.
        let zero = slots.iter().position(|&slot| slot == 0).unwrap_or(0);
        slots[zero] = slots[0];
        slots[0] = 0;
        slots.iter_mut().skip(2).step_by(50).for_each(|slot| *slot = PADDING);
        Self::placed(Heads { query, kv }, positions, slots, capacity, seed)
    }

    fn placed(
        heads: Heads,
        positions: Vec<i32>,
        slots: Vec<i32>,
        capacity: usize,
        seed: u64,
    ) -> Self {
        let mut owners = vec![None; capacity];
        for (token, &slot) in slots.iter().enumerate().filter(|(_, slot)| **slot != PADDING) {
            owners[slot as usize] = Some(token);
        }
        let angles = (slots.len() + 100) * DIM;
        let cos_sin = Floats::shaped("cos_sin", angles, seed, |index, _| {
            let angle = (index / DIM) as f64 * THETA.powf(-((index % HALF) as f64) / HALF as f64);
            (if index % DIM < HALF { angle.cos() } else { angle.sin() }) as f32
        });
        Self {
            qkv: Bf16s::new("qkv", slots.len() * (heads.query + 2 * heads.kv) * DIM, seed),
            k_cache: Bf16s::new("k_cache", capacity * heads.kv * DIM, seed),
            v_cache: Bf16s::new("v_cache", capacity * heads.kv * DIM, seed),
            heads,
            positions,
            slots,
            owners,
            cos_sin,
        }
    }

    fn all_heads(&self) -> usize {
        self.heads.query + 2 * self.heads.kv
    }

    /// One of a token's heads in `qkv`.
    fn head(&self, token: usize, head: usize) -> &[u16] {
        self.qkv.row(token * self.all_heads() + head, DIM)
    }

    fn rotated(&self, token: usize, head: usize) -> [Expected; DIM] {
        let head = self.head(token, head);
        let cos_sin = &self.cos_sin.values()[self.positions[token] as usize * DIM..][..DIM];
        std::array::from_fn(|dim| {
            let own = widen(head[dim]) * f64::from(cos_sin[dim % HALF]);
            let other = widen(head[(dim + HALF) % DIM]) * f64::from(cos_sin[dim % HALF + HALF]);
            let value = if dim < HALF { own - other } else { own + other };
            Bounds::around(value, FORMULA * (own.abs() + other.abs())).stored()
        })
    }
}

fn unchanged(head: &[u16]) -> [Expected; DIM] {
    std::array::from_fn(|dim| Expected { value: widen(head[dim]), tolerance: 0.0 })
}

fn case(size: [usize; 3], seed: u64) -> Box<dyn Case> {
    Box::new(Tokens::new(size, seed))
}

impl Problem for Rope {
    fn kernels(&self) -> &'static [Signature] {
        const PARAMS: &[Param] = &[
            Param::new("int", "tokens"),
            Param::new("int", "heads"),
            Param::new("int", "kv_heads"),
            Param::new("const int*", "positions"),
            Param::new("const int*", "slots"),
            Param::new("const float*", "cos_sin"),
            Param::new(INPUT, "qkv"),
            Param::new(OUTPUT, "q"),
            Param::new(OUTPUT, "k_cache"),
            Param::new(OUTPUT, "v_cache"),
        ];
        &[
            Signature { name: "rope", params: PARAMS },
            Signature { name: "append_values", params: PARAMS },
        ]
    }

    fn is_optional(&self, kernel: usize) -> bool {
        kernel == 1
    }

    fn small_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let kv = random.usize(1..5);
        let unforeseen = [random.usize(3..20), kv * random.usize(1..8), kv];
        SMALL_SIZES.into_iter().chain([unforeseen]).map(|size| case(size, seed)).collect()
    }

    fn timed_cases(&self, seed: u64) -> Vec<Box<dyn Case>> {
        let Heads { query, kv } = Heads::LLAMA_3_2_1B;
        [256, 4096].map(|tokens| case([tokens, query, kv], seed)).into()
    }

    fn dimensions(&self) -> Vec<Dimension> {
        let tokens = Dimension::new("tokens").within(1..=32_768);
        [tokens].into_iter().chain(Heads::dimensions()).collect()
    }

    fn case_with(&self, values: &[usize], seed: u64) -> Result<Box<dyn Case>, String> {
        let Heads { query, kv } = Heads::checked(values[1], values[2])?;
        Ok(case([values[0], query, kv], seed))
    }
}

impl Case for Tokens {
    fn size(&self) -> String {
        format!("tokens = {}, {}", self.slots.len(), self.heads)
    }

    fn size_values(&self) -> Vec<usize> {
        vec![self.slots.len(), self.heads.query, self.heads.kv]
    }

    fn buffers(&self) -> Vec<HostBuffer> {
        vec![
            data::ints("positions", &self.positions),
            data::ints("slots", &self.slots),
            self.cos_sin.input(),
            self.qkv.input(),
            data::output("q", self.slots.len() * self.heads.query * DIM),
            self.k_cache.in_place(),
            self.v_cache.in_place(),
        ]
    }

    fn extents(&self, buffer: usize) -> Option<Vec<usize>> {
        match buffer {
            0 | 1 => None,
            2 => Some(vec![self.cos_sin.values().len() / DIM, DIM]),
            3 => Some(vec![self.slots.len(), self.all_heads(), DIM]),
            Q => Some(vec![self.slots.len(), self.heads.query, DIM]),
            _ => Some(vec![self.owners.len(), self.heads.kv, DIM]),
        }
    }

    fn args(&self, _: usize) -> Vec<Arg> {
        data::args(&self.size_values(), &[], 7)
    }

    fn work(&self) -> Work {
        let tokens = self.slots.len();
        let cached = self.owners.iter().flatten().count();
        let elements = (tokens * self.heads.query + 2 * cached * self.heads.kv) * DIM;
        Work::fp32((4 * elements + 4 * tokens * (DIM + 2)) as f64, 3.0 * elements as f64)
    }

    fn judge(&self, outputs: &[Output]) -> Result<u64, Mismatch> {
        bounds::judge(self, outputs)
    }

    fn expected(&self, buffer: usize, indices: &[usize]) -> Vec<Expected> {
        let Heads { query, kv } = self.heads;
        let rows = if buffer == Q { self.slots.len() * query } else { self.owners.len() * kv };
        Size { rows, cols: DIM }.by_rows(indices, |row| {
            let head = match buffer {
                Q => self.rotated(row / query, row % query),
                K_CACHE => match self.owners[row / kv] {
                    Some(token) => self.rotated(token, query + row % kv),
                    None => unchanged(self.k_cache.row(row, DIM)),
                },
                _ => match self.owners[row / kv] {
                    Some(token) => unchanged(self.head(token, query + kv + row % kv)),
                    None => unchanged(self.v_cache.row(row, DIM)),
                },
            };
            move |dim| head[dim]
        })
    }

    fn value(&self, _: usize, bits: u64) -> f64 {
        widen(bits as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, floats, pattern, round};

    /// `apply_rotary_pos_emb(q, k, cos, sin)`, from transformers' Llama.
    #[test]
    fn the_reference_is_that_of_transformers() {
        let placed = Tokens::placed(Heads { query: 2, kv: 1 }, vec![5, 2], vec![0, 1], 2, 0);
        let case = Tokens { qkv: pattern(2 * 4 * DIM, 3), ..placed };
        let q = [(0, 0.076171875), (1, 0.74609375), (33, -0.62890625), (130, 0.5625)];
        testing::assert_matches_pytorch(&case, Q, &q);
        let k = [(0, -0.408203125), (40, 0.181640625), (97, 1.03125)];
        testing::assert_matches_pytorch(&case, K_CACHE, &k);
    }

    #[test]
    fn products_in_fp32_pass_and_products_in_bf16_fail() {
        let case = Tokens::new([1, 8, 1], 1);
        let qkv = floats(&case.qkv);
        let cos_sin = &case.cos_sin.values()[case.positions[0] as usize * DIM..];
        let misses = |keep: fn(f32) -> f32| {
            let rotated = |index: usize| {
                let sign = if index % DIM < HALF { -1.0 } else { 1.0 };
                let other = sign * qkv[index ^ HALF] * cos_sin[index % HALF + HALF];
                round(keep(qkv[index] * cos_sin[index % HALF]) + keep(other))
            };
            testing::misses(&case, Q, (0..8 * DIM).map(rotated))
        };
        assert_eq!(misses(|product| product), 0);
        assert!(misses(round) > 0);
    }
}
