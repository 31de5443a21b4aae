//! Advice on work in the default stream that keeps other streams from overlapping.
//!
//! Each burst of work, from an idle GPU to the next, is scheduled twice more. In both schedules a
//! piece of work waits for the host to queue it, for its stream, for its engine, and for the work
//! whose data it uses. In only one do the default stream and the blocking streams also wait for
//! each other. The gain is the difference.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use warpcamp_diagnostics::{Cause, Finding, Gain, Kind};
use warpcamp_emulator::Touch;

use super::{Span, Timeline};
use crate::figures::Nanos;
use crate::findings::{AtCall, UnresolvedFinding};
use crate::state::engine::Engine;
use crate::state::layout::extent_of;

/// Work is compared with so many pieces before it. Any that are older have long ended.
const LOOK_BACK: usize = 64;
const MAX_SITES: usize = 3;

/// What a piece of work's span does not say of why it ran when it did.
pub struct Queued {
    /// Its index in the timeline.
    span: usize,
    /// By the host's clock.
    queued_at: Nanos,
    /// Of its engine.
    share: u32,
    /// Its stream waits for the default stream, and that for it.
    is_blocking: bool,
    /// Each with whether it is written.
    extents: Vec<(Range<u64>, bool)>,
}

impl Queued {
    pub fn new(
        span: usize,
        queued_at: Nanos,
        share: u32,
        is_blocking: bool,
        touches: &[Touch],
    ) -> Self {
        let extents =
            touches.iter().map(|touch| (extent_of(touch), touch.usage.writes())).collect();
        Self { span, queued_at, share, is_blocking, extents }
    }

    fn shares_data_with(&self, other: &Self) -> bool {
        self.extents.iter().any(|(own, writes)| {
            other.extents.iter().any(|(theirs, they_write)| {
                (*writes || *they_write) && own.start < theirs.end && theirs.start < own.end
            })
        })
    }
}

impl Timeline {
    /// `queue` is in the order in which the host queued it.
    pub(crate) fn default_stream_advice(&self, queue: &[Queued]) -> Option<UnresolvedFinding> {
        let mut saved = 0;
        let mut culprits: Vec<&Span> = Vec::new();
        for burst in self.bursts(queue) {
            let gain = self.end_of(burst, true).saturating_sub(self.end_of(burst, false));
            if gain > 0 && self.window.contains(&self.spans[burst[0].span].start) {
                saved += gain;
                culprits.extend(self.in_the_way(burst));
            }
        }
        let change = "if the program keeps that work out of the default stream";
        let gain = Gain::new(Cause::DefaultStream, change, saved as f64 / 1e9, self.seconds().0);
        if !gain.is_worth_saying() {
            return None;
        }

        let are_kernels = culprits.iter().all(|span| span.track.is_kernel());
        let subject = if are_kernels { "kernels are" } else { "work is" };
        let message = format!(
            "{subject} on the default stream, which waits for the other streams and makes them wait"
        );
        let help = "name the stream that has its data: in the fourth place of <<<…>>>, or as the \
                    last argument of an Async call";
        let finding = Finding::advice(Kind::DefaultStream, message).help(help).gaining(gain);
        let mut counts = BTreeMap::new();
        for span in culprits {
            *counts.entry(span.site).or_insert(0) += 1;
        }
        let mut sites: Vec<_> = counts.into_iter().collect();
        sites.sort_by_key(|&(_, count)| Reverse(count));
        let mut advice = UnresolvedFinding::from(finding);
        for (site, count) in sites.into_iter().take(MAX_SITES) {
            let times = if count == 1 { "once".into() } else { format!("{count} times") };
            advice = advice.at_call(site, format!("this goes to the default stream, {times}"));
        }
        Some(advice)
    }

    fn bursts<'a>(&self, queue: &'a [Queued]) -> impl Iterator<Item = &'a [Queued]> {
        let mut end = 0;
        queue.chunk_by(move |last, next| {
            end = self.spans[last.span].end.max(end);
            next.queued_at < end
        })
    }

    /// The burst's work in the default stream, but for any that only opens it.
    fn in_the_way(&self, burst: &[Queued]) -> Vec<&Span> {
        let spans = || burst.iter().map(|queued| &self.spans[queued.span]);
        let is_default = |span: &&Span| span.stream == 0;
        let later: Vec<_> = spans().skip_while(is_default).filter(is_default).collect();
        if later.is_empty() { spans().filter(is_default).collect() } else { later }
    }

    /// When the burst would end, if the default stream did or did not synchronise with the others.
    fn end_of(&self, burst: &[Queued], synchronises: bool) -> Nanos {
        let mut engines: HashMap<_, Engine> = HashMap::new();
        // By device and stream; and by device, for all its blocking streams together.
        let mut stream_ends: HashMap<_, Nanos> = HashMap::new();
        let mut blocking_ends: HashMap<_, Nanos> = HashMap::new();
        let mut ends = Vec::new();
        for (index, work) in burst.iter().enumerate() {
            let Span { device, stream, track, start, end, .. } = self.spans[work.span];
            let end_in = |stream| stream_ends.get(&(device, stream)).copied().unwrap_or(0);
            let mut ready = work.queued_at.max(end_in(stream));
            if synchronises && stream == 0 {
                ready = ready.max(blocking_ends.get(&device).copied().unwrap_or(0));
            } else if synchronises && work.is_blocking {
                ready = ready.max(end_in(0));
            }
            for earlier in index.saturating_sub(LOOK_BACK)..index {
                if work.shares_data_with(&burst[earlier]) {
                    ready = ready.max(ends[earlier]);
                }
            }

            let nanos = end - start;
            let engine = engines.entry((device, track)).or_default();
            let start = engine.earliest(ready, nanos, work.share);
            engine.reserve(start, nanos, work.share);
            ends.push(start + nanos);
            stream_ends.insert((device, stream), start + nanos);
            if work.is_blocking {
                let latest = blocking_ends.entry(device).or_default();
                *latest = (start + nanos).max(*latest);
            }
        }
        ends.into_iter().max().unwrap_or(0)
    }
}
