//! What cuBLASLt does to a product before it stores it.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::Matrix;
use crate::work::routines::multiply::{Real, View};
use crate::work::routines::{Fault, Operands};

/// In the order in which they are applied.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Epilogue {
    /// A column, which is added to each of the result's.
    pub bias: Option<Matrix>,
    pub activation: Option<Activation>,
    /// What is summed, and the column that it is written to.
    pub bias_gradient: Option<(BiasGradient, Matrix)>,
}

/// Each has what the forward pass keeps for the backward one. For ReLU that is a matrix of bytes,
/// with a bit for each row; for GELU it is the input.
#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    Relu(Option<Matrix>),
    Gelu(Option<Matrix>),
    ReluGradient(Matrix),
    GeluGradient(Matrix),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BiasGradient {
    RowsOfResult,
    RowsOfA,
    ColumnsOfB,
}

/// The constants of GELU's approximation with `tanh`. The first is √(2/π).
const GELU_SCALE: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const GELU_CUBIC: f64 = 0.044_715;

fn gelu_tanh(x: f64) -> f64 {
    (GELU_SCALE * (x + GELU_CUBIC * x * x * x)).tanh()
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + gelu_tanh(x))
}

fn gelu_slope(x: f64) -> f64 {
    let tanh = gelu_tanh(x);
    let inner_slope = GELU_SCALE * (1.0 + 3.0 * GELU_CUBIC * x * x);
    0.5 * (1.0 + tanh) + 0.5 * x * (1.0 - tanh * tanh) * inner_slope
}

fn row_sums<T: Real>(matrix: View<T>) -> Vec<f64> {
    let sum = |row| (0..matrix.columns).map(|column| matrix.at(row, column).to_f64()).sum();
    (0..matrix.rows).map(sum).collect()
}

impl Epilogue {
    pub(super) fn sums_a_factor(&self) -> bool {
        matches!(self.bias_gradient, Some((BiasGradient::RowsOfA | BiasGradient::ColumnsOfB, _)))
    }

    /// For the member of the batch with this index.
    pub(super) fn sum_factor<T: Real>(
        &self,
        operands: &mut Operands,
        index: u64,
        a: View<T>,
        b: View<T>,
    ) -> Result<(), Fault> {
        let (sums, target) = match self.bias_gradient {
            Some((BiasGradient::RowsOfA, target)) => (row_sums(a), target),
            Some((BiasGradient::ColumnsOfB, target)) => (row_sums(b.transposed()), target),
            _ => return Ok(()),
        };
        target.member(operands, index)?.write(operands, &sums)
    }

    /// `values` are those of the member with this index, in columns of `rows`.
    pub(super) fn apply<T: Real>(
        &self,
        operands: &mut Operands,
        index: u64,
        values: &mut [T],
        rows: usize,
    ) -> Result<(), Fault> {
        if let Some(bias) = self.bias {
            let bias: Vec<T> = bias.member(operands, index)?.read(operands)?;
            for (value, &bias) in values.iter_mut().zip(bias.iter().cycle()) {
                *value = *value + bias;
            }
        }
        if let Some(activation) = self.activation {
            activation.apply(operands, index, values, rows)?;
        }
        if let Some((BiasGradient::RowsOfResult, target)) = self.bias_gradient {
            let sums = row_sums(View::column_major(values, rows, values.len() / rows));
            target.member(operands, index)?.write(operands, &sums)?;
        }
        Ok(())
    }
}

impl Activation {
    fn apply<T: Real>(
        self,
        operands: &mut Operands,
        index: u64,
        values: &mut [T],
        rows: usize,
    ) -> Result<(), Fault> {
        match self {
            Self::Relu(mask) => {
                if let Some(mask) = mask {
                    let bit = |value: &T| i64::from(value.to_f64() > 0.0);
                    let byte = |eight: &[T]| eight.iter().rfold(0, |byte, it| byte << 1 | bit(it));
                    let columns = values.chunks(rows);
                    let bytes: Vec<i64> = columns.flat_map(|it| it.chunks(8).map(byte)).collect();
                    mask.member(operands, index)?.write(operands, &bytes)?;
                }
                values.iter_mut().for_each(|it| *it = T::from_f64(it.to_f64().max(0.0)));
            }
            Self::Gelu(kept) => {
                if let Some(kept) = kept {
                    kept.member(operands, index)?.write(operands, values)?;
                }
                values.iter_mut().for_each(|it| *it = T::from_f64(gelu(it.to_f64())));
            }
            Self::ReluGradient(mask) => {
                let bytes: Vec<i64> = mask.member(operands, index)?.read(operands)?;
                for (column, bytes) in values.chunks_mut(rows).zip(bytes.chunks(rows.div_ceil(8))) {
                    for (row, value) in column.iter_mut().enumerate() {
                        if bytes[row / 8] >> (row % 8) & 1 == 0 {
                            *value = T::default();
                        }
                    }
                }
            }
            Self::GeluGradient(kept) => {
                let inputs: Vec<T> = kept.member(operands, index)?.read(operands)?;
                for (value, input) in values.iter_mut().zip(inputs) {
                    *value = *value * T::from_f64(gelu_slope(input.to_f64()));
                }
            }
        }
        Ok(())
    }
}
