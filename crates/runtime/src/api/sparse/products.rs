//! SpMV and SpMM. Each has three calls with the same parameters, but for the last.

use super::descriptors::{DenseMatrix, DenseVector, Format, Sparse};
use super::handles::{Context, SparseHandle};
use crate::api::prelude::*;
use crate::state::descriptors::Handle;
use crate::work::routines::DataType::{self, Bf16, F16, F32, F64, I8, I32};
use crate::work::routines::sparse::SparseProduct;
use crate::work::routines::{self, Array};

/// The workspace has an index for each block's share of the nonzeros, which is so many.
const NONZEROS_FOR_EACH_BLOCK: u64 = 256;

pub fn declare(table: &mut Table) {
    add(table, spmv, ["cusparseSpMV_bufferSize", "cusparseSpMV_preprocess", "cusparseSpMV"]);
    add(table, spmm, ["cusparseSpMM_bufferSize", "cusparseSpMM_preprocess", "cusparseSpMM"]);
}

/// `alpha` and the two factors; `beta` and the result; the compute type and the algorithm.
type Terms<Dense> =
    ((DevicePtr, Handle<Sparse>, Handle<Dense>), (DevicePtr, Handle<Dense>), [u32; 2]);

/// What the parameters ask for, once they are checked.
struct Request {
    context: Context,
    /// `alpha` and `beta`.
    factors: [DevicePtr; 2],
    compute: DataType,
    a: Sparse,
    is_transposed: bool,
    b: Array,
    c: Array,
}

fn add<P: Argument + 'static>(
    table: &mut Table,
    request: fn(&mut Session, SparseHandle, P) -> CallResult<Request>,
    [buffer_size, preprocess, product]: [&'static str; 3],
) {
    let get_size = move |session: &mut Session, handle, parameters, out: Out<u64>| {
        let bytes = request(session, handle, parameters)?.workspace_bytes();
        session.memory.write(out, bytes)
    };
    let check = move |session: &mut Session, handle, parameters, workspace| {
        request(session, handle, parameters)?.require_workspace(workspace)
    };
    let submit = move |session: &mut Session, handle, parameters, workspace| {
        request(session, handle, parameters)?.submit(session, workspace)
    };
    table.add(get_size, &[cusparse(buffer_size)]);
    table.add(check, &[cusparse(preprocess)]);
    table.add(submit, &[cusparse(product)]);
}

fn is_transposed(operation: u32) -> CallResult<bool> {
    choose("cusparseOperation_t", operation, &[false, true, true])
}

/// 0 is the default. Of the numbers below `end`, some are for COO and some for CSR or CSC.
fn check_algorithm(
    algorithm: u32,
    format: Format,
    [coo, compressed]: [&[u32]; 2],
    end: u32,
) -> CallResult {
    Status::InvalidValue.unless(algorithm < end, "there is no such algorithm")?;
    let own = if format == Format::Coo { coo } else { compressed };
    let why = "the algorithm is for another format";
    Status::NotSupported.unless(algorithm == 0 || own.contains(&algorithm), why)
}

fn spmv(
    session: &mut Session,
    handle: SparseHandle,
    (operation, ((alpha, a, x), (beta, y), [compute, algorithm])): (u32, Terms<DenseVector>),
) -> CallResult<Request> {
    let descriptors = &mut session.descriptors;
    let request = Request {
        context: *descriptors.get(handle)?,
        factors: [alpha, beta],
        compute: DataType::of_cuda(compute)?,
        a: descriptors.get(a)?.clone(),
        is_transposed: is_transposed(operation)?,
        b: Array { name: "vecX", ..descriptors.get(x)?.0.clone() },
        c: Array { name: "vecY", ..descriptors.get(y)?.0.clone() },
    };
    check_algorithm(algorithm, request.a.format, [&[1, 4], &[2, 3]], 7)?;
    request.check(&[[F32, F64, F64, F64]])
}

fn spmm(
    session: &mut Session,
    handle: SparseHandle,
    (operations, ((alpha, a, b), (beta, c), [compute, algorithm])): ([u32; 2], Terms<DenseMatrix>),
) -> CallResult<Request> {
    let descriptors = &mut session.descriptors;
    let mut request = Request {
        context: *descriptors.get(handle)?,
        factors: [alpha, beta],
        compute: DataType::of_cuda(compute)?,
        a: descriptors.get(a)?.clone(),
        is_transposed: is_transposed(operations[0])?,
        b: Array { name: "matB", ..descriptors.get(b)?.0.clone() },
        c: Array { name: "matC", ..descriptors.get(c)?.0.clone() },
    };
    if is_transposed(operations[1])? {
        request.b.axes.reverse();
    }
    check_algorithm(algorithm, request.a.format, [&[1, 2, 3, 5], &[4, 6, 12]], 15)?;
    request.check(&[])
}

impl Request {
    fn scatters(&self) -> bool {
        self.is_transposed != (self.a.format == Format::Csc)
    }

    /// `more_types` are those of A, B, C and the sums that only this product takes.
    fn check(self, more_types: &[[DataType; 4]]) -> CallResult<Self> {
        let [lines, places] = self.a.matrix.sizes;
        let [m, k] = if self.scatters() { [places, lines] } else { [lines, places] };
        let shape = |dense: &Array| [dense.axes[1].length, dense.axes[0].length];
        let [b_rows, n] = shape(&self.b);
        let [c_rows, c_columns] = shape(&self.c);
        if [b_rows, c_rows, c_columns] != [k, m, n] {
            return Err(Status::InvalidValue.because(format!(
                "op(A) is {m} × {k}, {} is {b_rows} × {n} and {} is {c_rows} × {c_columns}, which \
                 do not fit",
                self.b.name, self.c.name
            )));
        }
        let types = [self.a.matrix.values.ty, self.b.ty, self.c.ty, self.compute];
        let is_known = matches!(
            types,
            [F32, F32, F32, F32]
                | [F64, F64, F64, F64]
                | [I8, I8, I32, I32]
                | [I8, I8, F32, F32]
                | [F16, F16, F16 | F32, F32]
                | [Bf16, Bf16, Bf16 | F32, F32]
        );
        let [a, b, c, sums] = types;
        let why = format!("it has no product of {a:?} and {b:?} into {c:?} with sums in {sums:?}");
        Status::NotSupported.unless(is_known || more_types.contains(&types), &why)?;
        Ok(self)
    }

    fn workspace_bytes(&self) -> u64 {
        let matrix = &self.a.matrix;
        let blocks = matrix.values.count().div_ceil(NONZEROS_FOR_EACH_BLOCK);
        if matrix.is_compressed { blocks * matrix.lines.ty.bytes() } else { 0 }
    }

    fn require_workspace(&self, address: u64) -> CallResult {
        let why = "externalBuffer is a null pointer, and the call for its size does not give 0";
        Status::InvalidValue.unless(address != 0 || self.workspace_bytes() == 0, why)
    }

    fn submit(self, session: &mut Session, workspace: u64) -> CallResult {
        self.require_workspace(workspace)?;
        if self.c.count() == 0 {
            return Ok(());
        }
        let Context { stream, pointer_mode } = self.context;
        let product = SparseProduct {
            alpha: pointer_mode.scalar(session, "alpha", self.compute, self.factors[0])?,
            beta: pointer_mode.scalar(session, "beta", self.compute, self.factors[1])?,
            scatters: self.scatters(),
            workspace,
            workspace_bytes: self.workspace_bytes(),
            a: self.a.matrix,
            b: self.b,
            c: self.c,
        };
        routines::submit(session, stream, product).map(drop)
    }
}
