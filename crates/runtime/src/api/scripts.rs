//! What the Python package asks of any script: its files, its sleeps, its failure, and a log for profilers.

use warpcamp_diagnostics::{Finding, Kind, Location};

use super::prelude::*;
use crate::figures::Nanos;
use crate::timeline::Track;

/// A script that sleeps for longer is as good as stopped.
const MAX_SLEEP: Nanos = 1_000_000 * 1_000_000_000;
/// What a graded script may fail by. The package numbers them in this order.
const FAILURES: [Kind; 3] = [Kind::Compile, Kind::Crash, Kind::Requirement];
const MAX_MESSAGE_CHARS: usize = 1000;

pub fn declare(table: &mut Table) {
    let ours = |symbol| runtime(symbol).undocumented();
    table.add_written_in_cpp(&[ours("warpcampTracePython"), ours("warpcampClock")]);
    table.add(add_file, &[internal("warpcampSourceFile", Library::Runtime)]).works_after_fault();
    let sleeps = [
        ours("warpcampSleep").titled("time.sleep"),
        ours("warpcampAwaitBatch").titled("the DataLoader"),
    ];
    table.add(sleep, &sleeps).works_after_fault();
    table.add(fail, &[ours("warpcampScriptFailure")]).works_after_fault();
    table.add(start_log, &[ours("warpcampStartCallLog")]).works_after_fault();
    table.add(take_log, &[ours("warpcampTakeCallLog")]).works_after_fault();
}

/// Gives what a frame in this file is, less its line; or 0 if the file is not the user's.
fn add_file(session: &mut Session, path: TextPtr) -> CallResult<u64> {
    let path = session.memory.read_text(path)?;
    let name = session.setup.interpreter.as_ref().and_then(|it| it.own_file(&path));
    Ok(name.map_or(0, |name| session.recorder.findings.add_script(name)))
}

fn sleep(session: &mut Session, nanos: Nanos) -> CallResult {
    let nanos = nanos.min(MAX_SLEEP);
    session.host.set_time(session.host.time().saturating_add(nanos));
    session.recorder.totals.slept = session.recorder.totals.slept.saturating_add(nanos);
    session.host.track = Track::Wait;
    Ok(())
}

/// Ends the script. `line` is 0 if the failure has none.
fn fail(
    session: &mut Session,
    kind: u32,
    message: TextPtr,
    path: TextPtr,
    line: u32,
) -> CallResult {
    // What follows from a kernel's fault would only bury that.
    if session.sticky_error().is_some() {
        return Err(CallError::Stopped);
    }
    let kind = FAILURES.get(kind as usize).copied().unwrap_or(Kind::Crash);
    let message = session.memory.read_text(message)?;
    let message: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
    let path = session.memory.read_text(path)?;
    let file = session.setup.interpreter.as_ref().and_then(|it| it.own_file(&path));
    let location = file.filter(|_| line > 0).map(|file| Location { file, line });
    Err(CallError::fatal(Finding::error(kind, message).at(location, "")))
}

fn start_log(session: &mut Session) -> CallResult {
    session.recorder.call_log = Some(Vec::new());
    Ok(())
}

/// As JSON.
fn take_log(session: &mut Session) -> CallResult<String> {
    let log = session.recorder.call_log.take().unwrap_or_default();
    Ok(serde_json::to_string(&log).expect("it is plain data"))
}
