//! Sparse matrices, and dense vectors and matrices. A descriptor points to arrays, and reads none.

use super::handles::destroy;
use crate::api::prelude::*;
use crate::state::descriptors::{Descriptor, Handle};
use crate::work::routines::sparse::SparseMatrix;
use crate::work::routines::{Array, Axis, DataType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Csr,
    Csc,
    Coo,
}

#[derive(Clone)]
pub struct Sparse {
    pub format: Format,
    pub matrix: SparseMatrix,
}

/// It is a matrix with one column.
#[derive(Clone)]
pub struct DenseVector(pub Array);

/// Its first axis runs along a row.
#[derive(Clone)]
pub struct DenseMatrix(pub Array);

impl Descriptor for Sparse {
    const CREATOR: &'static str = "cusparseCreateCsr or its like";
}

impl Descriptor for DenseVector {
    const CREATOR: &'static str = "cusparseCreateDnVec";
}

impl Descriptor for DenseMatrix {
    const CREATOR: &'static str = "cusparseCreateDnMat";
}

trait HasValues: Descriptor {
    fn values(&mut self) -> &mut Array;
}

impl HasValues for Sparse {
    fn values(&mut self) -> &mut Array {
        &mut self.matrix.values
    }
}

impl HasValues for DenseVector {
    fn values(&mut self) -> &mut Array {
        &mut self.0
    }
}

impl HasValues for DenseMatrix {
    fn values(&mut self) -> &mut Array {
        &mut self.0
    }
}

pub fn declare(table: &mut Table) {
    let csr = [cusparse("cusparseCreateCsr"), cusparse("cusparseCreateConstCsr")];
    table.add(create_sparse(Format::Csr), &csr);
    let csc = [cusparse("cusparseCreateCsc"), cusparse("cusparseCreateConstCsc")];
    table.add(create_sparse(Format::Csc), &csc);
    table.add(create_coo, &[cusparse("cusparseCreateCoo"), cusparse("cusparseCreateConstCoo")]);
    table.add(destroy::<Sparse>, &[cusparse("cusparseDestroySpMat")]);
    table.add(get_size, &[cusparse("cusparseSpMatGetSize")]);
    table.add(set_pointers(Format::Csr), &[cusparse("cusparseCsrSetPointers")]);
    table.add(set_pointers(Format::Coo), &[cusparse("cusparseCooSetPointers")]);
    table.add(get_values::<Sparse>, &[cusparse("cusparseSpMatGetValues")]);
    table.add(set_values::<Sparse>, &[cusparse("cusparseSpMatSetValues")]);

    table.add(
        create_vector,
        &[cusparse("cusparseCreateDnVec"), cusparse("cusparseCreateConstDnVec")],
    );
    table.add(destroy::<DenseVector>, &[cusparse("cusparseDestroyDnVec")]);
    table.add(get_values::<DenseVector>, &[cusparse("cusparseDnVecGetValues")]);
    table.add(set_values::<DenseVector>, &[cusparse("cusparseDnVecSetValues")]);

    table.add(
        create_matrix,
        &[cusparse("cusparseCreateDnMat"), cusparse("cusparseCreateConstDnMat")],
    );
    table.add(destroy::<DenseMatrix>, &[cusparse("cusparseDestroyDnMat")]);
    table.add(get_values::<DenseMatrix>, &[cusparse("cusparseDnMatGetValues")]);
    table.add(set_values::<DenseMatrix>, &[cusparse("cusparseDnMatSetValues")]);
}

fn size(size: i64) -> CallResult<u64> {
    u64::try_from(size).map_err(|_| Status::InvalidValue.because("a size is negative"))
}

/// From a `cusparseIndexType_t`.
fn index_type(number: u32) -> CallResult<DataType> {
    match number {
        1 => Err(CallError::unsupported("CUSPARSE_INDEX_16U")),
        2 => Ok(DataType::I32),
        3 => Ok(DataType::I64),
        _ => Err(Status::InvalidValue.because(format!("{number} is no cusparseIndexType_t"))),
    }
}

/// The rows, the columns and the nonzeros; and the addresses of the three arrays.
type Arrays = ([i64; 3], [u64; 3]);

fn create_sparse(
    format: Format,
) -> impl Fn(&mut Session, Out<Handle<Sparse>>, Arrays, [u32; 4]) -> CallResult {
    move |session, out, (sizes, [lines, places, values]), [line_type, place_type, base, ty]| {
        let [rows, columns, nonzeros] = [size(sizes[0])?, size(sizes[1])?, size(sizes[2])?];
        let fits = nonzeros <= rows.saturating_mul(columns);
        Status::InvalidValue.unless(fits, "there are more nonzeros than elements")?;
        let why = "the offsets and the indices have different types";
        Status::NotSupported.unless(line_type == place_type, why)?;
        let (sizes, line_count, [line_name, place_name]) = match format {
            Format::Csr => ([rows, columns], rows + 1, ["csrRowOffsets", "csrColInd"]),
            Format::Csc => ([columns, rows], columns + 1, ["cscColOffsets", "cscRowInd"]),
            Format::Coo => ([rows, columns], nonzeros, ["cooRowInd", "cooColInd"]),
        };
        let matrix = SparseMatrix {
            sizes,
            lines: Array::packed(line_name, lines, index_type(line_type)?, line_count),
            is_compressed: format != Format::Coo,
            places: Array::packed(place_name, places, index_type(place_type)?, nonzeros),
            values: Array::packed("the values", values, DataType::of_cuda(ty)?, nonzeros),
            base: choose("cusparseIndexBase_t", base, &[0, 1])?,
        };
        session.memory.write(out, session.descriptors.create(Sparse { format, matrix }))
    }
}

fn create_coo(
    session: &mut Session,
    out: Out<Handle<Sparse>>,
    arrays: Arrays,
    [index_type, base, ty]: [u32; 3],
) -> CallResult {
    create_sparse(Format::Coo)(session, out, arrays, [index_type, index_type, base, ty])
}

fn get_size(session: &mut Session, handle: Handle<Sparse>, outs: [Out<u64>; 3]) -> CallResult {
    let Sparse { format, matrix } = session.descriptors.get(handle)?;
    let mut sizes = [matrix.sizes[0], matrix.sizes[1], matrix.values.count()];
    if *format == Format::Csc {
        sizes.swap(0, 1);
    }
    outs.into_iter().zip(sizes).try_for_each(|(out, size)| session.memory.write(out, size))
}

fn set_pointers(format: Format) -> impl Fn(&mut Session, Handle<Sparse>, [u64; 3]) -> CallResult {
    move |session, handle, [lines, places, values]| {
        let sparse = session.descriptors.get(handle)?;
        Status::InvalidValue.unless(sparse.format == format, "the matrix has another format")?;
        sparse.matrix.lines.address = lines;
        sparse.matrix.places.address = places;
        sparse.matrix.values.address = values;
        Ok(())
    }
}

fn get_values<T: HasValues>(session: &mut Session, handle: Handle<T>, out: Out<u64>) -> CallResult {
    session.memory.write(out, session.descriptors.get(handle)?.values().address)
}

fn set_values<T: HasValues>(session: &mut Session, handle: Handle<T>, address: u64) -> CallResult {
    session.descriptors.get(handle)?.values().address = address;
    Ok(())
}

fn dense(address: u64, ty: u32, axes: [Axis; 2]) -> CallResult<Array> {
    Ok(Array::new("the values", address, DataType::of_cuda(ty)?, &axes))
}

fn create_vector(
    session: &mut Session,
    out: Out<Handle<DenseVector>>,
    length: i64,
    address: u64,
    ty: u32,
) -> CallResult {
    let axes = [1, size(length)?].map(|length| Axis { length, stride: 1 });
    let vector = DenseVector(dense(address, ty, axes)?);
    session.memory.write(out, session.descriptors.create(vector))
}

fn create_matrix(
    session: &mut Session,
    out: Out<Handle<DenseMatrix>>,
    [rows, columns, leading]: [i64; 3],
    address: u64,
    [ty, order]: [u32; 2],
) -> CallResult {
    let (adjacent, [column_stride, row_stride]) = match order {
        1 => (rows, [leading, 1]),
        2 => (columns, [1, leading]),
        _ => return Err(Status::InvalidValue.because(format!("{order} is no cusparseOrder_t"))),
    };
    let why = format!("ld is {leading}, but in that order {adjacent} elements lie side by side");
    Status::InvalidValue.unless(leading >= adjacent, &why)?;
    let along_row = Axis { length: size(columns)?, stride: column_stride };
    let along_column = Axis { length: size(rows)?, stride: row_stride };
    let matrix = DenseMatrix(dense(address, ty, [along_row, along_column])?);
    session.memory.write(out, session.descriptors.create(matrix))
}
