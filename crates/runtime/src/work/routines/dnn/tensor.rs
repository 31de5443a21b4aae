//! How a tensor lies in memory, and how a result is blended into one.

use crate::work::routines::{Array, Axis, DataType, Fault, Number, Operands};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Nchw,
    Nhwc,
}

/// The sizes are in the order N, C, H, W, whatever the format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    pub ty: DataType,
    pub sizes: Vec<u64>,
    pub strides: Vec<i64>,
}

impl Format {
    /// From the one that varies fastest.
    fn axes(self, rank: usize) -> Vec<usize> {
        match self {
            Self::Nchw => (0..rank).rev().collect(),
            Self::Nhwc => [1].into_iter().chain((2..rank).rev()).chain([0]).collect(),
        }
    }
}

impl Tensor {
    pub fn packed(ty: DataType, format: Format, sizes: Vec<u64>) -> Self {
        let mut strides = vec![0; sizes.len()];
        let mut stride = 1i64;
        for axis in format.axes(sizes.len()) {
            strides[axis] = stride;
            stride = stride.saturating_mul(sizes[axis] as i64);
        }
        Self { ty, sizes, strides }
    }

    pub fn count(&self) -> u64 {
        self.sizes.iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    pub fn bytes(&self) -> u64 {
        self.count() * self.ty.bytes()
    }

    /// The elements from its first to its last, with any gaps.
    pub fn extent(&self) -> u64 {
        let reach = |(size, stride): (&u64, &i64)| (size - 1).saturating_mul(stride.unsigned_abs());
        self.sizes.iter().zip(&self.strides).map(reach).fold(1, u64::saturating_add)
    }

    /// The sizes after the batch and the channels.
    pub fn spatial(&self) -> &[u64] {
        &self.sizes[2..]
    }

    pub fn pixels(&self) -> u64 {
        self.spatial().iter().product()
    }

    /// Whether its axes are in this order, with or without gaps. With one channel, it has both.
    pub fn has_format(&self, format: Format) -> bool {
        let axes = format.axes(self.sizes.len()).into_iter();
        axes.filter(|&axis| self.sizes[axis] > 1).map(|axis| self.strides[axis]).is_sorted()
    }

    pub fn at(&self, name: &'static str, address: u64) -> Array {
        // So that two descriptors of the same elements give equal arrays.
        let axis =
            |(&length, &stride)| Axis { length, stride: if length == 1 { 0 } else { stride } };
        let axes: Vec<_> = self.sizes.iter().zip(&self.strides).rev().map(axis).collect();
        Array::new(name, address, self.ty, &axes)
    }
}

/// Of an array that [`Tensor::at`] made.
pub(super) fn sizes_of(array: &Array) -> Vec<usize> {
    array.axes.iter().rev().map(|axis| axis.length as usize).collect()
}

/// It becomes `alpha · result + beta · itself`.
#[derive(Clone, PartialEq)]
pub struct Output {
    pub array: Array,
    pub alpha: f64,
    pub beta: f64,
}

impl Output {
    pub fn replacing(array: Array) -> Self {
        Self { array, alpha: 1.0, beta: 0.0 }
    }

    /// With a `beta` of zero it is not read, and need not hold numbers.
    pub(super) fn blend<T: Number>(
        &self,
        operands: &mut Operands,
        mut result: Vec<T>,
    ) -> Result<Vec<T>, Fault> {
        for value in &mut result {
            *value = T::from_f64(self.alpha * value.to_f64());
        }
        if self.beta != 0.0 {
            for (value, old) in result.iter_mut().zip(operands.read::<T>(&self.array)?) {
                *value = T::from_f64(value.to_f64() + self.beta * old.to_f64());
            }
        }
        Ok(result)
    }
}
