//! GEMM in all its forms: named for a type or given its types, and alone or in a batch.

use super::arguments::{Strided, dimension};
use super::handles::{BlasHandle, Context};
use super::precision::Compute;
use crate::api::prelude::*;
use crate::work::routines::DataType::{self, F16, F32, F64};
use crate::work::routines::blas::{Batch, Gemm, Matrix, Precision};

/// `cublasComputeType_t`'s numbers start here, above those of `cudaDataType`.
const FIRST_COMPUTE_TYPE: u32 = 64;

pub fn declare(table: &mut Table) {
    let routines = [
        (F16, "cublasHgemm", "cublasHgemmBatched", "cublasHgemmStridedBatched"),
        (F32, "cublasSgemm_v2", "cublasSgemmBatched", "cublasSgemmStridedBatched"),
        (F64, "cublasDgemm_v2", "cublasDgemmBatched", "cublasDgemmStridedBatched"),
    ];
    for (ty, single, batched, strided) in routines {
        table.add(gemm(ty), &[cublas(single)]);
        table.add(gemm_batched(ty), &[cublas(batched)]);
        table.add(gemm_strided(ty), &[cublas(strided)]);
    }
    table.add(sgemm_ex, &[cublas("cublasSgemmEx")]);
    table.add(gemm_ex, &[cublas("cublasGemmEx")]);
    table.add(gemm_batched_ex, &[cublas("cublasGemmBatchedEx")]);
    table.add(gemm_strided_ex, &[cublas("cublasGemmStridedBatchedEx")]);
}

/// The parameters that all the forms start with. `M` is how each gives a matrix.
struct Parameters<M> {
    handle: BlasHandle,
    operations: [u32; 2],
    sizes: [i32; 3],
    alpha: DevicePtr,
    a: M,
    b: M,
    beta: DevicePtr,
    c: M,
}

impl<M: Argument> Argument for Parameters<M> {
    const WORDS: usize = 8 + 3 * M::WORDS;

    fn decode(words: &mut Words) -> Self {
        Self {
            handle: Argument::decode(words),
            operations: Argument::decode(words),
            sizes: Argument::decode(words),
            alpha: Argument::decode(words),
            a: M::decode(words),
            b: M::decode(words),
            beta: Argument::decode(words),
            c: M::decode(words),
        }
    }
}

/// A pointer, a `cudaDataType` and a leading dimension.
type Typed = (u64, u32, i32);

/// A matrix in any of the forms.
struct Operand {
    array: Strided,
    ty: DataType,
    batch: Batch,
}

const ALONE: Batch = Batch::Strided(0);

fn typed((address, ty, stride): Typed, batch: Batch) -> CallResult<Operand> {
    Ok(Operand { array: Strided { address, stride }, ty: DataType::of_cuda(ty)?, batch })
}

impl Operand {
    fn matrix(&self, name: &'static str, operation: u32, sizes: [i32; 2]) -> CallResult<Matrix> {
        Ok(Matrix { batch: self.batch, ..self.array.operand(name, self.ty, operation, sizes)? })
    }
}

impl<M> Parameters<M> {
    fn submit(
        self,
        session: &mut Session,
        compute: Compute,
        count: i32,
        operand: impl Fn(M) -> CallResult<Operand>,
    ) -> CallResult {
        let context = Context::of(session, self.handle)?;
        let [m, n, k] = self.sizes;
        let a = operand(self.a)?.matrix("A", self.operations[0], [m, k])?;
        let b = operand(self.b)?.matrix("B", self.operations[1], [k, n])?;
        let c = operand(self.c)?.matrix("C", 0, [m, n])?;
        let batch = dimension(count)?;
        let precision = compute.in_mode_of(context, a.ty).precision(session, [a.ty, b.ty, c.ty])?;
        if precision == Precision::Int8 {
            require_whole_words(&[a, b])?;
        }
        if c.is_empty() || batch == 0 {
            return Ok(());
        }
        let alpha = context.scalar(session, "alpha", compute.scale_type(), self.alpha)?;
        let beta = context.scalar(session, "beta", compute.scale_type(), self.beta)?;
        context.submit(session, Gemm { batch, ..Gemm::new(alpha, [a, b], beta, c, precision) })
    }
}

pub fn require_whole_words(factors: &[Matrix]) -> CallResult {
    let is_aligned = |it: &Matrix| {
        it.address.is_multiple_of(4) && it.rows.stride.max(it.columns.stride) % 4 == 0
    };
    let why = "matrices of bytes need addresses and leading dimensions that are multiples of 4";
    Status::NotSupported.unless(factors.iter().all(is_aligned), why)
}

fn gemm(ty: DataType) -> impl Fn(&mut Session, Parameters<Strided>) -> CallResult {
    move |session, parameters| {
        let operand = |array| Ok(Operand { array, ty, batch: ALONE });
        parameters.submit(session, Compute::of_type(ty)?, 1, operand)
    }
}

fn gemm_batched(ty: DataType) -> impl Fn(&mut Session, Parameters<Strided>, i32) -> CallResult {
    move |session, parameters, count| {
        let operand = |array| Ok(Operand { array, ty, batch: Batch::Pointers });
        parameters.submit(session, Compute::of_type(ty)?, count, operand)
    }
}

fn gemm_strided(
    ty: DataType,
) -> impl Fn(&mut Session, Parameters<(Strided, i64)>, i32) -> CallResult {
    move |session, parameters, count| {
        let operand = |(array, stride)| Ok(Operand { array, ty, batch: Batch::Strided(stride) });
        parameters.submit(session, Compute::of_type(ty)?, count, operand)
    }
}

fn sgemm_ex(session: &mut Session, parameters: Parameters<Typed>) -> CallResult {
    parameters.submit(session, Compute::Single, 1, |matrix| typed(matrix, ALONE))
}

/// A `cublasComputeType_t` and a `cublasGemmAlgo_t`. From Ampere on, the second changes nothing.
fn compute_type((compute, algorithm): (u32, i32)) -> CallResult<Compute> {
    let is_known = matches!(algorithm, -1..=23 | 99..=115 | 999);
    Status::InvalidValue.unless(is_known, "the algorithm is no cublasGemmAlgo_t")?;
    if compute < FIRST_COMPUTE_TYPE {
        return Compute::of_type(DataType::of_cuda(compute)?);
    }
    Compute::of(compute)
}

fn gemm_ex(session: &mut Session, parameters: Parameters<Typed>, how: (u32, i32)) -> CallResult {
    parameters.submit(session, compute_type(how)?, 1, |matrix| typed(matrix, ALONE))
}

fn gemm_batched_ex(
    session: &mut Session,
    parameters: Parameters<Typed>,
    count: i32,
    how: (u32, i32),
) -> CallResult {
    parameters.submit(session, compute_type(how)?, count, |matrix| typed(matrix, Batch::Pointers))
}

fn gemm_strided_ex(
    session: &mut Session,
    parameters: Parameters<(Typed, i64)>,
    count: i32,
    how: (u32, i32),
) -> CallResult {
    let operand = |(matrix, stride)| typed(matrix, Batch::Strided(stride));
    parameters.submit(session, compute_type(how)?, count, operand)
}
