//! The product of a sparse matrix and a dense one, in FP64.
//!
//! The crates for sparse matrices insist on sorted columns, and cuSPARSE does not.

use super::operands::Misuse;
use super::{Array, Cost, DataType, Fault, Operands, Routine, Scalar};
use crate::figures::Nanos;
use crate::session::Setup;
use crate::work::operators::{OperatorWork, Pipe};

/// Its lines are its rows, or its columns if it is stored by columns.
#[derive(Clone, PartialEq)]
pub struct SparseMatrix {
    /// How many lines it has, and how long each is.
    pub sizes: [u64; 2],
    /// Each nonzero's line or, if it is compressed, where each line starts.
    pub lines: Array,
    pub is_compressed: bool,
    /// Each nonzero's place in its line.
    pub places: Array,
    pub values: Array,
    /// The first index: 0 or 1.
    pub base: i64,
}

/// `c = alpha · a · b + beta · c`. The first axis of a dense matrix runs along a row.
#[derive(PartialEq)]
pub struct SparseProduct {
    pub alpha: Scalar,
    pub a: SparseMatrix,
    /// The lines of `a` are the columns of the factor, and not its rows.
    pub scatters: bool,
    pub b: Array,
    pub beta: Scalar,
    pub c: Array,
    pub workspace: u64,
    pub workspace_bytes: u64,
}

impl SparseMatrix {
    /// Each nonzero's line.
    fn read_lines(&self, operands: &mut Operands) -> Result<Vec<usize>, Fault> {
        if !self.is_compressed {
            let lines = self.read_indices(operands, &self.lines, self.sizes[0])?;
            if !lines.is_sorted() {
                operands.note_unsorted(self.lines.name);
            }
            return Ok(lines);
        }
        let offsets: Vec<i64> = operands.read(&self.lines)?;
        let end = self.base + self.values.count() as i64;
        let mut lines = Vec::new();
        for (position, &value) in offsets.iter().enumerate() {
            let reached = self.base + lines.len() as i64;
            let allowed = match position {
                0 => self.base..=self.base,
                _ if position + 1 == offsets.len() => end..=end,
                _ => reached..=end,
            };
            if !allowed.contains(&value) {
                return Err(
                    Misuse::Index { array: self.lines.name, position, value, allowed }.into()
                );
            }
            lines.resize((value - self.base) as usize, position.saturating_sub(1));
        }
        Ok(lines)
    }

    /// Counted from 0.
    fn read_indices(
        &self,
        operands: &mut Operands,
        array: &Array,
        count: u64,
    ) -> Result<Vec<usize>, Fault> {
        let indices: Vec<i64> = operands.read(array)?;
        let allowed = self.base..=self.base + (count as i64 - 1);
        if let Some(position) = indices.iter().position(|index| !allowed.contains(index)) {
            let value = indices[position];
            return Err(Misuse::Index { array: array.name, position, value, allowed }.into());
        }
        Ok(indices.into_iter().map(|index| (index - self.base) as usize).collect())
    }
}

impl Routine for SparseProduct {
    const HELP: &'static str =
        "check what the descriptors say: the sizes, the types of the indices, and their base";

    fn run(&self, operands: &mut Operands, setup: &Setup) -> Result<Cost, Fault> {
        let alpha = operands.scalar(&self.alpha)?;
        let beta = operands.scalar(&self.beta)?;
        operands.workspace("externalBuffer", self.workspace, self.workspace_bytes)?;
        let values: Vec<f64> = operands.read(&self.a.values)?;
        let places = self.a.read_indices(operands, &self.a.places, self.a.sizes[1])?;
        let lines = self.a.read_lines(operands)?;
        let b: Vec<f64> = operands.read(&self.b)?;
        let mut c: Vec<f64> = operands.zeros(&self.c)?;
        if beta != 0.0 {
            c = operands.read(&self.c)?;
            c.iter_mut().for_each(|old| *old *= beta);
        }

        let width = self.c.axes[0].length as usize;
        let [rows, columns] = if self.scatters { [places, lines] } else { [lines, places] };
        for ((row, column), value) in rows.into_iter().zip(columns).zip(&values) {
            for (sum, factor) in c[row * width..][..width].iter_mut().zip(&b[column * width..]) {
                *sum += alpha * value * factor;
            }
        }
        operands.write(&self.c, &c)?;
        operands.require_apart(&[self.b.name, self.a.values.name], self.c.name);

        let figures = &setup.figures;
        let mut slowdown = figures.sparse_slowdown;
        if self.scatters {
            slowdown *= figures.sparse_transposed_slowdown;
        }
        if width > 1 && self.b.axes[0].stride != 1 {
            slowdown *= figures.sparse_column_major_slowdown;
        }
        let pipe = if self.c.ty == DataType::F64 { Pipe::Fp64 } else { Pipe::Fp32 };
        let operations = 2 * (values.len() * width) as u64;
        let floor =
            Cost::roofline(&setup.gpu, OperatorWork { bytes: operands.bytes(), operations, pipe });
        // A first kernel shares the nonzeros out among the blocks.
        let cost = Cost { nanos: (floor.nanos as f64 * slowdown).round() as Nanos, ..floor };
        Ok(cost.with_more_kernels(setup, 1))
    }
}
