//! A matrix as BLAS describes it.

use std::ops::Range;

use crate::work::routines::multiply::View;
use crate::work::routines::{Array, Axis, DataType, Fault, Number, Operands};

/// With any transposition applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub name: &'static str,
    pub address: u64,
    pub ty: DataType,
    pub rows: Axis,
    pub columns: Axis,
    pub structure: Structure,
    pub batch: Batch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Lower,
    Upper,
}

/// Which of its elements are stored. The others are neither read nor written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    General,
    Symmetric(Fill),
    Triangular { fill: Fill, has_unit_diagonal: bool },
}

/// Where the members of a batch lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batch {
    /// So many elements apart.
    Strided(i64),
    /// The address is that of an array of their addresses, on the GPU.
    Pointers,
}

/// A matrix's values, in the order in which they were stored.
pub struct Loaded<T> {
    pub values: Vec<T>,
    rows: usize,
    columns: usize,
    is_row_major: bool,
}

impl<T: Copy> Loaded<T> {
    pub fn view(&self) -> View<'_, T> {
        if self.is_row_major {
            return View::column_major(&self.values, self.columns, self.rows).transposed();
        }
        View::column_major(&self.values, self.rows, self.columns)
    }
}

impl Fill {
    fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }
}

impl Matrix {
    pub fn new(name: &'static str, address: u64, ty: DataType, rows: Axis, columns: Axis) -> Self {
        let structure = Structure::General;
        Self { name, address, ty, rows, columns, structure, batch: Batch::Strided(0) }
    }

    pub fn transposed(self) -> Self {
        let structure = match self.structure {
            Structure::General => Structure::General,
            Structure::Symmetric(fill) => Structure::Symmetric(fill.transposed()),
            Structure::Triangular { fill, has_unit_diagonal } => {
                Structure::Triangular { fill: fill.transposed(), has_unit_diagonal }
            }
        };
        Self { rows: self.columns, columns: self.rows, structure, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.length == 0 || self.columns.length == 0
    }

    /// Column by column.
    pub fn array(&self) -> Array {
        Array::new(self.name, self.address, self.ty, &[self.rows, self.columns])
    }

    /// The member of its batch with this index.
    pub fn member(&self, operands: &mut Operands, index: u64) -> Result<Self, Fault> {
        let address = match self.batch {
            Batch::Strided(stride) => self.offset(stride.wrapping_mul(index as i64)),
            Batch::Pointers => {
                let place = self.address.wrapping_add(8 * index);
                let pointer = Array::packed("an array of pointers", place, DataType::I64, 1);
                operands.read::<i64>(&pointer)?[0] as u64
            }
        };
        Ok(Self { address, ..*self })
    }

    /// The largest power of two that divides the start and the length of each stored line, in bytes.
    pub fn alignment(&self) -> u64 {
        let Self { rows, columns, .. } = self.as_stored();
        let leading = if columns.length > 1 { columns.stride as u64 } else { 0 };
        let bytes = (rows.length | leading).wrapping_mul(self.ty.bytes());
        1 << (self.address | bytes).trailing_zeros().min(8)
    }

    /// Column by column, with what its structure implies filled in.
    pub fn read<T: Number>(&self, operands: &mut Operands) -> Result<Vec<T>, Fault> {
        if self.structure == Structure::General {
            return operands.read(&self.array());
        }
        let size = self.rows.length as usize;
        let mut values = operands.zeros(&self.array())?;
        for column in 0..size {
            let (rows, array) = self.stored_part(column);
            for (row, value) in rows.zip(operands.read(&array)?) {
                values[column * size + row] = value;
                if let Structure::Symmetric(_) = self.structure {
                    values[row * size + column] = value;
                }
            }
            if let Structure::Triangular { has_unit_diagonal: true, .. } = self.structure {
                values[column * size + column] = T::from_f64(1.0);
            }
        }
        Ok(values)
    }

    /// As [`Self::read`], without the cost of transposing it.
    pub fn load<T: Number>(&self, operands: &mut Operands) -> Result<Loaded<T>, Fault> {
        Ok(Loaded {
            values: self.as_stored().read(operands)?,
            rows: self.rows.length as usize,
            columns: self.columns.length as usize,
            is_row_major: self.is_row_major(),
        })
    }

    /// `values` are all of its elements, column by column.
    pub fn write<T: Number>(&self, operands: &mut Operands, values: &[T]) -> Result<(), Fault> {
        if self.structure == Structure::General {
            return operands.write(&self.array(), values);
        }
        for (column, values) in values.chunks(self.rows.length as usize).enumerate() {
            let (rows, array) = self.stored_part(column);
            operands.write(&array, &values[rows])?;
        }
        Ok(())
    }

    fn is_row_major(&self) -> bool {
        self.columns.stride == 1 && self.rows.stride != 1
    }

    fn as_stored(&self) -> Self {
        if self.is_row_major() { self.transposed() } else { *self }
    }

    fn offset(&self, elements: i64) -> u64 {
        self.address.wrapping_add_signed(elements.wrapping_mul(self.ty.bytes() as i64))
    }

    /// The rows of a column that are stored, and where.
    fn stored_part(&self, column: usize) -> (Range<usize>, Array) {
        let size = self.rows.length as usize;
        let triangle = |fill, skipped: usize| match fill {
            Fill::Lower => column + skipped..size,
            Fill::Upper => 0..column + 1 - skipped,
        };
        let rows = match self.structure {
            Structure::General => 0..size,
            Structure::Symmetric(fill) => triangle(fill, 0),
            Structure::Triangular { fill, has_unit_diagonal } => {
                triangle(fill, has_unit_diagonal.into())
            }
        };
        let first = rows.start as i64 * self.rows.stride + column as i64 * self.columns.stride;
        let axis = Axis { length: rows.len() as u64, stride: self.rows.stride };
        (rows, Array::new(self.name, self.offset(first), self.ty, &[axis]))
    }
}
