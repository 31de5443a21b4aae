//! Events.

use super::prelude::*;
use crate::figures::Nanos;
use crate::state::events::{Event, Recording};
use crate::work::wait;

pub fn declare(table: &mut Table) {
    table.add(create, &[runtime("cudaEventCreate")]);
    let calls = [runtime("cudaEventCreateWithFlags"), driver("cuEventCreate", 2000)];
    table.add(create_with_flags, &calls);
    table.add(destroy, &[runtime("cudaEventDestroy"), driver("cuEventDestroy_v2", 4000)]);
    table.add(record, &[runtime("cudaEventRecord"), driver("cuEventRecord", 2000)]);
    table.add(
        record_with_flags,
        &[runtime("cudaEventRecordWithFlags"), driver("cuEventRecordWithFlags", 11010)],
    );
    table.add(wait_in_stream, &[runtime("cudaStreamWaitEvent"), driver("cuStreamWaitEvent", 3020)]);
    table.add(synchronize, &[runtime("cudaEventSynchronize"), driver("cuEventSynchronize", 2000)]);
    table.add(query, &[runtime("cudaEventQuery"), driver("cuEventQuery", 2000)]);
    let calls = [
        runtime("cudaEventElapsedTime"),
        driver("cuEventElapsedTime", 2000),
        driver("cuEventElapsedTime_v2", 12080),
    ];
    table.add(get_elapsed_time, &calls);
}

fn create(session: &mut Session, out: Out<EventHandle>) -> CallResult {
    create_with_flags(session, out, 0)
}

fn create_with_flags(session: &mut Session, out: Out<EventHandle>, flags: u32) -> CallResult {
    session.host.spend(session.setup.figures.call_us);
    let event = session.events.create(session.device(), flags);
    session.memory.write(out, event)
}

fn destroy(session: &mut Session, event: EventHandle) -> CallResult {
    session.events.destroy(event)
}

fn record(session: &mut Session, event: EventHandle, stream: StreamHandle) -> CallResult {
    let stream = session.stream(stream)?;
    let event = session.events.get_mut(event)?;
    let are_together = event.device == session.streams[stream].placement.device;
    let why = "the event and the stream were created on different GPUs";
    Status::InvalidResourceHandle.unless(are_together, why)?;
    if let Some(capture) = &session.streams[stream].capture {
        event.recording = Recording::InCapture(capture.clone());
        return Ok(());
    }
    session.host.spend(session.setup.figures.call_us);
    let ready = session.streams.ready(stream, session.host.now())?;
    session.streams.advance(stream, &ready);
    event.recording = Recording::At(ready);
    Ok(())
}

fn record_with_flags(
    session: &mut Session,
    event: EventHandle,
    stream: StreamHandle,
    _flags: Ignored,
) -> CallResult {
    record(session, event, stream)
}

fn wait_in_stream(
    session: &mut Session,
    stream: StreamHandle,
    event: EventHandle,
    _flags: Ignored,
) -> CallResult {
    let stream = session.stream(stream)?;
    match &session.events.get(event)?.recording {
        Recording::Never => Ok(()),
        Recording::InCapture(capture) => session.streams.join_capture(stream, capture.clone()),
        Recording::At(timestamp) => {
            let why = "a captured stream waits for an event from outside the capture";
            session.streams.forbid_capture_of(stream, Status::StreamCaptureIsolation, why)?;
            session.host.spend(session.setup.figures.call_us);
            session.streams.advance(stream, timestamp);
            Ok(())
        }
    }
}

fn synchronize(session: &mut Session, event: EventHandle) -> CallResult {
    let timestamp = session.events.get(event)?.timestamp()?;
    wait::until(session, &timestamp.unwrap_or_default())
}

fn query(session: &mut Session, event: EventHandle) -> CallResult {
    let timestamp = session.events.get(event)?.timestamp()?;
    wait::poll(session, &timestamp.unwrap_or_default())
}

fn get_elapsed_time(
    session: &mut Session,
    milliseconds: Out<f32>,
    start: EventHandle,
    end: EventHandle,
) -> CallResult {
    let start = session.events.get(start)?;
    let start_time = time_of(start)?;
    let end = session.events.get(end)?;
    let end_time = time_of(end)?;
    let why = "the events are on different GPUs";
    Status::InvalidResourceHandle.unless(start.device == end.device, why)?;
    session.host.spend(session.setup.figures.call_us);
    let why = "an event has not happened yet; wait for it with cudaEventSynchronize";
    Status::NotReady.unless(start_time.max(end_time) <= session.host.time(), why)?;
    session.memory.write(milliseconds, ((end_time as f64 - start_time as f64) / 1e6) as f32)
}

fn time_of(event: &Event) -> CallResult<Nanos> {
    Status::InvalidResourceHandle.unless(event.is_timed, "an event has timing disabled")?;
    match event.timestamp()? {
        Some(timestamp) => Ok(timestamp.time),
        None => Err(Status::InvalidResourceHandle.because("an event has never been recorded")),
    }
}
