//! Arrays of BF16 numbers, as inputs and as outputs.

use std::sync::Arc;

use half::bf16;
use warpcamp_exercise::{Arg, HostBuffer, Random, Role};

/// The types of such arrays, as a signature spells them.
pub const INPUT: &str = "const __nv_bfloat16*";
pub const OUTPUT: &str = "__nv_bfloat16*";

/// Seeded BF16 numbers, which are made on first use.
pub struct Bf16s(Random<u16>);

impl Bf16s {
    /// From -1 to 1.
    pub fn new(name: &'static str, count: usize, seed: u64) -> Self {
        Self::shaped(name, count, seed, |_, value| value)
    }

    /// `shape` makes an element from its index and a random float from -1 to 1.
    pub fn shaped(
        name: &'static str,
        count: usize,
        seed: u64,
        shape: impl Fn(usize, f32) -> f32 + Send + Sync + 'static,
    ) -> Self {
        let bits = move |index, value| bf16::from_f32(shape(index, value)).to_bits();
        Self(Random::shaped(name, count, seed, bits))
    }

    pub fn bits(&self) -> &[u16] {
        self.0.values()
    }

    /// One row of a matrix that has `cols` columns, as bits.
    pub fn row(&self, row: usize, cols: usize) -> &[u16] {
        &self.bits()[row * cols..][..cols]
    }

    pub fn at(&self, index: usize) -> f64 {
        widen(self.bits()[index])
    }

    pub fn input(&self) -> HostBuffer {
        HostBuffer { bytes: size_of_val(self.bits()), element_bytes: 2, ..self.0.input() }
    }

    /// For an output that starts with these values.
    pub fn in_place(&self) -> HostBuffer {
        HostBuffer { role: Role::InPlace, ..self.input() }
    }
}

#[inline]
pub fn widen(bits: u16) -> f64 {
    f32::from_bits(u32::from(bits) << 16).into()
}

/// The nearest BF16 number to the nearest FP32 one, as a kernel would round it.
pub fn round(value: f64) -> f64 {
    widen(bf16::from_f32(value as f32).to_bits())
}

/// An output of `length` BF16 numbers.
pub fn output(name: &str, length: usize) -> HostBuffer {
    HostBuffer::of_elements(name, Role::Output, length, 2, Arc::default())
}

/// An input of indices or sizes.
pub fn ints(name: &str, values: &[i32]) -> HostBuffer {
    HostBuffer::input(name, Arc::new(bytemuck::cast_slice(values).to_vec()))
}

/// A kernel's arguments in this lab's order: sizes, floats, and then every buffer.
pub fn args(sizes: &[usize], floats: &[f32], buffers: usize) -> Vec<Arg> {
    let sizes = sizes.iter().map(|&size| Arg::Int(size as i32));
    let floats = floats.iter().copied().map(Arg::Float);
    sizes.chain(floats).chain((0..buffers).map(Arg::Buffer)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_of_odd_length_ends_inside_its_last_word() {
        let input = Bf16s::new("x", 3, 0).input();
        assert_eq!([input.words, input.bytes], [2, 6]);
    }
}
