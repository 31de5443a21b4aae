//! What an atomic does to the value that it finds.

use crate::float::{Format, Mode, Rounding};
use crate::types::{Kind, Space, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOperation {
    Add,
    Increment,
    Decrement,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Update {
    pub operation: AtomicOperation,
    pub ty: Ty,
    /// More than one for a vector.
    count: u32,
    /// Set if it computes on floats.
    format: Option<Format>,
    flushes: bool,
}

impl Update {
    /// `None` if PTX has no such atomic.
    pub fn new(operation: AtomicOperation, ty: Ty, count: u32, space: Space) -> Option<Self> {
        use AtomicOperation::{Add, Exchange, Max, Min};
        let format = Format::of(ty).filter(|_| operation != Exchange);
        let exists = match format {
            Some(_) => [Add, Min, Max].contains(&operation),
            None => count == 1 && ty.kind != Kind::Predicate,
        };
        // Single-precision atomics flush subnormals, except in shared memory.
        let flushes = ty == Ty::F32 && space != Space::Shared;
        exists.then_some(Self { operation, ty, count, format, flushes })
    }

    /// The new value. Only a compare-and-swap uses `second`, which it stores if it finds `first`.
    #[inline(always)]
    pub fn apply(&self, old: u128, first: u128, second: u128) -> u128 {
        if self.operation == AtomicOperation::Add && self.ty == Ty::F32 && self.count == 1 {
            return self.add_singles(old as u32, first as u32).into();
        }
        if self.operation == AtomicOperation::Add && self.format.is_none() {
            return old.wrapping_add(first);
        }
        self.apply_other(old, first, second)
    }

    fn apply_other(&self, old: u128, first: u128, second: u128) -> u128 {
        if let Some(format) = self.format {
            return self.apply_to_floats(format, old, first);
        }
        let is_less = |a: u128, b: u128| self.ty.integer(a as u64) < self.ty.integer(b as u64);
        match self.operation {
            AtomicOperation::Add => old.wrapping_add(first),
            AtomicOperation::Increment if old >= first => 0,
            AtomicOperation::Increment => old + 1,
            AtomicOperation::Decrement if old == 0 || old > first => first,
            AtomicOperation::Decrement => old - 1,
            AtomicOperation::Min if is_less(first, old) => first,
            AtomicOperation::Max if is_less(old, first) => first,
            AtomicOperation::Min | AtomicOperation::Max => old,
            AtomicOperation::And => old & first,
            AtomicOperation::Or => old | first,
            AtomicOperation::Xor => old ^ first,
            AtomicOperation::Exchange => first,
            AtomicOperation::CompareAndSwap if old == first => second,
            AtomicOperation::CompareAndSwap => old,
        }
    }

    /// The commonest float atomic, by the host's own addition.
    #[inline(always)]
    fn add_singles(&self, old: u32, operand: u32) -> u32 {
        let flushed = |value: f32| match self.flushes && value.is_subnormal() {
            true => 0f32.copysign(value),
            false => value,
        };
        let sum = flushed(f32::from_bits(old)) + flushed(f32::from_bits(operand));
        if sum.is_nan() { 0x7fff_ffff } else { flushed(sum).to_bits() }
    }

    fn apply_to_floats(&self, format: Format, old: u128, operand: u128) -> u128 {
        let combine = |[a, b, _]: [f64; 3]| {
            if self.operation == AtomicOperation::Min {
                a.min(b)
            } else if self.operation == AtomicOperation::Max {
                a.max(b)
            } else if format == Format::DOUBLE {
                a + b
            } else {
                format.fma(a, 1.0, b, Rounding::Nearest)
            }
        };
        let mode = Mode { flushes: self.flushes, ..Mode::PLAIN };
        let mut new = 0;
        for shift in (0..self.count).map(|index| index * self.ty.bytes() * 8) {
            let sources = [(old >> shift) as u64, (operand >> shift) as u64, 0];
            new |= u128::from(mode.map_elements(self.ty, format, sources, combine)) << shift;
        }
        new
    }
}
