//! The sizes of a row-major matrix whose rows are worked on one by one.

use std::fmt;

use rayon::prelude::*;
use warpcamp_exercise::{Arg, Dimension, Expected};

/// `[rows, cols]`. Most have enough rows for every kind that a problem mixes into its input.
const SMALL_SIZES: [[usize; 2]; 13] = [
    [1, 1],
    [7, 2],
    [5, 31],
    [8, 32],
    [33, 65],
    [131, 12],
    [6, 257],
    // The widths of real models, for which a kernel may have paths of its own, and just past them.
    [5, 768],
    [9, 1024],
    [6, 1030],
    [5, 4096],
    [5, 4100],
    [259, 3],
];

#[derive(Clone, Copy)]
pub struct Size {
    pub rows: usize,
    pub cols: usize,
}

impl Size {
    /// Awkward sizes, up to rows of `widest` columns.
    pub fn small(widest: usize, seed: u64) -> impl Iterator<Item = Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        let unforeseen = [random.usize(5..20), random.usize(2..3000)];
        let sizes = SMALL_SIZES.into_iter().chain([[5, widest], unforeseen]);
        sizes.map(|[rows, cols]| Self { rows, cols })
    }

    pub fn dimensions(widest: usize) -> Vec<Dimension> {
        vec![Dimension::new("rows"), Dimension::new("cols").within(1..=widest)]
    }

    /// From the values of [`Self::dimensions`].
    pub fn of(values: &[usize]) -> Self {
        Self { rows: values[0], cols: values[1] }
    }

    pub fn values(self) -> Vec<usize> {
        vec![self.rows, self.cols]
    }

    pub fn elements(self) -> usize {
        self.rows * self.cols
    }

    pub fn args(self) -> impl Iterator<Item = Arg> {
        [self.rows, self.cols].map(|size| Arg::Int(size as i32)).into_iter()
    }

    pub fn row(self, matrix: &[f32], row: usize) -> &[f32] {
        &matrix[row * self.cols..][..self.cols]
    }

    /// The elements at `indices`, which ascend. `of_row` works out what a row's elements share,
    /// and gives a function of the column.
    pub fn by_rows<OfColumn: Fn(usize) -> Expected>(
        self,
        indices: &[usize],
        of_row: impl Fn(usize) -> OfColumn + Sync,
    ) -> Vec<Expected> {
        let mut expected = vec![Expected::default(); indices.len()];
        let mut rows = Vec::new();
        let mut rest = (indices, &mut expected[..]);
        while let Some(first) = rest.0.first() {
            let row = first / self.cols;
            let count = rest.0.partition_point(|&index| index < (row + 1) * self.cols);
            let indices = rest.0.split_at(count);
            let slots = rest.1.split_at_mut(count);
            rows.push((row, indices.0, slots.0));
            rest = (indices.1, slots.1);
        }
        rows.into_par_iter().for_each(|(row, indices, slots)| {
            let of_column = of_row(row);
            for (slot, index) in slots.iter_mut().zip(indices) {
                *slot = of_column(index - row * self.cols);
            }
        });
        expected
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "rows = {}, cols = {}", self.rows, self.cols)
    }
}
