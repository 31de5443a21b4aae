//! Streams, and the host's functions that run in them.

use super::prelude::*;
use crate::state::clock::Timestamp;
use crate::state::streams::NON_BLOCKING;
use crate::work::{self, Work, wait};

pub fn declare(table: &mut Table) {
    table.add(create, &[runtime("cudaStreamCreate")]);
    let calls = [runtime("cudaStreamCreateWithFlags"), driver("cuStreamCreate", 2000)];
    table.add(create_with_flags, &calls);
    let calls =
        [runtime("cudaStreamCreateWithPriority"), driver("cuStreamCreateWithPriority", 5050)];
    table.add(create_with_priority, &calls);
    table.add(destroy, &[runtime("cudaStreamDestroy"), driver("cuStreamDestroy_v2", 4000)]);
    table.add(get_flags, &[runtime("cudaStreamGetFlags"), driver("cuStreamGetFlags", 5050)]);
    table.add(
        get_priority,
        &[runtime("cudaStreamGetPriority"), driver("cuStreamGetPriority", 5050)],
    );
    table.add(get_device, &[runtime("cudaStreamGetDevice"), driver("cuStreamGetDevice", 12080)]);
    table.add(get_id, &[runtime("cudaStreamGetId"), driver("cuStreamGetId", 12000)]);
    table.add(set_attribute, &[runtime("cudaStreamSetAttribute")]);
    table
        .add(synchronize, &[runtime("cudaStreamSynchronize"), driver("cuStreamSynchronize", 2000)]);
    table.add(query, &[runtime("cudaStreamQuery"), driver("cuStreamQuery", 2000)]);
    table.add(
        launch_host_function,
        &[runtime("cudaLaunchHostFunc"), driver("cuLaunchHostFunc", 10000)],
    );
    table.add(launch_host_function_v2, &[driver("cuLaunchHostFunc_v2", 13010)]);
    table.add(
        add_callback,
        &[runtime("cudaStreamAddCallback"), driver("cuStreamAddCallback", 5000)],
    );
}

fn create(session: &mut Session, out: Out<StreamHandle>) -> CallResult {
    create_with_priority(session, out, 0, 0)
}

fn create_with_flags(session: &mut Session, out: Out<StreamHandle>, flags: u32) -> CallResult {
    create_with_priority(session, out, flags, 0)
}

fn create_with_priority(
    session: &mut Session,
    out: Out<StreamHandle>,
    flags: u32,
    priority: i32,
) -> CallResult {
    Status::InvalidValue.unless(flags <= NON_BLOCKING, "those are not a stream's flags")?;
    session.host.spend(session.setup.figures.submit_kernel_us);
    session.races.note_setup_call();
    let stream = session.streams.create(session.device(), flags, priority);
    session.memory.write(out, stream.handle())
}

fn destroy(session: &mut Session, stream: StreamHandle) -> CallResult {
    session.streams.destroy(stream)
}

fn get_flags(session: &mut Session, stream: StreamHandle, out: Out<u32>) -> CallResult {
    let stream = session.stream(stream)?;
    session.memory.write(out, session.streams[stream].flags)
}

fn get_priority(session: &mut Session, stream: StreamHandle, out: Out<i32>) -> CallResult {
    let stream = session.stream(stream)?;
    session.memory.write(out, session.streams[stream].priority)
}

fn get_device(session: &mut Session, stream: StreamHandle, out: Out<i32>) -> CallResult {
    let stream = session.stream(stream)?;
    session.memory.write(out, session.streams[stream].placement.device as i32)
}

fn get_id(session: &mut Session, stream: StreamHandle, out: Out<u64>) -> CallResult {
    let stream = session.stream(stream)?;
    session.memory.write(out, stream.handle().0)
}

/// The attributes are advice on the L2 and on how to wait, which changes nothing here.
fn set_attribute(
    session: &mut Session,
    stream: StreamHandle,
    _attribute: Ignored,
    _value: Ignored,
) -> CallResult {
    session.stream(stream).map(drop)
}

fn synchronize(session: &mut Session, stream: StreamHandle) -> CallResult {
    let end = end_of_stream(session, stream)?;
    wait::until(session, &end)
}

fn query(session: &mut Session, stream: StreamHandle) -> CallResult {
    let end = end_of_stream(session, stream)?;
    wait::poll(session, &end)
}

fn end_of_stream(session: &mut Session, stream: StreamHandle) -> CallResult<Timestamp> {
    let stream = session.stream(stream)?;
    let why = "a stream cannot be waited for while it is being captured";
    session.streams.forbid_capture_of(stream, Status::StreamCaptureUnsupported, why)?;
    session.streams.ready(stream, session.host.now())
}

fn launch_host_function(
    session: &mut Session,
    stream: StreamHandle,
    FunctionPtr(function): FunctionPtr,
    data: u64,
) -> CallResult {
    work::submit(session, stream, Work::Callback { function, arguments: [data, 0, 0] }).map(drop)
}

fn launch_host_function_v2(
    session: &mut Session,
    stream: StreamHandle,
    function: FunctionPtr,
    data: u64,
    _how_to_wait: Ignored,
) -> CallResult {
    launch_host_function(session, stream, function, data)
}

fn add_callback(
    session: &mut Session,
    stream: StreamHandle,
    FunctionPtr(function): FunctionPtr,
    data: u64,
    _flags: Ignored,
) -> CallResult {
    let success = 0;
    let arguments = [stream.0, success, data];
    work::submit(session, stream, Work::Callback { function, arguments }).map(drop)
}
