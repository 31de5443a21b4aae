//! Grouped-query attention for one new token: its heads, its data and its reference.

use std::fmt;

use warpcamp_exercise::{Dimension, Expected};

use crate::bounds::{self, BF16_ROUNDOFF, Bounds, FORMULA};
use crate::data::widen;

/// The dimensions of a head.
pub const DIM: usize = 64;
/// The most query heads that share a KV head.
pub const LARGEST_GROUP: usize = 8;
pub const MOST_HEADS: usize = 128;
/// The scratch memory for one partial result: its sums, its top score and its total, padded to a
/// multiple of 16 bytes.
pub const PARTIAL_FLOATS: usize = DIM + 4;
/// In so many dimensions every key is near [`OUTLIER`], as in real models.
const OUTLIER_DIMS: usize = 4;
const OUTLIER: f32 = 8.0;
const SCALE: f64 = 0.125;

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub query: usize,
    pub kv: usize,
}

impl Heads {
    pub(crate) const LLAMA_3_2_1B: Self = Self { query: 32, kv: 8 };

    pub(crate) fn dimensions() -> [Dimension; 2] {
        ["heads", "kv_heads"].map(|name| Dimension::new(name).within(1..=MOST_HEADS))
    }

    /// The error says why these do not go together.
    pub(crate) fn checked(query: usize, kv: usize) -> Result<Self, String> {
        if !query.is_multiple_of(kv) || query / kv > LARGEST_GROUP {
            return Err(format!("`heads` must be 1 to {LARGEST_GROUP} times `kv_heads`"));
        }
        Ok(Self { query, kv })
    }

    /// Where in a cache of `[slot][kv_head][DIM]` a query head finds a slot's key or value.
    pub(crate) fn cache_row(self, slot: usize, head: usize) -> usize {
        slot * self.kv + head / (self.query / self.kv)
    }
}

impl fmt::Display for Heads {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "heads = {}, kv_heads = {}", self.query, self.kv)
    }
}

/// An element of the queries. Heads are of five kinds: plain; all zeros, so that every token counts
/// alike; with scores near 128, where `exp` overflows; near -128, where it vanishes; and with
/// scores hundreds apart, so that the maximum jumps.
pub(crate) fn query_element(index: usize, random: f32) -> f32 {
    const OUTLIERS_AND_SPREADS: [(f32, f32); 5] =
        [(0.0, 3.0), (0.0, 0.0), (32.0, 3.0), (-32.0, 3.0), (0.0, 400.0)];
    let (outlier, spread) = OUTLIERS_AND_SPREADS[index / DIM % 5];
    if index % DIM < OUTLIER_DIMS { outlier } else { spread * random }
}

pub(crate) fn key_element(index: usize, random: f32) -> f32 {
    if index % DIM < OUTLIER_DIMS { OUTLIER + random / 4.0 } else { random }
}

/// One head of the output. `tokens` gives each key and its value.
pub(crate) fn attend<'a>(
    query: &[u16],
    tokens: impl Iterator<Item = [&'a [u16]; 2]> + Clone,
) -> [Expected; DIM] {
    let dots: Vec<_> = tokens.clone().map(|[key, _]| bounds::dot(query, key)).collect();
    let top = dots.iter().map(|dot| dot.0).fold(f64::MIN, f64::max);
    let largest_size = dots.iter().map(|dot| dot.1).fold(0.0, f64::max);
    let weights: Vec<_> = dots.iter().map(|dot| f64::exp(SCALE * (dot.0 - top))).collect();
    let total: f64 = weights.iter().sum();

    let mut means = [0.0; DIM];
    let mut sizes = [0.0; DIM];
    let mut squares = [0.0; DIM];
    for (weight, [_, value]) in weights.iter().zip(tokens) {
        let share = weight / total;
        for (dim, &value) in value[..DIM].iter().enumerate() {
            let term = share * widen(value);
            means[dim] += term;
            sizes[dim] += term.abs();
            squares[dim] += term * term;
        }
    }

    // A score's error is a relative error of its weight, in the sums and in their total.
    let in_fp32 = 2.0 * FORMULA * SCALE * largest_size + bounds::of_sum(weights.len()) + FORMULA;
    // Weights that are all 1 lose nothing in BF16. Such a head shows sums in 16 bits.
    let are_exact = weights.iter().all(|&weight| weight == 1.0);
    std::array::from_fn(|dim| {
        // The weights' roundings add up like a random walk, and this is 7 of its deviations.
        let walk = f64::min(sizes[dim], 4.0 * squares[dim].sqrt());
        let of_weights = if are_exact { 0.0 } else { BF16_ROUNDOFF * (walk + means[dim].abs()) };
        Bounds::around(means[dim], in_fp32 * sizes[dim] + of_weights).stored()
    })
}
