//! The ways in which the host waits for queued work.

use crate::figures::micros;
use crate::session::Session;
use crate::state::clock::Timestamp;
use crate::status::{CallError, CallResult, Status};
use crate::timeline::Track;

/// After this many polls in a row each takes longer, so that a long wait needs few.
const QUICK_POLLS: u32 = 64;

/// The host learns that some work is done, without spending any time on it.
pub fn observe(session: &mut Session, done: &Timestamp) {
    session.host.observe(done);
    session.races.retire(session.host.now());
}

pub fn until(session: &mut Session, done: &Timestamp) -> CallResult {
    if done.time >= session.streams.end_of_all() {
        session.recorder.totals.drains.push(session.host.time());
    }
    let figures = &session.setup.figures;
    session.host.spend(figures.call_us);
    if done.time > session.host.time() {
        session.host.set_time(done.time + micros(figures.wake_us));
        session.host.track = Track::Wait;
    }
    observe(session, done);
    session.polls.retire(session.host.now());
    flush_printed(session).map(drop)
}

pub fn for_device(session: &mut Session, device: usize) -> CallResult {
    session.forbid_capture()?;
    until(session, &session.streams.end_of_device(device))
}

/// Polling takes time, so a loop that polls comes to an end.
pub fn poll(session: &mut Session, done: &Timestamp) -> CallResult {
    let polls = &mut session.threads.current_mut().polls;
    if done.time <= session.host.time() {
        *polls = 0;
        return until(session, done);
    }
    *polls += 1;
    let slowdown = polls.div_ceil(QUICK_POLLS);
    session.host.spend(session.setup.figures.call_us * f64::from(slowdown));
    session.host.track = Track::Wait;
    Err(CallError::Unreported(Status::NotReady))
}

/// Passes on what kernels have printed, and says whether there was anything.
pub fn flush_printed(session: &mut Session) -> CallResult<bool> {
    let text = session.devices.take_printed();
    if text.is_empty() {
        return Ok(false);
    }
    session.memory.connection().print(&text)?;
    Ok(true)
}
