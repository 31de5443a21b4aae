//! Where a routine's numbers lie in the GPU's memory, and how they are stored.

use std::ops::Range;

use bytemuck::Pod;
use half::{bf16, f16};

use crate::state::layout::merge;
use crate::status::{CallError, CallResult, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    F16,
    Bf16,
    F32,
    F64,
    I8,
    U8,
    I32,
    I64,
}

impl DataType {
    /// From a `cudaDataType`.
    pub fn of_cuda(number: u32) -> CallResult<Self> {
        Ok(match number {
            0 => Self::F32,
            1 => Self::F64,
            2 => Self::F16,
            3 => Self::I8,
            8 => Self::U8,
            10 => Self::I32,
            14 => Self::Bf16,
            24 => Self::I64,
            4..=7 | 9 | 11 | 15 => return Err(CallError::unsupported("a complex data type")),
            28..=33 => return Err(CallError::unsupported("an FP8, FP6 or FP4 data type")),
            12 | 13 | 16..=27 => {
                return Err(Status::NotSupported.because("no routine takes that type of integer"));
            }
            _ => return Err(Status::InvalidValue.because(format!("{number} is no cudaDataType"))),
        })
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 | Self::I64 => 8,
        }
    }

    /// Appends the elements that `bytes` holds.
    pub fn decode<T: Number>(self, bytes: &[u8], values: &mut Vec<T>) {
        fn each<S: Pod, T: Number>(bytes: &[u8], values: &mut Vec<T>, widen: impl Fn(S) -> f64) {
            let stored = bytes.chunks_exact(size_of::<S>()).map(bytemuck::pod_read_unaligned);
            values.extend(stored.map(|element| T::from_f64(widen(element))));
        }
        match self {
            Self::F16 => each(bytes, values, |bits| f16::from_bits(bits).to_f32().into()),
            Self::Bf16 => each(bytes, values, |bits| bf16::from_bits(bits).to_f32().into()),
            Self::F32 => each(bytes, values, |value: f32| value.into()),
            Self::F64 => each(bytes, values, |value: f64| value),
            Self::I8 => each(bytes, values, |value: i8| value.into()),
            Self::U8 => each(bytes, values, |value: u8| value.into()),
            Self::I32 => each(bytes, values, |value: i32| value.into()),
            Self::I64 => each(bytes, values, |value: i64| value as f64),
        }
    }

    /// Rounds to nearest. Bytes saturate, and wider integers wrap.
    pub fn encode<T: Number>(self, values: &[T], bytes: &mut [u8]) {
        fn each<S: Pod, T: Number>(values: &[T], bytes: &mut [u8], narrow: impl Fn(f64) -> S) {
            for (value, place) in values.iter().zip(bytes.chunks_exact_mut(size_of::<S>())) {
                place.copy_from_slice(bytemuck::bytes_of(&narrow(value.to_f64())));
            }
        }
        match self {
            Self::F16 => each(values, bytes, |value| f16::from_f32(value as f32).to_bits()),
            Self::Bf16 => each(values, bytes, |value| bf16::from_f32(value as f32).to_bits()),
            Self::F32 => each(values, bytes, |value| value as f32),
            Self::F64 => each(values, bytes, |value| value),
            Self::I8 => each(values, bytes, |value| value.round_ties_even() as i8),
            Self::U8 => each(values, bytes, |value| value.round_ties_even() as u8),
            Self::I32 => each(values, bytes, |value| value as i64 as i32),
            Self::I64 => each(values, bytes, |value| value as i64),
        }
    }
}

/// A type that routines compute in. Indices and addresses are far below 2⁵³, so they pass exactly.
pub trait Number: Copy + Default + Send + Sync {
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(f32 f64 i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub length: u64,
    /// In elements.
    pub stride: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// The parameter's, in the library's manual.
    pub name: &'static str,
    /// Of the element whose indices are all 0.
    pub address: u64,
    pub ty: DataType,
    /// Among its values, the first varies fastest.
    pub axes: Vec<Axis>,
}

/// Such as `alpha`. One on the GPU is read when the routine runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Host(f64),
    Device(Array),
}

impl Array {
    pub fn new(name: &'static str, address: u64, ty: DataType, axes: &[Axis]) -> Self {
        Self { name, address, ty, axes: axes.into() }
    }

    pub fn packed(name: &'static str, address: u64, ty: DataType, length: u64) -> Self {
        Self::new(name, address, ty, &[Axis { length, stride: 1 }])
    }

    pub fn count(&self) -> u64 {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.length))
    }

    /// From its lowest byte to its highest, if those are addresses. It is not empty.
    pub(super) fn span(&self) -> Option<Range<u64>> {
        let element_bytes = i128::from(self.ty.bytes());
        let mut start = i128::from(self.address);
        let mut end = start + element_bytes;
        for axis in &self.axes {
            let elements = i128::from(axis.length - 1).checked_mul(axis.stride.into())?;
            let reach = elements.checked_mul(element_bytes)?;
            start = start.checked_add(reach.min(0))?;
            end = end.checked_add(reach.max(0))?;
        }
        Some(start.try_into().ok()?..end.try_into().ok()?)
    }

    /// The runs of adjacent elements, in the order of its values. It has a [`Self::span`].
    pub(super) fn runs(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let element_bytes = self.ty.bytes();
        let mut outer: Vec<Axis> = self.axes.iter().copied().filter(|it| it.length > 1).collect();
        let mut adjacent = 1;
        while outer.first().is_some_and(|axis| axis.stride == adjacent as i64) {
            adjacent *= outer.remove(0).length;
        }
        let count = self.count() / adjacent;
        let mut indices = vec![0; outer.len()];
        let mut start = self.address;
        (0..count).map(move |_| {
            let run = start..start + adjacent * element_bytes;
            for (index, axis) in indices.iter_mut().zip(&outer) {
                let step = axis.stride * element_bytes as i64;
                if *index + 1 < axis.length {
                    *index += 1;
                    start = start.wrapping_add_signed(step);
                    break;
                }
                start = start.wrapping_add_signed(-step * *index as i64);
                *index = 0;
            }
            run
        })
    }

    /// The addresses that it covers, in order and apart.
    pub(super) fn ranges(&self) -> Vec<Range<u64>> {
        let mut by_stride = self.clone();
        by_stride.axes.retain(|axis| axis.stride != 0);
        by_stride.axes.sort_by_key(|axis| axis.stride.unsigned_abs());
        let mut runs: Vec<_> = by_stride.runs().collect();
        runs.sort_by_key(|run| run.start);
        merge(runs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_follow_the_values_and_ranges_follow_the_memory() {
        let axes = [Axis { length: 2, stride: -4 }, Axis { length: 3, stride: 1 }];
        let array = Array::new("A", 108, DataType::F16, &axes);
        let starts: Vec<_> = array.runs().map(|run| run.start).collect();
        assert_eq!(starts, [108, 100, 110, 102, 112, 104]);
        assert_eq!(array.ranges(), [100..106, 108..114]);
        assert_eq!(array.span(), Some(100..114));
        assert_eq!(Array { address: 4, ..array }.span(), None);
    }
}
