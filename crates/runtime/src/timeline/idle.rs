//! Advice on the calls that the host was in while no kernel ran anywhere.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use warpcamp_diagnostics::{Finding, Kind};

use super::{Timeline, Track, covered};
use crate::figures::Nanos;
use crate::findings::{AtCall, Site, UnresolvedFinding};

/// A cause of less idle time than this share is not worth a word.
const WORTH_SAYING: f64 = 0.04;
const MAX_CAUSES: usize = 3;

/// All the calls by one name from one site.
struct Cause<'a> {
    site: Site,
    name: &'a str,
    is_copy: bool,
    /// A call that waits only now and then counts as one that waits.
    track: Track,
    idle: Nanos,
}

impl Cause<'_> {
    fn remedy(&self) -> &'static str {
        match self.track {
            Track::Allocation => "allocate once, before the work starts, and reuse it",
            _ if self.is_copy => {
                "copy from pinned memory with cudaMemcpyAsync, in another stream than the one that \
                 is computing"
            }
            Track::Wait => "queue the next work before you wait for the last",
            _ => "launch fewer, larger kernels, or replay them from a graph",
        }
    }

    fn remedy_in_pytorch(&self) -> &'static str {
        match self.track {
            Track::Allocation => {
                "warm up first, keep the shapes the same, and do not empty the cache"
            }
            _ if self.is_copy => "pin the host's memory, and copy with `non_blocking=True`",
            Track::Wait => {
                "keep values on the GPU until they are needed, and give a slow DataLoader workers"
            }
            _ => {
                "use fewer, larger operators, fuse them with torch.compile, or replay a CUDA graph"
            }
        }
    }
}

impl Timeline {
    pub(crate) fn idle_advice(&self) -> Option<UnresolvedFinding> {
        let busy = self.union(|span| span.track.is_kernel());
        let mut causes = BTreeMap::new();
        let calls = self.spans.iter().filter(|it| it.track.is_hosts() && it.track != Track::Range);
        for call in calls {
            let part = call.start.max(self.window.start)..call.end.min(self.window.end);
            if part.is_empty() {
                continue;
            }
            let cause = causes.entry((call.site, &call.name)).or_insert(Cause {
                site: call.site,
                name: &call.name,
                is_copy: call.is_copy_call,
                track: call.track,
                idle: 0,
            });
            cause.track = cause.track.max(call.track);
            cause.idle += part.end - part.start - covered(&busy, &part);
        }
        let share = |nanos: Nanos| nanos as f64 / self.length().max(1) as f64;
        // A model's launches are spread over many lines, of which none need stand out.
        let is_pytorch = self.spans.iter().any(|span| span.is_operator);
        let least = if is_pytorch { WORTH_SAYING / 4.0 } else { WORTH_SAYING };
        let mut causes: Vec<_> =
            causes.into_values().filter(|cause| share(cause.idle) > least).collect();
        causes.sort_by_key(|cause| Reverse(cause.idle));

        let idle = 1.0 - share(covered(&busy, &self.window));
        let message = format!("no kernel runs for {:.0}% of the time", 100.0 * idle);
        let worst = causes.first()?;
        let remedy = if is_pytorch { worst.remedy_in_pytorch() } else { worst.remedy() };
        let advice = Finding::advice(Kind::Idle, message).help(remedy);
        let mut advice = UnresolvedFinding::from(advice);
        for cause in causes.iter().take(MAX_CAUSES) {
            let percent = 100.0 * share(cause.idle);
            let label = format!("{percent:.0}% of the time is spent idle in {}", cause.name);
            advice = advice.at_call(cause.site, label);
        }
        Some(advice)
    }
}
