//! Triangular systems, and the factorisation that makes them. They work in FP64.

use rayon::prelude::*;

use super::{Fill, HELP, Matrix, Structure, roofline};
use crate::session::Setup;
use crate::work::routines::{Array, Cost, DataType, Fault, Operands, Routine, Scalar};

/// A GPU takes a matrix in panels of about this width, each of which waits for the last.
const PANEL_WIDTH: u64 = 64;

/// Overwrites `b` with the `x` for which `a · x = alpha · b`.
#[derive(PartialEq)]
pub struct Solve {
    pub alpha: Scalar,
    pub a: Matrix,
    pub b: Matrix,
}

/// Overwrites each of a batch of square matrices with its L and U.
#[derive(PartialEq)]
pub struct Factorise {
    pub a: Matrix,
    pub batch: u64,
    /// For each step, the row that was swapped in, counted from 1. Without it, none is.
    pub pivots: Option<u64>,
    /// For each matrix, the first step whose pivot was zero, or 0.
    pub info: u64,
}

/// `a` is column-major.
fn substitute(a: &[f64], is_lower: bool, x: &mut [f64]) {
    let size = x.len();
    for step in 0..size {
        let pivot = if is_lower { step } else { size - 1 - step };
        let column = &a[pivot * size..][..size];
        x[pivot] /= column[pivot];
        let known = x[pivot];
        let rest = if is_lower { pivot + 1..size } else { 0..pivot };
        for (x, a) in x[rest.clone()].iter_mut().zip(&column[rest]) {
            *x -= a * known;
        }
    }
}

impl Routine for Solve {
    const HELP: &'static str = HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let size = self.a.rows.length;
        let alpha = operands.scalar(&self.alpha)?;
        let mut x: Vec<f64> = operands.zeros(&self.b.array())?;
        if alpha != 0.0 {
            let a = self.a.read(operands)?;
            let is_lower =
                matches!(self.a.structure, Structure::Triangular { fill: Fill::Lower, .. });
            x = self.b.read(operands)?;
            x.iter_mut().for_each(|x| *x *= alpha);
            x.par_chunks_mut(size as usize).for_each(|column| substitute(&a, is_lower, column));
        }
        self.b.write(operands, &x)?;
        operands.require_apart(&[self.a.name], self.b.name);
        let cost = roofline(setup, operands, self.b.ty, size * x.len() as u64);
        Ok(cost.with_more_kernels(setup, size / PANEL_WIDTH))
    }
}

/// Gives the rows that were swapped in, and the first step whose pivot was zero.
fn factorise(a: &mut [f64], size: usize, swaps_rows: bool) -> (Vec<i64>, i64) {
    let mut pivots = Vec::new();
    let mut first_zero = 0;
    for step in 0..size {
        let magnitude = |row: usize| a[step * size + row].abs();
        let larger = |best, row| if magnitude(row) > magnitude(best) { row } else { best };
        let pivot = if swaps_rows { (step..size).fold(step, larger) } else { step };
        pivots.push(pivot as i64 + 1);
        a.chunks_mut(size).for_each(|column| column.swap(step, pivot));

        let (column, later) = a[step * size..].split_at_mut(size);
        let diagonal = column[step];
        if diagonal == 0.0 {
            if first_zero == 0 {
                first_zero = step as i64 + 1;
            }
            continue;
        }
        column[step + 1..].iter_mut().for_each(|value| *value /= diagonal);
        for other in later.chunks_mut(size) {
            let factor = other[step];
            for (value, multiplier) in other[step + 1..].iter_mut().zip(&column[step + 1..]) {
                *value -= multiplier * factor;
            }
        }
    }
    (pivots, first_zero)
}

impl Routine for Factorise {
    const HELP: &'static str = HELP;

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let size = self.a.rows.length;
        let mut all_pivots = Vec::new();
        let mut info = Vec::new();
        for index in 0..self.batch {
            let a = self.a.member(operands, index)?;
            let mut values = a.read(operands)?;
            let (pivots, first_zero) = factorise(&mut values, size as usize, self.pivots.is_some());
            a.write(operands, &values)?;
            all_pivots.extend(pivots);
            info.push(first_zero);
        }
        if let Some(address) = self.pivots {
            let array = Array::packed("PivotArray", address, DataType::I32, size * self.batch);
            operands.write(&array, &all_pivots)?;
        }
        operands.write(&Array::packed("infoArray", self.info, DataType::I32, self.batch), &info)?;
        operands.require_apart(&[], self.a.name);
        let cost = roofline(setup, operands, self.a.ty, 2 * size.pow(3) / 3 * self.batch);
        Ok(cost.with_more_kernels(setup, size / PANEL_WIDTH))
    }
}
