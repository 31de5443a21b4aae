//! Finds races among streams, and between a stream and the host.
//!
//! Work is carried out as soon as it is queued, which hides any missing synchronisation. So each
//! piece also gets a vector clock, and two accesses to the same bytes race if neither happens before
//! the other, however their times fall. Two reads do not, nor do two volatile or atomic accesses.
//!
//! The host's own loads and stores are seen as page faults: until it has waited for some work, the
//! bytes that the work uses are guarded in its process (`client/guards.cpp`). The host's threads
//! share one clock, so one thread's wait counts for all.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use warpcamp_diagnostics::{Finding, Kind, Severity};
use warpcamp_emulator::{Touch, Usage};

use super::clock::{Epoch, Timestamp};
use super::heap::Heap;
use super::layout::{first_common, merge, overlap};
use super::memory::AddressSpace;
use crate::connection::MAX_GUARDS;
use crate::figures::Nanos;
use crate::findings::{AtCall, Site, UnresolvedFinding};
use crate::status::CallResult;

/// A program that never synchronises would otherwise be compared with all its past.
const MAX_PENDING: usize = 512;

/// A piece of work that has been queued.
pub struct Queued {
    pub epoch: Epoch,
    pub end: Timestamp,
    /// Such as "`scale` in stream 2".
    pub title: String,
    pub site: Site,
    /// It is a copy from pageable memory, whose call returns once the driver has the bytes.
    pub is_staged: bool,
}

/// A use of one buffer by queued work.
struct Access {
    touch: Touch,
    work: Arc<Queued>,
    /// The host's code faults on its bytes.
    is_guarded: bool,
    /// CUDA does not promise that it is done, but on today's GPUs it is.
    is_done_in_practice: bool,
}

/// Who makes the later of two accesses.
#[derive(Clone, Copy)]
pub enum Accessor<'a> {
    Host,
    Work(&'a str),
}

#[derive(Default)]
pub struct RaceDetector {
    /// The accesses that the host has not yet waited for, by their buffers' addresses.
    pending: BTreeMap<u64, VecDeque<Access>>,
    /// Since the process was last told of them.
    have_guards_changed: bool,
}

fn may_share(a: Usage, b: Usage) -> bool {
    let are_reads = !a.writes() && !b.writes();
    are_reads || !(a.is_plain() || b.is_plain())
}

impl RaceDetector {
    /// The pending accesses to the buffer that a touch is in, the latest first.
    fn near(&self, heap: &Heap, touch: &Touch) -> impl Iterator<Item = &Access> + use<'_> {
        self.pending.get(&heap.owner(touch.ranges[0].start)).into_iter().flatten().rev()
    }

    /// The race, if there is one, between pending work and a touch that comes after `after`.
    pub fn check(
        &self,
        heap: &Heap,
        touch: &Touch,
        accessor: Accessor,
        site: Site,
        after: &Timestamp,
    ) -> Option<UnresolvedFinding> {
        let concurrent = self.near(heap, touch).filter(|earlier| {
            !may_share(earlier.touch.usage, touch.usage) && !after.happens_after(earlier.work.epoch)
        });
        let conflicts = concurrent.filter_map(|earlier| {
            Some((earlier, first_common(&earlier.touch.ranges, &touch.ranges)?))
        });
        let (earlier, address) =
            conflicts.min_by_key(|(earlier, _)| earlier.is_done_in_practice)?;
        Some(race(heap, earlier, address, accessor, verb(touch.usage), site))
    }

    /// A kernel that waits on a flag comes after the work that has raised it. `poll` is its use of
    /// the flag, and `end` its timestamp.
    pub fn acquire(&self, heap: &Heap, poll: &Touch, end: &mut Timestamp) {
        for earlier in self.near(heap, poll) {
            let usage = earlier.touch.usage;
            if usage.writes() && !usage.is_plain() && overlap(&earlier.touch, poll) {
                end.observe(&earlier.work.end);
            }
        }
    }

    pub fn add(&mut self, heap: &Heap, touch: Touch, work: Arc<Queued>) {
        let start = touch.ranges[0].start;
        // The host may change what a kernel reads as volatile.
        let is_guarded = !heap.kind(start).is_device() && touch.usage != Usage::VolatileRead;
        self.have_guards_changed |= is_guarded;
        let accesses = self.pending.entry(heap.owner(start)).or_default();
        // Whatever races with the same access earlier in the sequence races with this one too.
        accesses.retain(|old| old.work.epoch.sequence != work.epoch.sequence || old.touch != touch);
        if accesses.len() == MAX_PENDING {
            self.have_guards_changed |= accesses.pop_front().is_some_and(|old| old.is_guarded);
        }
        accesses.push_back(Access { touch, work, is_guarded, is_done_in_practice: false });
    }

    /// Forgets the work that the host knows to be done.
    pub fn retire(&mut self, host: &Timestamp) {
        self.pending.retain(|_, accesses| {
            accesses.retain(|access| {
                let is_done = host.happens_after(access.work.epoch);
                self.have_guards_changed |= is_done && access.is_guarded;
                !is_done
            });
            !accesses.is_empty()
        });
    }

    /// For a call that allocates memory or creates a stream, which takes longer than the last bytes
    /// of a staged copy do.
    pub fn note_setup_call(&mut self) {
        for access in self.pending.values_mut().flatten() {
            access.is_done_in_practice = access.work.is_staged;
        }
    }

    /// Forgets the work on these bytes if all of it has ended by `now`, and says whether it had.
    pub fn retire_range(&mut self, heap: &Heap, range: &Range<u64>, now: Nanos) -> bool {
        let Some(accesses) = self.pending.get_mut(&heap.owner(range.start)) else { return true };
        let range = std::slice::from_ref(range);
        let is_on_range = |access: &Access| first_common(&access.touch.ranges, range).is_some();
        if accesses.iter().any(|access| is_on_range(access) && access.work.end.time > now) {
            return false;
        }
        accesses.retain(|access| !is_on_range(access));
        self.have_guards_changed = true;
        true
    }

    pub fn is_in_use(&self, buffer: u64) -> bool {
        self.pending.contains_key(&buffer)
    }

    pub fn forget_buffer(&mut self, buffer: u64) {
        let accesses = self.pending.remove(&buffer).unwrap_or_default();
        self.have_guards_changed |= accesses.iter().any(|access| access.is_guarded);
    }
}

/// The host's own accesses.
impl RaceDetector {
    /// Tells the process what its code may not use, before a call returns.
    pub fn update_guards(&mut self, memory: &mut AddressSpace) -> CallResult {
        if std::mem::take(&mut self.have_guards_changed) {
            let read_only = self.guarded_ranges(&memory.heap, |usage| !usage.writes());
            let closed = self.guarded_ranges(&memory.heap, Usage::writes);
            memory.connection().guard(&read_only, &closed)?;
        }
        Ok(())
    }

    fn guarded_ranges(&self, heap: &Heap, is_wanted: fn(Usage) -> bool) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        for accesses in self.pending.values() {
            let latest_first = accesses.iter().rev();
            let wanted = latest_first.filter(|one| one.is_guarded && is_wanted(one.touch.usage));
            let own = wanted.flat_map(|access| &access.touch.ranges).take(MAX_GUARDS);
            ranges.extend(own.map(|range| heap.range_to_guard(range)));
        }
        ranges.sort_by_key(|range| range.start);
        let mut ranges = merge(ranges);
        ranges.truncate(MAX_GUARDS);
        ranges
    }

    /// The race, if the host's page fault at `address` was a guard's. That guard is then removed.
    pub fn explain_page_fault(
        &mut self,
        heap: &Heap,
        address: u64,
        site: Site,
    ) -> Option<UnresolvedFinding> {
        let holds_address = |range: &Range<u64>| heap.range_to_guard(range).contains(&address);
        let accesses = self.pending.get_mut(&heap.owner(address))?.iter_mut();
        let tripped =
            accesses.filter(|one| one.is_guarded && one.touch.ranges.iter().any(holds_address));
        let mut strictest: Option<&Access> = None;
        for access in tripped {
            access.is_guarded = false;
            if strictest.is_none() || access.touch.usage.writes() {
                strictest = Some(access);
            }
        }
        let earlier = strictest?;
        self.have_guards_changed = true;
        let does = if earlier.touch.usage.writes() { "uses" } else { "writes" };
        Some(race(heap, earlier, address, Accessor::Host, does, site))
    }
}

fn race(
    heap: &Heap,
    earlier: &Access,
    address: u64,
    accessor: Accessor,
    does: &str,
    site: Site,
) -> UnresolvedFinding {
    let (name, offset) = heap.name_and_offset(address);
    let other = &earlier.work.title;
    let (message, help) = match accessor {
        Accessor::Host => (
            format!("the host {does} `{name}` before {other} is known to be done with it"),
            "wait first, with cudaStreamSynchronize, cudaEventSynchronize or cudaDeviceSynchronize",
        ),
        Accessor::Work(work) if earlier.work.is_staged => (
            format!("{work} may use `{name}` before a copy from pageable memory has landed in it"),
            "such a copy may return once the driver has the bytes, even with cudaMemcpy. Copy in \
             the stream that uses them, or call cudaDeviceSynchronize after the copy",
        ),
        Accessor::Work(_) => (
            format!("two streams use `{name}` with nothing to order them"),
            "record an event after the first and let the second's stream wait for it, with \
             cudaStreamWaitEvent; or put both in one stream",
        ),
    };
    let who = match accessor {
        Accessor::Host => "the host",
        Accessor::Work(work) => work,
    };
    let severity = if earlier.is_done_in_practice { Severity::Advice } else { Severity::Error };
    // The page about streams explains this kind of race.
    let book = Kind::Idle.book_page();
    Finding { severity, book, ..Finding::error(Kind::Race, message).help(help) }
        .at_call(site, format!("{who} {does} byte {offset}"))
        .at_call(earlier.work.site, format!("{other} {} it", verb(earlier.touch.usage)))
}

fn verb(usage: Usage) -> &'static str {
    match usage {
        Usage::Read | Usage::VolatileRead => "reads",
        Usage::Write | Usage::VolatileWrite => "writes",
        Usage::Atomic => "updates",
    }
}
