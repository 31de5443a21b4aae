//! A timeline in the Trace Event Format, which Perfetto and Chrome open.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Span, Timeline, Track};
use crate::figures::Nanos;

/// Of what we add to that format.
const VERSION: u32 = 1;
/// The numbers of the format's processes and threads.
const HOST: usize = 1;
const FIRST_GPU: usize = 2;
const FIRST_THREAD: usize = 1000;

/// One of the format's threads.
struct Row {
    process: usize,
    name: String,
    /// Of its last span.
    end: Nanos,
}

impl Timeline {
    /// The host and each GPU are processes, and each stream is a thread.
    pub fn trace(&self) -> Value {
        let basis = if self.is_measured { "measured" } else { "predicted" };
        let mut spans: Vec<_> = self.spans.iter().collect();
        spans.sort_by_key(|span| span.start);
        let mut rows: Vec<Row> = Vec::new();
        let mut events = Vec::new();
        for span in spans {
            let (process, name) = row_of(span);
            // Perfetto drops spans that overlap in one thread, as the branches of a graph may.
            let is_free =
                |row: &Row| row.process == process && row.name == name && row.end <= span.start;
            let index = rows.iter().position(is_free).unwrap_or(rows.len());
            if index == rows.len() {
                rows.push(Row { process, name, end: 0 });
            }
            rows[index].end = span.end;
            events.push(json!({
                "name": &*span.name,
                "cat": if span.is_estimate { "kernel,estimate" } else { category(span.track) },
                "ph": "X",
                "ts": span.start as f64 / 1e3,
                "dur": (span.end - span.start) as f64 / 1e3,
                "pid": process,
                "tid": FIRST_THREAD + index,
            }));
        }
        for process in rows.iter().map(|row| row.process).collect::<BTreeSet<_>>() {
            let name = match process {
                HOST => "Host".into(),
                _ => format!("GPU {}", process - FIRST_GPU),
            };
            events.push(label("process_name", process, 0, &format!("{name} ({basis})")));
        }
        for (index, row) in rows.iter().enumerate() {
            events.push(label("thread_name", row.process, FIRST_THREAD + index, &row.name));
        }
        json!({
            "traceEvents": events,
            "displayTimeUnit": "ns",
            "otherData": {"version": VERSION, "basis": basis},
        })
    }
}

fn label(what: &str, process: usize, thread: usize, name: &str) -> Value {
    json!({"name": what, "ph": "M", "pid": process, "tid": thread, "args": {"name": name}})
}

/// The process that the span goes in, and the name of its thread.
fn row_of(span: &Span) -> (usize, String) {
    match (span.track, span.stream) {
        (Track::Range, _) => (HOST, "NVTX".into()),
        (track, _) if track.is_hosts() => (HOST, "CUDA calls".into()),
        (_, 0) => (FIRST_GPU + span.device, "default stream".into()),
        (_, number) => (FIRST_GPU + span.device, format!("stream {number}")),
    }
}

fn category(track: Track) -> &'static str {
    match track {
        Track::Range => "nvtx",
        Track::Call | Track::Allocation | Track::Wait => "api",
        Track::Kernels => "kernel",
        Track::Collectives => "nccl",
        Track::ToGpu | Track::WithinGpu | Track::ToPeer | Track::ToHost => "memcpy",
    }
}
