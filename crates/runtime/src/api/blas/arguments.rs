//! BLAS's ways to describe a matrix or a vector.

use crate::api::prelude::*;
use crate::work::routines::blas::{Fill, Matrix, Structure};
use crate::work::routines::{Array, Axis, DataType};

pub fn dimension(size: i32) -> CallResult<u64> {
    u64::try_from(size).map_err(|_| Status::InvalidValue.because("a size is negative"))
}

/// For real numbers, the conjugate transpose is the transpose.
pub fn is_transposed(operation: u32) -> CallResult<bool> {
    choose("cublasOperation_t", operation, &[false, true, true])
}

pub fn is_right_side(side: u32) -> CallResult<bool> {
    choose("cublasSideMode_t", side, &[false, true])
}

fn fill(mode: u32) -> CallResult<Fill> {
    choose("cublasFillMode_t", mode, &[Fill::Lower, Fill::Upper])
}

pub fn symmetric(mode: u32) -> CallResult<Structure> {
    fill(mode).map(Structure::Symmetric)
}

pub fn triangular(mode: u32, diagonal: u32) -> CallResult<Structure> {
    let has_unit_diagonal = choose("cublasDiagType_t", diagonal, &[false, true])?;
    Ok(Structure::Triangular { fill: fill(mode)?, has_unit_diagonal })
}

/// A column-major matrix, as it is stored.
pub fn column_major(
    name: &'static str,
    address: u64,
    ty: DataType,
    [rows, columns]: [u64; 2],
    leading: i64,
) -> CallResult<Matrix> {
    if leading < 1 || (leading as u64) < rows {
        return Err(Status::InvalidValue.because(format!(
            "ld{} is {leading}, but a column of that matrix has {rows} elements as it is stored; \
             cuBLAS is column-major",
            name.to_lowercase()
        )));
    }
    let rows = Axis { length: rows, stride: 1 };
    Ok(Matrix::new(name, address, ty, rows, Axis { length: columns, stride: leading }))
}

/// An array, and its leading dimension or its increment.
#[derive(Clone, Copy)]
pub struct Strided {
    pub address: u64,
    pub stride: i32,
}

impl Argument for Strided {
    const WORDS: usize = 2;

    fn decode(words: &mut Words) -> Self {
        let address = words.take();
        Self { address, stride: i32::decode(words) }
    }
}

impl Strided {
    pub fn matrix(
        self,
        name: &'static str,
        ty: DataType,
        [rows, columns]: [i32; 2],
    ) -> CallResult<Matrix> {
        let sizes = [dimension(rows)?, dimension(columns)?];
        column_major(name, self.address, ty, sizes, self.stride.into())
    }

    /// The matrix that has these rows and columns once the `cublasOperation_t` is applied.
    pub fn operand(
        self,
        name: &'static str,
        ty: DataType,
        operation: u32,
        [rows, columns]: [i32; 2],
    ) -> CallResult<Matrix> {
        if is_transposed(operation)? {
            return Ok(self.matrix(name, ty, [columns, rows])?.transposed());
        }
        self.matrix(name, ty, [rows, columns])
    }

    /// With a negative increment, it is walked from its far end. A negative count is none.
    pub fn vector(self, name: &'static str, ty: DataType, count: i32) -> Array {
        let axis = Axis { length: count.max(0) as u64, stride: self.stride.into() };
        let first = axis.length.saturating_sub(1) * axis.stride.min(0).unsigned_abs();
        Array::new(name, self.address.wrapping_add(first.wrapping_mul(ty.bytes())), ty, &[axis])
    }

    /// The same as a matrix, for the routines that check its size and its increment.
    pub fn column(self, name: &'static str, ty: DataType, count: i32) -> CallResult<Matrix> {
        dimension(count)?;
        Status::InvalidValue.unless(self.stride != 0, "an increment is 0")?;
        let Array { address, axes, .. } = self.vector(name, ty, count);
        Ok(Matrix::new(name, address, ty, axes[0], Axis { length: 1, stride: 0 }))
    }
}
