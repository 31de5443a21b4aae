//! A watchpoint on one byte of a buffer, and where each NaN was made.
//!
//! While a buffer is watched, a NaN carries its origin in its payload. An instruction that makes
//! one from numbers gives it a new *tag*, and one that is given a tagged NaN passes the tag on.
//! Loads, stores, shuffles and copies move the payload with the value, so the tag of an output names
//! the instruction that it came from, and a NaN that was masked or replaced is never blamed.
//!
//! A tag has six bits, which is what BF16 has room for. So it stands for an opcode on a source line,
//! of which the first thread to make a NaN is kept, and only the first 62 of those are told apart.

use std::ops::RangeInclusive;

use warpcamp_ptx::float::Format;
use warpcamp_ptx::{Kind, Ty};

use crate::hazard::ThreadAt;

const TAG_MASK: u64 = 0x3f;
/// The compiler's own NaNs have all of these bits clear, or all set.
const TAGS: RangeInclusive<u64> = 1..=TAG_MASK - 1;

#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// From the start of the buffer.
    pub byte: u64,
    /// How many stores and atomics have covered it.
    pub writes: u64,
    pub last_writer: Option<ThreadAt>,
    /// The first that made an infinity from finite numbers.
    pub first_overflow: Option<Computation>,
    /// In the order of their tags.
    nans: Vec<Computation>,
}

/// One thread's execution of an instruction.
#[derive(Clone, Debug)]
pub struct Computation {
    pub by: ThreadAt,
    /// As the PTX spells it.
    pub opcode: String,
    /// Those that are floats.
    pub operands: Vec<f64>,
}

/// One or more floats of a type, side by side.
#[derive(Clone, Copy)]
pub(crate) struct Floats {
    pub ty: Ty,
    pub bits: u128,
}

/// Where a type's NaNs have their tag: just below the quiet bit.
fn tag_shift(ty: Ty) -> Option<u32> {
    match (ty.kind, ty.bits) {
        (Kind::BrainFloat, _) => Some(0),
        (Kind::Float, 16) => Some(3),
        (Kind::Float | Kind::TensorFloat, 32) => Some(16),
        (Kind::Float, 64) => Some(45),
        _ => None,
    }
}

impl Floats {
    fn element(self, index: u32) -> u64 {
        (self.bits >> (index * self.ty.bits)) as u64 & u64::MAX >> (64 - self.ty.bits)
    }

    fn value(self, index: u32) -> f64 {
        Format::of(self.ty).map_or(0.0, |format| format.decode(self.element(index)))
    }

    fn tag(self, index: u32) -> Option<u64> {
        let tag = self.element(index) >> tag_shift(self.ty)? & TAG_MASK;
        Some(tag).filter(|tag| self.value(index).is_nan() && TAGS.contains(tag))
    }

    pub fn is_finite(self) -> bool {
        (0..self.ty.elements).all(|index| self.value(index).is_finite())
    }
}

impl Watch {
    pub fn new(byte: u64) -> Self {
        Self { byte, ..Self::default() }
    }

    /// What made this NaN, which is a float of the type that PTX spells so.
    pub fn origin_of(&self, ty: &str, bits: u64) -> Option<&Computation> {
        let tag = Floats { ty: Ty::parse(ty)?, bits: bits.into() }.tag(0)?;
        self.nans.get((tag - TAGS.start()) as usize)
    }

    /// Gives the bits of `result` with its NaNs tagged. `describe` is given an element's operands.
    pub(crate) fn follow(
        &mut self,
        mut result: Floats,
        sources: &[Floats],
        describe: impl Fn(Vec<f64>) -> Computation,
    ) -> u128 {
        for index in 0..result.ty.elements {
            let value = result.value(index);
            if value.is_finite() || result.tag(index).is_some() {
                continue;
            }
            // A packed instruction works on each element apart.
            let operands = || {
                sources.iter().flat_map(|&source| {
                    let count = source.ty.elements;
                    let own = if count == result.ty.elements { index..index + 1 } else { 0..count };
                    own.map(move |index| (source, index))
                })
            };
            let values = || operands().map(|(source, index)| source.value(index));
            if value.is_infinite() {
                if self.first_overflow.is_none() && values().all(f64::is_finite) {
                    self.first_overflow = Some(describe(values().collect()));
                }
                continue;
            }
            // What is only moved or selected may be an integer that looks like a NaN.
            let is_copy =
                operands().any(|(source, at)| source.element(at) == result.element(index));
            let Some(shift) = tag_shift(result.ty).filter(|_| !is_copy) else { continue };
            let inherited = operands().find_map(|(source, index)| source.tag(index));
            if let Some(tag) = inherited.or_else(|| self.tag_for(describe(values().collect()))) {
                let shift = shift + index * result.ty.bits;
                result.bits &= !(u128::from(TAG_MASK) << shift);
                result.bits |= u128::from(tag) << shift;
            }
        }
        result.bits
    }

    fn tag_for(&mut self, origin: Computation) -> Option<u64> {
        let is_alike = |known: &Computation| {
            known.by.location == origin.by.location && known.opcode == origin.opcode
        };
        let index = self.nans.iter().position(is_alike).unwrap_or(self.nans.len());
        let tag = Some(TAGS.start() + index as u64).filter(|tag| TAGS.contains(tag))?;
        if index == self.nans.len() {
            self.nans.push(origin);
        }
        Some(tag)
    }
}
