//! Matrix products on this machine, with the roundings of a GPU's tensor cores.

use std::ops::{Add, Mul};

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use super::Number;

/// The columns of the result that one thread takes at a time.
const PANEL_COLUMNS: usize = 256;
/// A tensor core adds this many products exactly, before it rounds their sum.
const TENSOR_DEPTH: usize = 16;
/// So few sums stay in the cache while they are rounded again and again.
const ROUNDED_SUMS: usize = 1 << 16;

/// `matrixmultiply`'s: the sizes `m`, `k` and `n`, then α, A, B, β and C, each with two strides.
type Gemm<T> = unsafe fn(
    usize,
    usize,
    usize,
    T,
    *const T,
    isize,
    isize,
    *const T,
    isize,
    isize,
    T,
    *mut T,
    isize,
    isize,
);

pub trait Real: Number + Add<Output = Self> + Mul<Output = Self> {
    const GEMM: Gemm<Self>;
}

impl Real for f32 {
    const GEMM: Gemm<Self> = matrixmultiply::sgemm;
}

impl Real for f64 {
    const GEMM: Gemm<Self> = matrixmultiply::dgemm;
}

/// A matrix among some values.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub values: &'a [T],
    pub rows: usize,
    pub columns: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

impl<'a, T: Copy> View<'a, T> {
    pub fn column_major(values: &'a [T], rows: usize, columns: usize) -> Self {
        Self { values, rows, columns, row_stride: 1, column_stride: rows }
    }

    pub fn transposed(self) -> Self {
        Self {
            values: self.values,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    pub fn at(self, row: usize, column: usize) -> T {
        self.values[row * self.row_stride + column * self.column_stride]
    }

    /// At most `count` columns, from `first` on.
    fn some_columns(self, first: usize, count: usize) -> Self {
        let values = &self.values[first * self.column_stride..];
        Self { values, columns: count.min(self.columns - first), ..self }
    }

    fn some_rows(self, first: usize, count: usize) -> Self {
        self.transposed().some_columns(first, count).transposed()
    }

    fn is_within_values(self) -> bool {
        (self.rows - 1) * self.row_stride + (self.columns - 1) * self.column_stride
            < self.values.len()
    }
}

/// Adds `a · b` to `sums`, which is column-major.
pub fn multiply<T: Real>(a: View<T>, b: View<T>, sums: &mut [T]) {
    in_panels(a, b, sums, PANEL_COLUMNS, |b, sums| accumulate(a, b, sums));
}

/// The same, with each sum kept in FP16.
pub fn multiply_in_half(a: View<f32>, b: View<f32>, sums: &mut [f32]) {
    in_panels(a, b, sums, ROUNDED_SUMS.div_ceil(a.rows.max(1)), |b, sums| {
        let mut halves = vec![f16::ZERO; sums.len()];
        for first in (0..a.columns).step_by(TENSOR_DEPTH) {
            accumulate(a.some_columns(first, TENSOR_DEPTH), b.some_rows(first, TENSOR_DEPTH), sums);
            halves.convert_from_f32_slice(sums);
            halves.convert_to_f32_slice(sums);
        }
    });
}

fn in_panels<T: Real>(
    a: View<T>,
    b: View<T>,
    sums: &mut [T],
    columns: usize,
    work: impl Fn(View<T>, &mut [T]) + Sync,
) {
    if sums.is_empty() || a.columns == 0 {
        return;
    }
    let panels = sums.par_chunks_mut(a.rows * columns).enumerate();
    panels.for_each(|(panel, sums)| work(b.some_columns(panel * columns, columns), sums));
}

fn accumulate<T: Real>(a: View<T>, b: View<T>, sums: &mut [T]) {
    assert!(a.columns == b.rows && sums.len() == a.rows * b.columns);
    assert!(a.is_within_values() && b.is_within_values());
    let one = T::from_f64(1.0);
    // SAFETY: the assertions keep all three matrices within their slices, and `sums` is packed.
    unsafe {
        T::GEMM(
            a.rows,
            a.columns,
            b.columns,
            one,
            a.values.as_ptr(),
            a.row_stride as isize,
            a.column_stride as isize,
            b.values.as_ptr(),
            b.row_stride as isize,
            b.column_stride as isize,
            one,
            sums.as_mut_ptr(),
            1,
            a.rows as isize,
        );
    }
}

/// To ten bits of fraction, with ties to even, as the libraries convert their inputs.
pub fn round_to_tf32(value: f32) -> f32 {
    const DROPPED_BITS: u32 = 13;
    if !value.is_finite() {
        return value;
    }
    let bits = value.to_bits();
    let last_kept = bits >> DROPPED_BITS & 1;
    let rounded = bits + (1 << (DROPPED_BITS - 1)) - 1 + last_kept;
    f32::from_bits(rounded >> DROPPED_BITS << DROPPED_BITS)
}
