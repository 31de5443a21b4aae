//! cuFFT: plans, their work areas, and running them.

mod requests;

use self::requests::{Extended, Many, OneDimension, Request, ThreeDimensions, TwoDimensions};
use super::memory::charge_for_allocation;
use super::prelude::*;
use crate::math_libraries::CUFFT_NO_WORKSPACE;
use crate::work::routines::DataType::{self, F32, F64};
use crate::work::routines::fft::{Execution, FftDirection, Kind, Transform};
use crate::work::{routines, wait};

/// Major, minor and patch, as in `cufft.h`.
const VERSION: [i32; 3] = [12, 2, 0];
/// `CUFFT_PLAN_NULL`
const NO_PLAN: i32 = -1;

pub fn declare(table: &mut Table) {
    table.add(get_version, &[cufft("cufftGetVersion")]).works_after_fault();
    table.add(get_property, &[cufft("cufftGetProperty")]).works_after_fault();
    table.add(create, &[cufft("cufftCreate")]);
    table.add(destroy, &[cufft("cufftDestroy")]);
    table.add(set_stream, &[cufft("cufftSetStream")]);
    table.add(set_auto_allocation, &[cufft("cufftSetAutoAllocation")]);
    table.add(set_work_area, &[cufft("cufftSetWorkArea")]);
    table.add(get_size, &[cufft("cufftGetSize")]);

    declare_plans::<OneDimension>(
        table,
        ["cufftPlan1d", "cufftMakePlan1d", "cufftEstimate1d", "cufftGetSize1d"],
    );
    declare_plans::<TwoDimensions>(
        table,
        ["cufftPlan2d", "cufftMakePlan2d", "cufftEstimate2d", "cufftGetSize2d"],
    );
    declare_plans::<ThreeDimensions>(
        table,
        ["cufftPlan3d", "cufftMakePlan3d", "cufftEstimate3d", "cufftGetSize3d"],
    );
    declare_plans::<Many<i32>>(
        table,
        ["cufftPlanMany", "cufftMakePlanMany", "cufftEstimateMany", "cufftGetSizeMany"],
    );
    table.add(make_plan::<Many<i64>>, &[cufft("cufftMakePlanMany64")]);
    table.add(get_size_for::<Many<i64>>, &[cufft("cufftGetSizeMany64")]);
    table.add(make_extended_plan, &[cufft("cufftXtMakePlanMany")]);
    table.add(get_extended_size, &[cufft("cufftXtGetSizeMany")]);

    table.add(execute_complex(F32), &[cufft("cufftExecC2C")]);
    table.add(execute_complex(F64), &[cufft("cufftExecZ2Z")]);
    table.add(execute_real(Kind::RealToComplex, F32), &[cufft("cufftExecR2C")]);
    table.add(execute_real(Kind::RealToComplex, F64), &[cufft("cufftExecD2Z")]);
    table.add(execute_real(Kind::ComplexToReal, F32), &[cufft("cufftExecC2R")]);
    table.add(execute_real(Kind::ComplexToReal, F64), &[cufft("cufftExecZ2D")]);
    table.add(execute, &[cufft("cufftXtExec")]);
}

fn declare_plans<R: Request + 'static>(table: &mut Table, symbols: [&'static str; 4]) {
    let [plans, makes, estimates, measures] = symbols.map(cufft);
    table.add(plan::<R>, &[plans]);
    table.add(make_plan::<R>, &[makes]);
    table.add(estimate::<R>, &[estimates]);
    table.add(get_size_for::<R>, &[measures]);
}

fn get_version(session: &mut Session, out: Out<i32>) -> CallResult {
    let [major, minor, patch] = VERSION;
    session.memory.write(out, 1000 * major + 100 * minor + patch)
}

fn get_property(session: &mut Session, property: u32, out: Out<i32>) -> CallResult {
    session.memory.write(out, choose("libraryPropertyType", property, &VERSION)?)
}

fn create(session: &mut Session, out: Out<i32>) -> CallResult {
    session.memory.write(out, session.fft_plans.create())
}

fn destroy(session: &mut Session, handle: i32) -> CallResult {
    if handle == NO_PLAN {
        return Ok(());
    }
    free_work_area(session, handle)?;
    session.fft_plans.remove(handle).map(drop)
}

fn set_stream(session: &mut Session, handle: i32, stream: StreamHandle) -> CallResult {
    session.fft_plans.get(handle)?.stream = stream;
    Ok(())
}

fn set_auto_allocation(session: &mut Session, handle: i32, allocates: bool) -> CallResult {
    session.fft_plans.get(handle)?.allocates = allocates;
    Ok(())
}

fn set_work_area(session: &mut Session, handle: i32, address: Option<u64>) -> CallResult {
    free_work_area(session, handle)?;
    session.fft_plans.get(handle)?.work_area = address;
    Ok(())
}

/// If it is the plan's own. As `cudaFree` does, this waits for the GPU.
fn free_work_area(session: &mut Session, handle: i32) -> CallResult {
    let plan = session.fft_plans.get(handle)?;
    let Some(address) = plan.work_area.filter(|_| plan.owns_work_area) else { return Ok(()) };
    charge_for_allocation(session, 0)?;
    wait::for_device(session, session.device())?;
    session.fft_plans.get(handle)?.owns_work_area = false;
    session.release(address)
}

fn plan<R: Request>(session: &mut Session, out: Out<i32>, request: R) -> CallResult {
    let transform = request.transform(session)?;
    let handle = session.fft_plans.create();
    session.memory.write(out, handle)?;
    make(session, handle, transform, None)
}

fn make_plan<R: Request>(
    session: &mut Session,
    handle: i32,
    request: R,
    work_bytes: Option<Out<u64>>,
) -> CallResult {
    let transform = request.transform(session)?;
    make(session, handle, transform, work_bytes)
}

fn make_extended_plan(
    session: &mut Session,
    handle: i32,
    request: Extended,
    work_bytes: Option<Out<u64>>,
    execution_type: u32,
) -> CallResult {
    let transform = request.transform(session, execution_type)?;
    make(session, handle, transform, work_bytes)
}

fn make(
    session: &mut Session,
    handle: i32,
    transform: Transform,
    work_bytes: Option<Out<u64>>,
) -> CallResult {
    let plan = session.fft_plans.get(handle)?;
    Status::InvalidResourceHandle.unless(plan.transform.is_none(), "the plan is already made")?;
    let allocates = plan.allocates;
    session.host.spend(session.setup.figures.plan_fft_us);
    let bytes = transform.work_bytes(&session.setup.gpu);
    if allocates && bytes > 0 {
        charge_for_allocation(session, 0)?;
        let address = session.memory.allocate(session.device(), bytes, session.caller.site)?;
        session.memory.heap.rename(address, "a plan's work area");
        let plan = session.fft_plans.get(handle)?;
        plan.work_area = Some(address);
        plan.owns_work_area = true;
    }
    session.fft_plans.get(handle)?.transform = Some(transform);
    session.memory.write_if_wanted(work_bytes, bytes)
}

fn estimate<R: Request>(session: &mut Session, request: R, out: Out<u64>) -> CallResult {
    let bytes = request.transform(session)?.work_bytes(&session.setup.gpu);
    session.memory.write(out, bytes)
}

fn get_size(session: &mut Session, handle: i32, out: Out<u64>) -> CallResult {
    let bytes = session.fft_plans.get(handle)?.made()?.work_bytes(&session.setup.gpu);
    session.memory.write(out, bytes)
}

fn get_size_for<R: Request>(
    session: &mut Session,
    handle: i32,
    request: R,
    out: Out<u64>,
) -> CallResult {
    session.fft_plans.get(handle)?;
    estimate(session, request, out)
}

fn get_extended_size(
    session: &mut Session,
    handle: i32,
    request: Extended,
    out: Out<u64>,
    execution_type: u32,
) -> CallResult {
    session.fft_plans.get(handle)?;
    let bytes = request.transform(session, execution_type)?.work_bytes(&session.setup.gpu);
    session.memory.write(out, bytes)
}

fn execute_complex(ty: DataType) -> impl Fn(&mut Session, i32, [u64; 2], i32) -> CallResult {
    move |session, handle, data, direction| {
        require_type(session, handle, Kind::ComplexToComplex, ty)?;
        execute(session, handle, data, direction)
    }
}

fn execute_real(kind: Kind, ty: DataType) -> impl Fn(&mut Session, i32, [u64; 2]) -> CallResult {
    move |session, handle, data| {
        require_type(session, handle, kind, ty)?;
        execute(session, handle, data, 0)
    }
}

fn require_type(session: &mut Session, handle: i32, kind: Kind, ty: DataType) -> CallResult {
    let transform = session.fft_plans.get(handle)?.made()?;
    let is_same = transform.kind == kind && transform.ty == ty;
    Status::InvalidResourceHandle.unless(is_same, "the plan was made for another cufftType")
}

/// A real transform has a direction of its own.
fn execute(
    session: &mut Session,
    handle: i32,
    [input, output]: [u64; 2],
    direction: i32,
) -> CallResult {
    let plan = session.fft_plans.get(handle)?;
    let transform = plan.made()?.clone();
    let direction = match (transform.kind, direction) {
        (Kind::RealToComplex, _) | (Kind::ComplexToComplex, -1) => FftDirection::Forward,
        (Kind::ComplexToReal, _) | (Kind::ComplexToComplex, 1) => FftDirection::Inverse,
        _ => {
            let why = format!("the direction {direction} is not CUFFT_FORWARD or CUFFT_INVERSE");
            return Err(Status::InvalidValue.because(why));
        }
    };
    for address in [input, output] {
        Status::InvalidValue.unless(address != 0, "a pointer is null")?;
        let why = "its data, even real ones, must be aligned as a complex number is";
        Status::InvalidValue.unless(address.is_multiple_of(2 * transform.ty.bytes()), why)?;
    }
    let has_room = plan.work_area.is_some() || transform.work_bytes(&session.setup.gpu) == 0;
    let why = "the plan allocates no work area, and `cufftSetWorkArea` has given it none";
    CUFFT_NO_WORKSPACE.unless(has_room, why)?;
    let stream = plan.stream;
    let work_area = plan.work_area.unwrap_or(0);
    let execution = Execution { transform, direction, input, output, work_area };
    routines::submit(session, stream, execution).map(drop)
}
