//! The driver's contexts. All the contexts on a device are its one primary context.

use super::CUDA_VERSION;
use super::devices::reset;
use super::prelude::*;
use crate::work::wait;

/// A context's handle is this plus its device's number.
const FIRST_CONTEXT: u64 = 0xc001;

pub fn declare(table: &mut Table) {
    table.add(init, &[driver("cuInit", 2000)]).works_after_fault();
    table.add(retain_primary, &[driver("cuDevicePrimaryCtxRetain", 7000)]).works_after_fault();
    table
        .add(release_primary, &[driver("cuDevicePrimaryCtxRelease_v2", 11000)])
        .works_after_fault();
    table.add(reset_primary, &[driver("cuDevicePrimaryCtxReset_v2", 11000)]).works_after_fault();
    table.add(get_primary_state, &[driver("cuDevicePrimaryCtxGetState", 7000)]).works_after_fault();
    table.add(set_primary_flags, &[driver("cuDevicePrimaryCtxSetFlags_v2", 11000)]);
    table.add(create_v2, &[driver("cuCtxCreate_v2", 3020)]).works_after_fault();
    table.add(create_v3, &[driver("cuCtxCreate_v3", 11040)]).works_after_fault();
    table.add(create_v4, &[driver("cuCtxCreate_v4", 12050)]).works_after_fault();
    table.add(destroy, &[driver("cuCtxDestroy_v2", 4000)]).works_after_fault();
    table.add(attach, &[driver("cuCtxAttach", 2000)]).works_after_fault();
    table.add(detach, &[driver("cuCtxDetach", 2000)]).works_after_fault();
    table.add(get_current, &[driver("cuCtxGetCurrent", 4000)]).works_after_fault();
    table.add(set_current, &[driver("cuCtxSetCurrent", 4000)]).works_after_fault();
    table.add(push_current, &[driver("cuCtxPushCurrent_v2", 4000)]).works_after_fault();
    table.add(pop_current, &[driver("cuCtxPopCurrent_v2", 4000)]).works_after_fault();
    table.add(get_device, &[driver("cuCtxGetDevice_v2", 13000)]).works_after_fault();
    table.add(synchronize, &[driver("cuCtxSynchronize_v2", 13000)]);
    table.add(enable_peer_access, &[driver("cuCtxEnablePeerAccess", 4000)]);
    table.add(disable_peer_access, &[driver("cuCtxDisablePeerAccess", 4000)]);
    table.add(get_api_version, &[driver("cuCtxGetApiVersion", 3020)]).works_after_fault();
    table.add(get_of_stream, &[driver("cuStreamGetCtx", 9020)]);
    table.add(get_of_stream_v2, &[driver("cuStreamGetCtx_v2", 12050)]);
}

pub fn context_of(device: usize) -> ContextHandle {
    ContextHandle(FIRST_CONTEXT + device as u64)
}

fn device_of(session: &Session, context: ContextHandle) -> CallResult<usize> {
    let device = context.0.wrapping_sub(FIRST_CONTEXT) as usize;
    Status::DeviceUninitialized
        .unless(device < session.devices.count(), "that is not a context")?;
    Ok(device)
}

fn device_or_current(session: &Session, context: Option<ContextHandle>) -> CallResult<usize> {
    context.map_or(Ok(session.device()), |context| device_of(session, context))
}

fn init(_: &mut Session, flags: u32) -> CallResult {
    Status::InvalidValue.unless(flags == 0, "the flags must be 0")
}

fn retain_primary(session: &mut Session, out: Out<ContextHandle>, device: Ordinal) -> CallResult {
    let device = session.devices.check(device)?;
    session.memory.write(out, context_of(device))
}

fn release_primary(session: &mut Session, device: Ordinal) -> CallResult {
    wait::for_device(session, session.devices.check(device)?)
}

fn reset_primary(session: &mut Session, device: Ordinal) -> CallResult {
    reset(session, session.devices.check(device)?)
}

/// A primary context is always active.
fn get_primary_state(
    session: &mut Session,
    device: Ordinal,
    flags: Out<u32>,
    is_active: Out<i32>,
) -> CallResult {
    let device = session.devices.check(device)?;
    session.memory.write(flags, session.devices[device].flags)?;
    session.memory.write(is_active, 1)
}

fn set_primary_flags(session: &mut Session, device: Ordinal, flags: u32) -> CallResult {
    let device = session.devices.check(device)?;
    session.devices[device].flags = flags;
    Ok(())
}

fn create_v2(
    session: &mut Session,
    out: Out<ContextHandle>,
    _flags: Ignored,
    device: Ordinal,
) -> CallResult {
    let device = session.devices.check(device)?;
    session.threads.current_mut().push_context(device);
    session.memory.write(out, context_of(device))
}

fn create_v3(
    session: &mut Session,
    out: Out<ContextHandle>,
    _affinities: [Ignored; 2],
    flags: Ignored,
    device: Ordinal,
) -> CallResult {
    create_v2(session, out, flags, device)
}

fn create_v4(
    session: &mut Session,
    out: Out<ContextHandle>,
    _parameters: Ignored,
    flags: Ignored,
    device: Ordinal,
) -> CallResult {
    create_v2(session, out, flags, device)
}

fn destroy(session: &mut Session, context: ContextHandle) -> CallResult {
    let device = device_of(session, context)?;
    let thread = session.threads.current_mut();
    if thread.context() == Some(device) {
        thread.pop_context();
    }
    wait::for_device(session, device)
}

/// These two only count a context's users, and the primary one is never destroyed.
fn attach(session: &mut Session, out: Out<ContextHandle>, _flags: Ignored) -> CallResult {
    let is_current = session.threads.current().context().is_some();
    Status::DeviceUninitialized.unless(is_current, "no context is current")?;
    get_current(session, out)
}

fn detach(session: &mut Session, context: ContextHandle) -> CallResult {
    wait::for_device(session, device_of(session, context)?)
}

fn get_current(session: &mut Session, out: Out<ContextHandle>) -> CallResult {
    let context = session.threads.current().context().map_or(ContextHandle(0), context_of);
    session.memory.write(out, context)
}

fn set_current(session: &mut Session, context: Option<ContextHandle>) -> CallResult {
    let device = context.map(|context| device_of(session, context)).transpose()?;
    let thread = session.threads.current_mut();
    thread.pop_context();
    if let Some(device) = device {
        thread.push_context(device);
    }
    Ok(())
}

fn push_current(session: &mut Session, context: ContextHandle) -> CallResult {
    let device = device_of(session, context)?;
    session.threads.current_mut().push_context(device);
    Ok(())
}

fn pop_current(session: &mut Session, out: Option<Out<ContextHandle>>) -> CallResult {
    let device = session.threads.current_mut().pop_context();
    let device =
        device.ok_or_else(|| Status::DeviceUninitialized.because("no context is current"))?;
    session.memory.write_if_wanted(out, context_of(device))
}

fn get_device(session: &mut Session, out: Out<i32>, context: Option<ContextHandle>) -> CallResult {
    let device = device_or_current(session, context)?;
    session.memory.write(out, device as i32)
}

fn synchronize(session: &mut Session, context: Option<ContextHandle>) -> CallResult {
    wait::for_device(session, device_or_current(session, context)?)
}

fn enable_peer_access(session: &mut Session, peer: ContextHandle, flags: u32) -> CallResult {
    let peer = device_of(session, peer)?;
    session.devices.enable_peer_access(session.device(), peer, flags)
}

fn disable_peer_access(session: &mut Session, peer: ContextHandle) -> CallResult {
    let peer = device_of(session, peer)?;
    session.devices.disable_peer_access(session.device(), peer)
}

fn get_api_version(
    session: &mut Session,
    context: Option<ContextHandle>,
    out: Out<i32>,
) -> CallResult {
    device_or_current(session, context)?;
    session.memory.write(out, CUDA_VERSION)
}

fn get_of_stream(
    session: &mut Session,
    stream: StreamHandle,
    out: Out<ContextHandle>,
) -> CallResult {
    let stream = session.stream(stream)?;
    session.memory.write(out, context_of(session.streams[stream].placement.device))
}

/// No stream belongs to a green context.
fn get_of_stream_v2(
    session: &mut Session,
    stream: StreamHandle,
    out: Out<ContextHandle>,
    green_context: Option<Out<u64>>,
) -> CallResult {
    get_of_stream(session, stream, out)?;
    session.memory.write_if_wanted(green_context, 0)
}
