//! BLAS's first level: the routines on vectors.

use super::arguments::Strided;
use super::handles::{BlasHandle, Context};
use crate::api::prelude::*;
use crate::api::scalars::PointerMode;
use crate::work::copies::Memcpy;
use crate::work::routines::DataType::{self, F32, F64, I32};
use crate::work::routines::blas::{Elementwise, Reduce, Reduction};
use crate::work::routines::{Array, Scalar};
use crate::work::{self, Work, wait};

const ONE: Scalar = Scalar::Host(1.0);

pub fn declare(table: &mut Table) {
    add_real(table, axpy, ["cublasSaxpy_v2", "cublasDaxpy_v2"]);
    add_real(table, copy, ["cublasScopy_v2", "cublasDcopy_v2"]);
    add_real(table, scal, ["cublasSscal_v2", "cublasDscal_v2"]);
    add_real(table, swap, ["cublasSswap_v2", "cublasDswap_v2"]);
    add_real(table, rot, ["cublasSrot_v2", "cublasDrot_v2"]);
    add_real(table, dot, ["cublasSdot_v2", "cublasDdot_v2"]);
    let reductions = [
        (Reduction::Norm, ["cublasSnrm2_v2", "cublasDnrm2_v2"]),
        (Reduction::SumOfMagnitudes, ["cublasSasum_v2", "cublasDasum_v2"]),
        (Reduction::IndexOfLargest, ["cublasIsamax_v2", "cublasIdamax_v2"]),
        (Reduction::IndexOfSmallest, ["cublasIsamin_v2", "cublasIdamin_v2"]),
    ];
    for (reduction, symbols) in reductions {
        add_real(table, |ty| of_one_vector(ty, reduction.clone()), symbols);
    }
}

/// Adds a routine in FP32 and in FP64.
pub fn add_real<S, H: IntoHandler<S>>(
    table: &mut Table,
    handler: impl Fn(DataType) -> H,
    [single, double]: [&'static str; 2],
) {
    table.add(handler(F32), &[cublas(single)]);
    table.add(handler(F64), &[cublas(double)]);
}

/// It does nothing to no elements.
fn submit(session: &mut Session, context: Context, count: i32, routine: Elementwise) -> CallResult {
    if count > 0 { context.submit(session, routine) } else { Ok(()) }
}

fn axpy(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, i32, DevicePtr, [Strided; 2]) -> CallResult {
    move |session, handle, n, alpha, [x, y]| {
        let context = Context::of(session, handle)?;
        let alpha = context.scalar(session, "alpha", ty, alpha)?;
        let result = y.vector("y", ty, n);
        let terms = vec![(alpha, x.vector("x", ty, n)), (ONE, result.clone())];
        submit(session, context, n, Elementwise::Combine { terms, result })
    }
}

fn copy(ty: DataType) -> impl Fn(&mut Session, BlasHandle, i32, [Strided; 2]) -> CallResult {
    move |session, handle, n, [x, y]| {
        let context = Context::of(session, handle)?;
        let terms = vec![(ONE, x.vector("x", ty, n))];
        submit(session, context, n, Elementwise::Combine { terms, result: y.vector("y", ty, n) })
    }
}

/// A routine on one vector takes it to be empty, unless its increment is positive.
fn count_of(n: i32, x: Strided) -> i32 {
    if x.stride > 0 { n } else { 0 }
}

fn scal(ty: DataType) -> impl Fn(&mut Session, BlasHandle, i32, DevicePtr, Strided) -> CallResult {
    move |session, handle, n, alpha, x| {
        let context = Context::of(session, handle)?;
        let alpha = context.scalar(session, "alpha", ty, alpha)?;
        let routine = Elementwise::Scale { alpha, x: x.vector("x", ty, n) };
        submit(session, context, count_of(n, x), routine)
    }
}

fn swap(ty: DataType) -> impl Fn(&mut Session, BlasHandle, i32, [Strided; 2]) -> CallResult {
    move |session, handle, n, [x, y]| {
        let context = Context::of(session, handle)?;
        let routine = Elementwise::Swap { x: x.vector("x", ty, n), y: y.vector("y", ty, n) };
        submit(session, context, n, routine)
    }
}

fn rot(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, i32, [Strided; 2], [DevicePtr; 2]) -> CallResult {
    move |session, handle, n, [x, y], [cosine, sine]| {
        let context = Context::of(session, handle)?;
        let routine = Elementwise::Rotate {
            x: x.vector("x", ty, n),
            y: y.vector("y", ty, n),
            cosine: context.scalar(session, "c", ty, cosine)?,
            sine: context.scalar(session, "s", ty, sine)?,
        };
        submit(session, context, n, routine)
    }
}

fn dot(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, i32, [Strided; 2], DevicePtr) -> CallResult {
    move |session, handle, n, [x, y], result| {
        let reduction = Reduction::Dot(y.vector("y", ty, n));
        reduce(session, handle, reduction, x.vector("x", ty, n), result)
    }
}

fn of_one_vector(
    ty: DataType,
    reduction: Reduction,
) -> impl Fn(&mut Session, BlasHandle, i32, Strided, DevicePtr) -> CallResult {
    move |session, handle, n, x, result| {
        reduce(session, handle, reduction.clone(), x.vector("x", ty, count_of(n, x)), result)
    }
}

/// A result for the host is there when the call returns.
fn reduce(
    session: &mut Session,
    handle: BlasHandle,
    reduction: Reduction,
    x: Array,
    result: DevicePtr,
) -> CallResult {
    let context = Context::of(session, handle)?;
    Status::InvalidValue.unless(result.0 != 0, "the result is a null pointer")?;
    let is_index = matches!(reduction, Reduction::IndexOfLargest | Reduction::IndexOfSmallest);
    let ty = if is_index { I32 } else { x.ty };
    let into = |DevicePtr(address)| Reduce {
        reduction,
        x,
        result: Array::packed("result", address, ty, 1),
    };
    if context.pointer_mode == PointerMode::Device {
        return context.submit(session, into(result));
    }
    let stream = session.stream(context.stream)?;
    let why = "a result for the host has to be waited for: use CUBLAS_POINTER_MODE_DEVICE";
    session.streams.forbid_capture_of(stream, Status::StreamCaptureUnsupported, why)?;
    context.submit(session, into(context.scratch))?;
    let download = Work::Memcpy(Memcpy::linear(result, context.scratch, ty.bytes()));
    match work::submit(session, context.stream, download)? {
        Some(end) => wait::until(session, &end),
        None => Ok(()),
    }
}
