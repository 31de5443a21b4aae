//! The routines on matrices other than GEMM itself.

use super::arguments::{Strided, dimension, is_right_side, is_transposed, symmetric, triangular};
use super::handles::{BlasHandle, Context};
use super::precision::Compute;
use super::vectors::add_real;
use crate::api::prelude::*;
use crate::work::routines::blas::{Batch, Elementwise, Factorise, Gemm, Matrix, Precision, Solve};
use crate::work::routines::{Axis, DataType, Scalar};

pub fn declare(table: &mut Table) {
    add_real(table, gemv, ["cublasSgemv_v2", "cublasDgemv_v2"]);
    add_real(table, gemv_strided, ["cublasSgemvStridedBatched", "cublasDgemvStridedBatched"]);
    add_real(table, symv, ["cublasSsymv_v2", "cublasDsymv_v2"]);
    add_real(table, ger, ["cublasSger_v2", "cublasDger_v2"]);
    add_real(table, symm, ["cublasSsymm_v2", "cublasDsymm_v2"]);
    add_real(table, syrk, ["cublasSsyrk_v2", "cublasDsyrk_v2"]);
    add_real(table, trsv, ["cublasStrsv_v2", "cublasDtrsv_v2"]);
    add_real(table, trsm, ["cublasStrsm_v2", "cublasDtrsm_v2"]);
    add_real(table, geam, ["cublasSgeam", "cublasDgeam"]);
    add_real(table, dgmm, ["cublasSdgmm", "cublasDdgmm"]);
    add_real(table, getrf_batched, ["cublasSgetrfBatched", "cublasDgetrfBatched"]);
}

/// `alpha`, two factors, `beta` and the result, in the order in which BLAS takes them.
type Terms<M> = ((DevicePtr, [M; 2]), (DevicePtr, M));

/// The first of a batch, and the elements from each to the next.
type Batched = (Strided, i64);

/// The second level of BLAS never uses the tensor cores.
fn exact(ty: DataType) -> Precision {
    if ty == DataType::F64 { Precision::Fp64 } else { Precision::Fp32 }
}

fn in_math_mode(session: &mut Session, handle: BlasHandle, ty: DataType) -> CallResult<Precision> {
    let context = Context::of(session, handle)?;
    Compute::of_type(ty)?.in_mode_of(context, ty).precision(session, [ty; 3])
}

fn multiply(
    session: &mut Session,
    handle: BlasHandle,
    ((alpha, factors), (beta, c)): Terms<Matrix>,
    precision: Precision,
    batch: u64,
) -> CallResult {
    let context = Context::of(session, handle)?;
    if c.is_empty() || batch == 0 {
        return Ok(());
    }
    let alpha = context.scalar(session, "alpha", c.ty, alpha)?;
    let beta = context.scalar(session, "beta", c.ty, beta)?;
    context.submit(session, Gemm { batch, ..Gemm::new(alpha, factors, beta, c, precision) })
}

fn gemv(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, u32, [i32; 2], Terms<Strided>) -> CallResult {
    move |session, handle, operation, sizes, ((alpha, [a, x]), (beta, y))| {
        let terms = ((alpha, [(a, 0), (x, 0)]), (beta, (y, 0)));
        gemv_strided(ty)(session, handle, operation, sizes, terms, 1)
    }
}

fn gemv_strided(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, u32, [i32; 2], Terms<Batched>, i32) -> CallResult {
    move |session, handle, operation, [m, n], ((alpha, [a, x]), (beta, y)), count| {
        let [rows, columns] = if is_transposed(operation)? { [n, m] } else { [m, n] };
        let strided = |matrix, stride| Matrix { batch: Batch::Strided(stride), ..matrix };
        let a = strided(a.0.operand("A", ty, operation, [rows, columns])?, a.1);
        let x = strided(x.0.column("x", ty, columns)?, x.1);
        let y = strided(y.0.column("y", ty, rows)?, y.1);
        // Unlike GEMM, it does not scale its result when the sums are empty.
        let batch = if a.is_empty() { 0 } else { dimension(count)? };
        multiply(session, handle, ((alpha, [a, x]), (beta, y)), exact(ty), batch)
    }
}

fn symv(ty: DataType) -> impl Fn(&mut Session, BlasHandle, u32, i32, Terms<Strided>) -> CallResult {
    move |session, handle, fill, n, ((alpha, [a, x]), (beta, y))| {
        let a = Matrix { structure: symmetric(fill)?, ..a.matrix("A", ty, [n, n])? };
        let terms = ((alpha, [a, x.column("x", ty, n)?]), (beta, y.column("y", ty, n)?));
        multiply(session, handle, terms, exact(ty), 1)
    }
}

fn ger(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, [i32; 2], DevicePtr, [Strided; 3]) -> CallResult {
    move |session, handle, [m, n], alpha, [x, y, a]| {
        let context = Context::of(session, handle)?;
        let factors = [x.column("x", ty, m)?, y.column("y", ty, n)?.transposed()];
        let a = a.matrix("A", ty, [m, n])?;
        if a.is_empty() {
            return Ok(());
        }
        let alpha = context.scalar(session, "alpha", ty, alpha)?;
        context.submit(session, Gemm::new(alpha, factors, Scalar::Host(1.0), a, exact(ty)))
    }
}

fn symm(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, [u32; 2], [i32; 2], Terms<Strided>) -> CallResult {
    move |session, handle, [side, fill], [m, n], ((alpha, [a, b]), (beta, c))| {
        let is_right = is_right_side(side)?;
        let size = if is_right { n } else { m };
        let a = Matrix { structure: symmetric(fill)?, ..a.matrix("A", ty, [size, size])? };
        let b = b.matrix("B", ty, [m, n])?;
        let factors = if is_right { [b, a] } else { [a, b] };
        let terms = ((alpha, factors), (beta, c.matrix("C", ty, [m, n])?));
        let precision = in_math_mode(session, handle, ty)?;
        multiply(session, handle, terms, precision, 1)
    }
}

/// A factor, and what it multiplies.
type Term = (DevicePtr, Strided);

fn syrk(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, [u32; 2], [i32; 2], [Term; 2]) -> CallResult {
    move |session, handle, [fill, operation], [n, k], [(alpha, a), (beta, c)]| {
        let a = a.operand("A", ty, operation, [n, k])?;
        let c = Matrix { structure: symmetric(fill)?, ..c.matrix("C", ty, [n, n])? };
        let precision = in_math_mode(session, handle, ty)?;
        multiply(session, handle, ((alpha, [a, a.transposed()]), (beta, c)), precision, 1)
    }
}

fn triangle(
    a: Strided,
    ty: DataType,
    [fill, operation, diagonal]: [u32; 3],
    size: i32,
) -> CallResult<Matrix> {
    let a = Matrix { structure: triangular(fill, diagonal)?, ..a.matrix("A", ty, [size, size])? };
    Ok(if is_transposed(operation)? { a.transposed() } else { a })
}

fn trsv(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, [u32; 3], i32, [Strided; 2]) -> CallResult {
    move |session, handle, form, n, [a, x]| {
        let context = Context::of(session, handle)?;
        let a = triangle(a, ty, form, n)?;
        let b = x.column("x", ty, n)?;
        if b.is_empty() {
            return Ok(());
        }
        context.submit(session, Solve { alpha: Scalar::Host(1.0), a, b })
    }
}

fn trsm(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, u32, [u32; 3], [i32; 2], Term, Strided) -> CallResult {
    move |session, handle, side, form, [m, n], (alpha, a), b| {
        let context = Context::of(session, handle)?;
        let b = b.matrix("B", ty, [m, n])?;
        // X · A = B is Aᵀ · Xᵀ = Bᵀ.
        let [a, b] = if is_right_side(side)? {
            [triangle(a, ty, form, n)?.transposed(), b.transposed()]
        } else {
            [triangle(a, ty, form, m)?, b]
        };
        if b.is_empty() {
            return Ok(());
        }
        let alpha = context.scalar(session, "alpha", ty, alpha)?;
        context.submit(session, Solve { alpha, a, b })
    }
}

fn geam(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, [u32; 2], [i32; 2], [Term; 2], Strided) -> CallResult {
    move |session, handle, operations, sizes, [(alpha, a), (beta, b)], c| {
        let context = Context::of(session, handle)?;
        let a = a.operand("A", ty, operations[0], sizes)?.array();
        let b = b.operand("B", ty, operations[1], sizes)?.array();
        let result = c.matrix("C", ty, sizes)?.array();
        let is_allowed =
            [&a, &b].iter().all(|it| it.address != result.address || it.axes == result.axes);
        let why = "a matrix that is also C must be untransposed, with the same leading dimension";
        Status::InvalidValue.unless(is_allowed, why)?;
        if result.count() == 0 {
            return Ok(());
        }
        let alpha = context.scalar(session, "alpha", ty, alpha)?;
        let beta = context.scalar(session, "beta", ty, beta)?;
        context.submit(session, Elementwise::Combine { terms: vec![(alpha, a), (beta, b)], result })
    }
}

fn dgmm(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, u32, [i32; 2], [Strided; 3]) -> CallResult {
    move |session, handle, side, [m, n], [a, x, c]| {
        let context = Context::of(session, handle)?;
        let a = a.matrix("A", ty, [m, n])?;
        let result = c.matrix("C", ty, [m, n])?.array();
        let is_right = is_right_side(side)?;
        // The diagonal is repeated along the other axis.
        let mut x = x.vector("x", ty, if is_right { n } else { m });
        if is_right {
            x.axes.insert(0, Axis { stride: 0, ..a.rows });
        } else {
            x.axes.push(Axis { stride: 0, ..a.columns });
        }
        if a.is_empty() {
            return Ok(());
        }
        context.submit(session, Elementwise::Multiply { factors: [a.array(), x], result })
    }
}

fn getrf_batched(
    ty: DataType,
) -> impl Fn(&mut Session, BlasHandle, i32, Strided, Option<u64>, u64, i32) -> CallResult {
    move |session, handle, n, a, pivots, info, count| {
        let context = Context::of(session, handle)?;
        let a = Matrix { batch: Batch::Pointers, ..a.matrix("A", ty, [n, n])? };
        let batch = dimension(count)?;
        if a.is_empty() || batch == 0 {
            return Ok(());
        }
        context.submit(session, Factorise { a, batch, pivots, info })
    }
}
