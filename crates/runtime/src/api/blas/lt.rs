//! cuBLASLt's matmul.

use bytemuck::{Pod, Zeroable};

use super::arguments::{column_major, is_transposed};
use super::gemm::require_whole_words;
use super::handles::{BlasHandle, Context, check_workspace};
use super::lt_descriptors::{Attribute, Attributes, LtHandle, Matmul, MatrixLayout, Preference};
use super::precision::Compute;
use crate::api::prelude::*;
use crate::api::scalars::PointerMode;
use crate::work::routines::blas::{
    Activation, Batch, BiasGradient, Epilogue, Gemm, Matrix, Precision,
};
use crate::work::routines::{self, Axis, DataType, Scalar};

// The bits of a `cublasLtEpilogue_t`.
const NO_EPILOGUE: u32 = 1;
const RELU: u32 = 2;
const BIAS: u32 = 4;
const DRELU: u32 = 8;
const BGRAD: u32 = 16;
const GELU: u32 = 32;
const DGELU: u32 = 64;
const AUX: u32 = 128;
const BGRADA: u32 = 256;
const BGRADB: u32 = 512;

pub fn declare(table: &mut Table) {
    table.add(matmul, &[cublas("cublasLtMatmul")]);
    table.add(get_heuristic, &[cublas("cublasLtMatmulAlgoGetHeuristic")]);
}

/// A matrix's address and its layout.
type Operand = (u64, LtHandle<MatrixLayout>);

/// `cublasLtMatmulHeuristicResult_t`
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct HeuristicResult {
    algorithm: [u64; 8],
    workspace_bytes: u64,
    state: u32,
    waves: f32,
    reserved: [i32; 4],
}

/// There is one algorithm here. This tells it from one that the heuristic has not filled in.
const ALGORITHM: [u64; 8] = [1; 8];

/// A matrix as it is stored, and how many its batch has.
fn matrix(
    session: &mut Session,
    name: &'static str,
    (address, layout): Operand,
) -> CallResult<(Matrix, u64)> {
    let layout = session.descriptors.get(layout)?;
    let ty = DataType::of_cuda(layout.number(MatrixLayout::TYPE))?;
    let size = |attribute| {
        let size = i32::try_from(layout.get(attribute)).ok().and_then(|it| u64::try_from(it).ok());
        size.ok_or_else(|| {
            Status::InvalidValue.because(format!("a size of {name} is out of range"))
        })
    };
    let rows = size(MatrixLayout::ROWS)?;
    let columns = size(MatrixLayout::COLUMNS)?;
    let leading = layout.get(MatrixLayout::LD);
    let matrix = match layout.number(MatrixLayout::ORDER) {
        0 => column_major(name, address, ty, [rows, columns], leading)?,
        1 => column_major(name, address, ty, [columns, rows], leading)?.transposed(),
        2..=4 => return Err(CallError::unsupported("a tiled cublasLtOrder_t")),
        _ => return Err(Status::InvalidValue.because("an order is no cublasLtOrder_t")),
    };
    let batch = match layout.number(MatrixLayout::BATCH_MODE) {
        0 => Batch::Strided(layout.get(MatrixLayout::BATCH_STRIDE)),
        1 => Batch::Pointers,
        _ => return Err(CallError::unsupported("a grouped batch in cuBLASLt")),
    };
    Ok((Matrix { batch, ..matrix }, size(MatrixLayout::BATCH_COUNT)?))
}

/// Checks all that the descriptors say. The factors are left as 1 and 0.
fn describe(
    session: &mut Session,
    matmul: &Attributes<Matmul>,
    [a, b, c, d]: [Operand; 4],
) -> CallResult<Gemm> {
    let (d_matrix, batch) = matrix(session, "D", d)?;
    let is_row_major = session.descriptors.get(d.1)?.number(MatrixLayout::ORDER) == 1;
    let d = d_matrix;
    let mut input = |name, operand, operation| {
        let (matrix, count) = matrix(session, name, operand)?;
        Status::InvalidValue.unless(count == batch, "the batch counts differ")?;
        let is_transposed = is_transposed(matmul.number(operation))?;
        CallResult::Ok(if is_transposed { matrix.transposed() } else { matrix })
    };
    let a = input("A", a, Matmul::TRANSA)?;
    let b = input("B", b, Matmul::TRANSB)?;
    let c = input("C", c, Matmul::TRANSC)?;
    Status::NotSupported.unless(matmul.get(Matmul::TRANSC) == 0, "C cannot be transposed")?;
    let shape = |matrix: Matrix| [matrix.rows.length, matrix.columns.length];
    let [m, n] = shape(d);
    let k = a.columns.length;
    if [shape(a), shape(b), shape(c)] != [[m, k], [k, n], [m, n]] {
        let [a, b, c, d] =
            [a, b, c, d].map(shape).map(|[rows, columns]| format!("{rows} × {columns}"));
        let why = format!("op(A) is {a}, op(B) is {b}, C is {c} and D is {d}, which do not fit");
        return Err(Status::InvalidValue.because(why));
    }

    let compute = Compute::of(matmul.number(Matmul::COMPUTE_TYPE))?;
    if d.ty == DataType::I8 {
        return Err(CallError::unsupported("a result in INT8 from cuBLASLt"));
    }
    let scale = DataType::of_cuda(matmul.number(Matmul::SCALE_TYPE))?;
    let why = "the scale type is not that of the compute type";
    Status::NotSupported.unless(scale == compute.scale_type(), why)?;
    Status::NotSupported.unless(c.ty == d.ty, "C and D have different types")?;
    let precision = compute.precision(session, [a.ty, b.ty, d.ty])?;
    if precision == Precision::Int8 {
        require_whole_words(&[a, b])?;
    }
    let epilogue = epilogue(matmul, d)?;
    if is_row_major && epilogue != Epilogue::default() {
        return Err(CallError::unsupported("an epilogue on a row-major result"));
    }
    let gemm = Gemm::new(Scalar::Host(1.0), [a, b], Scalar::Host(0.0), c, precision);
    Ok(Gemm { d, batch, epilogue, ..gemm })
}

fn epilogue(matmul: &Attributes<Matmul>, d: Matrix) -> CallResult<Epilogue> {
    let type_of = |attribute: Attribute| match matmul.get(attribute) {
        -1 => Ok(d.ty),
        number => DataType::of_cuda(number as u32),
    };
    let bias = |length| {
        let ty = type_of(Matmul::BIAS_DATA_TYPE)?;
        let address = matmul.get(Matmul::BIAS_POINTER) as u64;
        let one_column = Axis { length: 1, stride: 0 };
        let column = Matrix::new("the bias", address, ty, Axis { length, stride: 1 }, one_column);
        let batch = Batch::Strided(matmul.get(Matmul::BIAS_BATCH_STRIDE));
        CallResult::Ok(Matrix { batch, ..column })
    };
    // An element of `ty` holds `packing` of them. Its strides must be multiples of `multiple`.
    let auxiliary = |ty, packing: i64, multiple: i64| {
        let leading = matmul.get(Matmul::AUX_LD);
        let stride = matmul.get(Matmul::AUX_BATCH_STRIDE);
        let fits = leading >= d.rows.length as i64 && (leading | stride) % multiple == 0;
        let why =
            format!("EPILOGUE_AUX_LD must be a multiple of {multiple}, and at least D's rows");
        Status::InvalidValue.unless(fits, &why)?;
        let address = matmul.get(Matmul::AUX_POINTER) as u64;
        let rows = Axis { length: d.rows.length.div_ceil(packing as u64), stride: 1 };
        let columns = Axis { stride: leading / packing, ..d.columns };
        let matrix = Matrix::new("the auxiliary matrix", address, ty, rows, columns);
        CallResult::Ok(Matrix { batch: Batch::Strided(stride / packing), ..matrix })
    };
    let mask = || auxiliary(DataType::U8, 8, 128);
    let inputs = || auxiliary(type_of(Matmul::AUX_DATA_TYPE)?, 1, 8);

    let bits = matmul.number(Matmul::EPILOGUE);
    let has = |bit| bits & bit != 0;
    let mut epilogue = Epilogue::default();
    let rows = d.rows.length;
    match bits {
        NO_EPILOGUE | BIAS => {}
        BGRADA => epilogue.bias_gradient = Some((BiasGradient::RowsOfA, bias(rows)?)),
        BGRADB => {
            epilogue.bias_gradient = Some((BiasGradient::ColumnsOfB, bias(d.columns.length)?))
        }
        _ if bits & !(AUX | BIAS) == RELU => {
            epilogue.activation = Some(Activation::Relu(has(AUX).then(mask).transpose()?));
        }
        _ if bits & !(AUX | BIAS) == GELU => {
            epilogue.activation = Some(Activation::Gelu(has(AUX).then(inputs).transpose()?));
        }
        _ if bits & !BGRAD == DRELU | AUX => {
            epilogue.activation = Some(Activation::ReluGradient(mask()?))
        }
        _ if bits & !BGRAD == DGELU | AUX => {
            epilogue.activation = Some(Activation::GeluGradient(inputs()?))
        }
        _ => return Err(Status::InvalidValue.because(format!("{bits} is no cublasLtEpilogue_t"))),
    }
    if has(BIAS) {
        epilogue.bias = Some(bias(rows)?);
    }
    if has(BGRAD) {
        epilogue.bias_gradient = Some((BiasGradient::RowsOfResult, bias(rows)?));
    }
    Ok(epilogue)
}

fn matmul(
    session: &mut Session,
    (handle, matmul): (BlasHandle, LtHandle<Matmul>),
    (alpha, [a, b]): (DevicePtr, [Operand; 2]),
    (beta, [c, d]): (DevicePtr, [Operand; 2]),
    algorithm: Option<In<[u64; 8]>>,
    [workspace, workspace_bytes]: [u64; 2],
    stream: StreamHandle,
) -> CallResult {
    Context::of(session, handle)?;
    let matmul = session.descriptors.get(matmul)?.clone();
    let gemm = describe(session, &matmul, [a, b, c, d])?;
    if let Some(algorithm) = algorithm {
        let why = "the algorithm is not one that cublasLtMatmulAlgoGetHeuristic gave";
        Status::InvalidValue.unless(session.memory.read(algorithm)? == ALGORITHM, why)?;
    }
    check_workspace(session, workspace, workspace_bytes)?;
    let mode = match matmul.number(Matmul::POINTER_MODE) {
        2..=4 => return Err(CallError::unsupported("a vector for alpha in cuBLASLt")),
        number => PointerMode::of(number)?,
    };
    let scale = DataType::of_cuda(matmul.number(Matmul::SCALE_TYPE))?;
    let alpha = mode.scalar(session, "alpha", scale, alpha)?;
    let beta = mode.scalar(session, "beta", scale, beta)?;
    if gemm.d.is_empty() || gemm.batch == 0 {
        return Ok(());
    }
    routines::submit(session, stream, Gemm { alpha, beta, ..gemm }).map(drop)
}

fn get_heuristic(
    session: &mut Session,
    (handle, matmul): (BlasHandle, LtHandle<Matmul>),
    layouts: [LtHandle<MatrixLayout>; 4],
    preference: LtHandle<Preference>,
    requested: i32,
    results: Out<HeuristicResult>,
    count: Out<i32>,
) -> CallResult {
    Context::of(session, handle)?;
    session.memory.write(count, 0)?;
    Status::InvalidValue.unless(requested > 0, "no algorithms are asked for")?;
    session.descriptors.get(preference)?;
    let matmul = session.descriptors.get(matmul)?.clone();
    describe(session, &matmul, layouts.map(|layout| (0, layout)))?;
    let result = HeuristicResult { algorithm: ALGORITHM, waves: 1.0, ..Zeroable::zeroed() };
    session.memory.write(results, result)?;
    session.memory.write(count, 1)
}
