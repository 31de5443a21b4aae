//! What a session leaves behind: its findings, its timeline and its totals.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use warpcamp_emulator::{Fuel, Touch};
use warpcamp_launch::Profile;
use warpcamp_model::Seconds;

use super::call_log::LoggedCall;
use super::heap::Heap;
use crate::api::Role;
use crate::ending::Signal;
use crate::exchange::Ledger;
use crate::figures::Nanos;
use crate::findings::{AtCall, FindingLog, Site, UnresolvedFinding};
use crate::gaps;
use crate::journal::Journal;
use crate::session::Caller;
use crate::settings::Settings;
use crate::timeline::{Queued, Span, Track};

/// A longer timeline keeps only the GPUs' work.
const MAX_SPANS_WITH_CALLS: usize = 500_000;
const MAX_FAILED_LOOK_UPS: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// How many launches ran only in part.
    pub sampled_launches: usize,
    /// The most memory that any one GPU held.
    pub peak_bytes: u64,
    /// By GPU: what its copies and kernels, and others', took from it to another GPU or the host.
    pub sent_bytes: BTreeMap<usize, u64>,
    /// When the host began each wait that left the GPUs with nothing to do.
    pub drains: Vec<Nanos>,
    /// For how long a script slept, or waited for a loader's workers.
    pub slept: Nanos,
}

#[derive(Default)]
pub struct Recorder {
    pub findings: FindingLog,
    /// These count only if the program ends well.
    pub leaks: Vec<UnresolvedFinding>,
    /// Whether memory was still allocated at the end.
    pub has_leaked: bool,
    /// The calls that `cuGetProcAddress` did not find, and where the last was looked up.
    failed_look_ups: Vec<String>,
    last_look_up: Site,
    pub ignores_look_ups: bool,

    pub spans: Vec<Span>,
    /// For the advice on streams.
    pub queue: Vec<Queued>,
    /// Of the host's time and of all the work.
    pub end: Nanos,
    pub launches: Vec<(Arc<Profile>, Seconds)>,
    pub totals: Totals,
    pub nvml_percent: Option<u32>,
    pub ledger: Option<Ledger>,
    pub journal: Option<Journal>,
    /// While a profiler in the program wants it.
    pub call_log: Option<Vec<LoggedCall>>,

    pub signal: Option<Signal>,
    /// The call in the middle of which the process went away.
    pub last_call: Option<Caller>,
    /// The session ended the process.
    pub is_stopped: bool,
}

impl Recorder {
    pub fn new(settings: &Settings) -> Self {
        Self {
            ledger: settings.brief.clone().map(Ledger::new),
            journal: settings.invocation.clone().map(Journal::new),
            ..Self::default()
        }
    }

    /// The host's time in a call. The calls of a loop at one site become one span.
    pub fn add_call(&mut self, caller: &Caller, track: Track, time: Range<Nanos>) {
        if time.is_empty() || self.spans.len() > MAX_SPANS_WITH_CALLS {
            return;
        }
        match self.spans.last_mut() {
            Some(last)
                if last.site == caller.site && last.track == track && last.end == time.start =>
            {
                last.end = time.end;
            }
            _ => self.spans.push(Span {
                site: caller.site,
                is_copy_call: caller.traits.role == Role::Copy,
                ..Span::new(track, caller.traits.title.into(), time)
            }),
        }
    }

    /// The spans from `first_span` on are the call's.
    pub fn log_call(&mut self, caller: &Caller, time: Range<Nanos>, first_span: usize) {
        if let Some(log) = self.call_log.as_mut().filter(|_| !time.is_empty()) {
            log.push(LoggedCall::new(caller.traits.title, time, &self.spans[first_span..]));
        }
    }

    /// A GPU's time on one piece of work.
    pub fn add_work<'a>(&mut self, span: Span, touches: impl Iterator<Item = &'a Touch> + Clone) {
        if let Some(journal) = &mut self.journal
            && (span.routine.is_some() || span.track == Track::Collectives)
        {
            journal.note_library(span.name.clone(), span.site);
        }
        if let Some(ledger) = &mut self.ledger {
            ledger.note_work(self.spans.len(), touches);
        }
        self.spans.push(span);
    }

    /// Gives the NVTX range's number.
    pub fn open_range(&mut self, name: &str, now: Nanos) -> usize {
        self.spans.push(Span::new(Track::Range, name.into(), now..now));
        self.spans.len() - 1
    }

    pub fn close_range(&mut self, range: usize, now: Nanos) {
        if let Some(span) = self.spans.get_mut(range).filter(|span| span.track == Track::Range) {
            span.end = now;
        }
    }

    pub fn count_sent(&mut self, device: usize, bytes: u64) {
        *self.totals.sent_bytes.entry(device).or_default() += bytes;
    }

    pub fn add_failed_look_up(&mut self, call: String, site: Site) {
        if self.failed_look_ups.len() < MAX_FAILED_LOOK_UPS && !self.failed_look_ups.contains(&call)
        {
            self.failed_look_ups.push(call);
            self.last_look_up = site;
        }
    }

    /// Once the process has gone. `fuel` is what its kernels used.
    pub fn finish(&mut self, end: Nanos, heap: &Heap, fuel: Fuel) {
        self.end = end;
        self.totals.peak_bytes = heap.peak_bytes();
        let unfreed = heap.leaks();
        self.has_leaked = !unfreed.is_empty();
        self.leaks.extend(unfreed);
        self.findings.allocation_sites.clone_from(&heap.sites);
        if let Some(journal) = &mut self.journal {
            journal.finish(heap, fuel);
        }
        if !self.failed_look_ups.is_empty() && !self.ignores_look_ups {
            let gap = gaps::failed_look_ups(&self.failed_look_ups).at_call(self.last_look_up, "");
            self.findings.entries.insert(0, gap);
        }
    }
}
