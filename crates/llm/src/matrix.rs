//! A matrix of weights as the kernels take it, in BF16 or quantised.

use std::sync::Arc;

use half::bf16;
use warpcamp_lab_llm::gemv_int4::{CODES_PER_WORD, GROUP, ZERO_CODE};

/// The contents of a buffer. BF16 numbers lie two to a word.
pub type Words = Arc<Vec<u32>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Bf16,
    Int4,
}

#[derive(Clone)]
pub struct Matrix {
    pub rows: usize,
    pub cols: usize,
    pub elements: Elements,
}

#[derive(Clone)]
pub enum Elements {
    Bf16(Words),
    Int4 { packed: Words, scales: Words },
}

pub fn words(bits: &[u16]) -> Words {
    let mut words = vec![0; bits.len().div_ceil(2)];
    bytemuck::cast_slice_mut(&mut words)[..bits.len()].copy_from_slice(bits);
    Arc::new(words)
}

impl Matrix {
    pub fn new(bits: &[u16], cols: usize, format: Format) -> Self {
        let elements = match format {
            Format::Bf16 => Elements::Bf16(words(bits)),
            Format::Int4 => {
                let groups = bits.as_chunks().0.iter().map(quantise);
                let (packed, scales): (Vec<_>, Vec<_>) = groups.unzip();
                Elements::Int4 { packed: Arc::new(packed.into_flattened()), scales: words(&scales) }
            }
        };
        Self { rows: bits.len() / cols, cols, elements }
    }

    pub fn bytes(&self) -> usize {
        match &self.elements {
            Elements::Bf16(words) => 4 * words.len(),
            Elements::Int4 { packed, scales } => 4 * (packed.len() + scales.len()),
        }
    }
}

/// A group's codes and its scale, by rounding to nearest. The codes stand for -8 to 7, so the scale
/// takes the sign that makes the largest weight -8.
fn quantise(group: &[u16; GROUP]) -> ([u32; GROUP / CODES_PER_WORD], u16) {
    let weights = group.map(|bits| bf16::from_bits(bits).to_f32());
    let larger = |a: f32, b: f32| if b.abs() > a.abs() { b } else { a };
    let zero = ZERO_CODE as f32;
    let scale = bf16::from_f32(weights.into_iter().fold(0.0, larger) / -zero);
    let steps = if scale == bf16::ZERO { 0.0 } else { 1.0 / scale.to_f32() };
    let code = |weight: f32| ((weight * steps + zero + 0.5) as u32).min(15);
    let word = |index: usize| {
        let eight = &weights[index * CODES_PER_WORD..][..CODES_PER_WORD];
        eight.iter().rev().fold(0, |word, &weight| word << 4 | code(weight))
    };
    (std::array::from_fn(word), scale.to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(first: &[f32]) -> [u16; GROUP] {
        std::array::from_fn(|at| bf16::from_f32(first.get(at).copied().unwrap_or(0.0)).to_bits())
    }

    #[test]
    fn each_weight_gets_the_nearest_code_and_the_largest_is_exact() {
        let (codes, scale) = quantise(&group(&[2.0, -2.0, 0.3, -0.4, 0.1, 1.0]));
        assert_eq!(bf16::from_bits(scale).to_f32(), -0.25);
        assert_eq!(codes, [0x8848_a7f0, 0x8888_8888, 0x8888_8888, 0x8888_8888]);
    }

    #[test]
    fn a_group_of_zeros_stays_zero() {
        assert_eq!(quantise(&group(&[])).0, [0x8888_8888; 4]);
    }
}
