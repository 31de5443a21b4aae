//! The loop that answers one process's calls, and what is done around every handler.

use std::sync::atomic::Ordering::Relaxed;

use warpcamp_diagnostics::{Finding, Kind};

use crate::api::{self, Handler, Role, without_version};
use crate::connection::Request;
use crate::findings::AtCall;
use crate::gaps;
use crate::session::{Caller, Session};
use crate::state::recorder::Recorder;
use crate::status::{CallError, CallResult, Library, Status};
use crate::timeline::Track;

/// What becomes of a request.
enum Response {
    Return(u64),
    Retry,
    Quit,
    /// The process is gone, or does not follow the protocol.
    HangUp,
}

/// Until the process ends, or has to be ended.
pub fn serve(mut session: Session) -> Recorder {
    while let Ok(request) = session.memory.connection().next_request() {
        let response = answer(&mut session, request);
        let connection = session.memory.connection();
        let is_delivered = match response {
            Response::Return(value) => connection.finish(value, session.host.time()).is_ok(),
            Response::Retry => connection.retry().is_ok(),
            Response::Quit => connection.quit().is_ok(),
            Response::HangUp => false,
        };
        if !is_delivered {
            session.recorder.last_call = Some(session.caller);
            break;
        }
        if session.recorder.is_stopped {
            break;
        }
    }
    let end = session.host.time().max(session.streams.end_of_all());
    session.recorder.finish(end, &session.memory.heap, session.history.fuel);
    // After a fault, every call to free memory fails.
    if (0..session.devices.count()).any(|device| session.devices[device].has_faulted()) {
        session.recorder.leaks.clear();
    }
    session.recorder
}

fn answer(session: &mut Session, request: Request) -> Response {
    let Some(call) = api::calls().get(request.call) else { return Response::HangUp };
    let Some(handler) = call.handler.as_ref().filter(|_| call.words() == request.arguments.len())
    else {
        return Response::HangUp;
    };
    session.threads.switch_to(request.thread);
    session.caller = Caller {
        traits: call.traits,
        site: session.recorder.findings.site(request.frames),
        thread: request.thread,
        is_only_thread: request.is_only_thread,
        has_per_thread_stream: request.has_per_thread_stream
            || session.setup.has_per_thread_streams,
    };
    session.host.track = Track::Call;

    let start = session.host.time();
    let first_span = session.recorder.spans.len();
    let result = check_limits(session).and_then(|()| run(session, handler, &request.arguments));
    let result = session.races.update_guards(&mut session.memory).and(result);
    session.recorder.log_call(&session.caller, start..session.host.time(), first_span);
    session.recorder.add_call(&session.caller, session.host.track, start..session.host.time());
    match result {
        Ok(value) => Response::Return(value),
        Err(error) => handle_error(session, error),
    }
}

/// The calls that work after a fault are spared, as a program makes them while it is being ended.
fn check_limits(session: &Session) -> CallResult {
    let setup = &session.setup;
    let limit = setup.settings.limits.calls;
    let calls_before = setup.calls.fetch_add(1, Relaxed);
    let hang = |message: String, label| {
        Err(CallError::fatal(
            Finding::error(Kind::Hang, message).at_call(session.caller.site, label),
        ))
    };
    if session.caller.traits.works_after_fault {
        Ok(())
    } else if setup.is_cancelled.load(Relaxed) {
        // Whoever cancelled the run knows why, and gives this its message.
        hang(String::new(), "still running here")
    } else if calls_before >= limit {
        hang(format!("the program has made {limit} CUDA calls, and still goes on"), "the last")
    } else {
        Ok(())
    }
}

fn run(session: &mut Session, handler: &Handler, arguments: &[u64]) -> CallResult<u64> {
    session.polls.check_host(&mut session.memory, session.caller.site)?;
    if session.caller.traits.works_after_fault {
        return handler.run(session, arguments);
    }
    session.require_no_fault()?;
    let result = handler.run(session, arguments);
    // The call may have waited for a kernel that faults.
    if let Ok(_) | Err(CallError::Unreported(_)) = result {
        session.require_no_fault()?;
    }
    result
}

fn handle_error(session: &mut Session, error: CallError) -> Response {
    let Caller { traits, site, .. } = session.caller;
    let findings = &mut session.recorder.findings;
    let status = match error {
        CallError::Unreported(status) => status,
        CallError::Failed(status, why) => {
            // A program may fail a call on purpose, so this is only advice.
            let kind = if traits.role == Role::Launch { Kind::Launch } else { Kind::Api };
            let (name, _) = traits.library.describe(traits.library.number(status));
            let message = format!("{} fails with {name}: {why}", without_version(traits.title));
            findings.add(Finding::advice(kind, message).at_call(site, ""));
            status
        }
        CallError::Unsupported(what) if traits.may_be_probed => {
            findings.add(gaps::declined(&what).at_call(site, ""));
            Status::NotSupported
        }
        CallError::Unsupported(what) => {
            findings.add(gaps::fatal(&what).at_call(site, ""));
            return stop(session);
        }
        CallError::Fatal(finding) => {
            findings.add(*finding);
            return stop(session);
        }
        CallError::Stopped => return stop(session),
        CallError::Blocked => return Response::Retry,
        CallError::Disconnected => return Response::HangUp,
    };
    if traits.library == Library::Runtime && status != Status::NotReady {
        session.threads.current_mut().last_error = Some(status);
    }
    Response::Return(traits.library.number(status).into())
}

fn stop(session: &mut Session) -> Response {
    session.recorder.is_stopped = true;
    Response::Quit
}
