//! What the host and each GPU did, and when.

mod default_stream;
mod idle;
mod migration;
mod text;
mod trace;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use warpcamp_model::Seconds;

pub(crate) use self::default_stream::Queued;
use crate::figures::Nanos;
use crate::findings::Site;
use crate::state::layout::merge;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Track {
    /// An NVTX range or mark.
    Range,
    /// The host is in a call that queues work; that allocates or frees; that waits.
    #[default]
    Call,
    Allocation,
    Wait,
    ToGpu,
    Kernels,
    Collectives,
    WithinGpu,
    ToPeer,
    ToHost,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub track: Track,
    pub name: Arc<str>,
    pub start: Nanos,
    pub end: Nanos,
    /// These two mean nothing on the host's tracks.
    pub device: usize,
    pub stream: u32,
    /// False for a kernel that reads a clock or sleeps, or that no result depends on.
    pub is_work: bool,
    pub fetches_textures: bool,
    /// A kernel from the user's own files, and not from a library's headers.
    pub is_own_kernel: bool,
    /// The library's routine that it is the work of.
    pub routine: Option<&'static str>,
    /// A library's routine or an operator, which was not emulated but timed from its sizes.
    pub is_estimate: bool,
    /// One of PyTorch's.
    pub is_operator: bool,
    /// A library's routine that has an input in FP16.
    pub reads_fp16: bool,
    pub is_in_graph: bool,
    pub remote: RemoteMemory,
    pub(crate) copied: Option<Copied>,
    /// The host is in a call that copies.
    pub(crate) is_copy_call: bool,
    pub(crate) site: Site,
}

/// What a kernel's time has for memory that was not on its GPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct RemoteMemory {
    /// For pages of managed memory to come over.
    pub migrating: Nanos,
    /// What a prefetch of those would have taken instead.
    pub prefetching: Nanos,
    /// By which the link to pinned memory, or to another GPU's, makes it longer.
    pub streaming: Nanos,
}

/// What a copy's time is made of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Copied {
    pub bytes: u64,
    pub latency: Nanos,
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub spans: Vec<Span>,
    /// The part that counts.
    pub window: Range<Nanos>,
    /// Otherwise it is predicted.
    pub is_measured: bool,
}

impl Track {
    pub fn is_hosts(self) -> bool {
        self < Self::ToGpu
    }

    /// As NVML sees it: NCCL's collectives are kernels too.
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Kernels | Self::Collectives)
    }
}

impl Span {
    pub(crate) fn new(track: Track, name: Arc<str>, Range { start, end }: Range<Nanos>) -> Self {
        Self {
            track,
            name,
            start,
            end,
            device: 0,
            stream: 0,
            is_work: true,
            fetches_textures: false,
            is_own_kernel: false,
            routine: None,
            is_estimate: false,
            is_operator: false,
            reads_fp16: false,
            is_in_graph: false,
            remote: RemoteMemory::default(),
            copied: None,
            is_copy_call: false,
            site: Site::default(),
        }
    }
}

/// How much of `range` these cover. They are in order and apart.
fn covered(intervals: &[Range<Nanos>], range: &Range<Nanos>) -> Nanos {
    let rest = &intervals[intervals.partition_point(|interval| interval.end <= range.start)..];
    let inside = rest.iter().take_while(|interval| interval.start < range.end);
    inside.map(|interval| interval.end.min(range.end) - interval.start.max(range.start)).sum()
}

impl Timeline {
    pub fn has_estimated_routines(&self) -> bool {
        self.spans.iter().any(|span| span.is_estimate && !span.is_operator)
    }

    pub fn seconds(&self) -> Seconds {
        Seconds(self.length() as f64 / 1e9)
    }

    fn length(&self) -> Nanos {
        self.window.end - self.window.start
    }

    /// Those that did anything.
    pub fn devices(&self) -> BTreeSet<usize> {
        self.spans.iter().filter(|span| !span.track.is_hosts()).map(|span| span.device).collect()
    }

    /// The times in which at least one of these spans goes on.
    fn union(&self, is_wanted: impl Fn(&Span) -> bool) -> Vec<Range<Nanos>> {
        let wanted = self.spans.iter().filter(|span| is_wanted(span));
        let mut intervals: Vec<_> = wanted.map(|span| span.start..span.end).collect();
        intervals.sort_by_key(|interval| interval.start);
        merge(intervals)
    }

    /// The share of the window in which one of these spans goes on.
    pub fn share(&self, is_wanted: impl Fn(&Span) -> bool) -> f64 {
        covered(&self.union(is_wanted), &self.window) as f64 / self.length().max(1) as f64
    }

    /// The share in which a kernel runs, averaged over the GPUs that were used.
    pub fn busy(&self) -> f64 {
        self.busy_with(|_| true)
    }

    /// The same, counting only some kernels.
    pub fn busy_with(&self, counts: impl Fn(&Span) -> bool) -> f64 {
        let devices = self.devices();
        let busy = |&device: &usize| {
            self.share(|span| span.track.is_kernel() && span.device == device && counts(span))
        };
        devices.iter().map(busy).fold(0.0, |sum, share| sum + share) / devices.len().max(1) as f64
    }

    /// The time of these kernels in the window, added up whether or not they overlap.
    pub fn kernel_time(&self, counts: impl Fn(&Span) -> bool) -> Seconds {
        let kernels = self.spans.iter().filter(|span| span.track.is_kernel() && counts(span));
        let nanos = kernels
            .map(|span| covered(std::slice::from_ref(&(span.start..span.end)), &self.window));
        Seconds(nanos.sum::<Nanos>() as f64 / 1e9)
    }

    /// The share of the window in which this copy engine does work that is needed. More bytes, or
    /// more copies, than `plain` makes to the same end are not.
    pub fn needed_copy_share(&self, track: Track, plain: &Self) -> f64 {
        let needed = plain.copies(track).map(|(_, copied)| copied.bytes);
        let needed: Vec<_> = needed.collect();
        let mut bytes = 0;
        let mut moving = 0;
        let mut starting = 0;
        for (index, (span, copied)) in self.copies(track).filter(|(it, _)| it.is_work).enumerate() {
            bytes += copied.bytes;
            moving += span.end - span.start - copied.latency;
            if index < needed.len() {
                starting += copied.latency;
            }
        }
        let needed_part = (needed.iter().sum::<u64>() as f64 / bytes.max(1) as f64).min(1.0);
        (starting as f64 + moving as f64 * needed_part) / self.length().max(1) as f64
    }

    /// Those that lie within the window.
    fn copies(&self, track: Track) -> impl Iterator<Item = (&Span, Copied)> {
        let Range { start, end } = self.window;
        let is_within = move |span: &&Span| start <= span.start && span.end <= end;
        let spans = self.spans.iter().filter(move |span| span.track == track).filter(is_within);
        spans.filter_map(|span| Some((span, span.copied?)))
    }
}

/// `4.0 MiB`
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} bytes"),
    }
}
