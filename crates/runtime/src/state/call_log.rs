//! Each call with the work that it queued, for a profiler in the program's own process.

use std::ops::Range;
use std::time::SystemTime;

use serde::Serialize;

use crate::figures::Nanos;
use crate::timeline::Span;

#[derive(Serialize)]
pub struct LoggedCall {
    name: &'static str,
    /// On this machine's clock, by which the profiler matches it with its own events.
    unix_nanos: u64,
    start: Nanos,
    end: Nanos,
    work: Vec<LoggedWork>,
}

#[derive(Serialize)]
struct LoggedWork {
    name: String,
    start: Nanos,
    end: Nanos,
    device: usize,
    stream: u32,
    is_kernel: bool,
    is_estimate: bool,
}

impl LoggedCall {
    /// `spans` are those that the call has added to the timeline.
    pub fn new(name: &'static str, Range { start, end }: Range<Nanos>, spans: &[Span]) -> Self {
        let unix_nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let work = spans.iter().filter(|span| !span.track.is_hosts()).map(|span| LoggedWork {
            name: span.name.to_string(),
            start: span.start,
            end: span.end,
            device: span.device,
            stream: span.stream,
            is_kernel: span.track.is_kernel(),
            is_estimate: span.is_estimate,
        });
        Self { name, unix_nanos, start, end, work: work.collect() }
    }
}
