//! Which earlier accesses happen before a thread's next one, and how barriers add to those.
//!
//! A thread's vector clock is the join of these parts, cheapest first:
//!
//! - the time of the block's last `__syncthreads()`, which covers every thread of the block;
//! - the time of the last `__syncwarp()` of its whole warp, which covers that warp;
//! - a [`ThreadClock`], for all other synchronisation. Lanes that have the same one share it.

use rustc_hash::FxHashMap;

use super::access::AccessRecord;
use super::flags::{BlockFlags, Fences};
use super::vector::{BlockTimes, VectorClock};
use crate::lanes::{LaneMask, WARP};

/// A barrier in which only some of a block's threads need take part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PartialBarrier {
    /// `bar.sync` with a count of threads, by its number.
    Named(usize),
    /// By its index in shared memory.
    Mbarrier(usize),
    /// The commits of the warpgroup that starts with this warp.
    Warpgroup(usize),
    Cluster,
}

/// What an access that does not happen before another lacks, if it all but does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// The later thread has read a flag that covers the access, but has made no fence since.
    AcquireFence,
    /// It has read a flag in shared memory that was written after the access, with no fence between.
    ReleaseFence,
    /// The two lanes have met since, but only at a shuffle or a vote.
    SyncWarp,
}

#[derive(Clone, Default)]
pub(super) struct ThreadClock {
    /// What happens before the thread's next access.
    pub ordered: VectorClock,
    /// For each scope, what will once it makes a fence at least that wide.
    pub observed: [VectorClock; 2],
    /// What would, if the writers of the flags that it has read had made fences.
    pub unreleased: VectorClock,
}

#[derive(Default)]
struct BarrierClocks {
    /// What arriving threads release into.
    current: ThreadClock,
    /// What waiting threads acquire.
    completed: ThreadClock,
}

#[derive(Clone, Default)]
pub(super) struct WarpClocks {
    /// When all its lanes last synchronised.
    all_lanes: u32,
    /// No lane is in two. One that is in none has an empty clock.
    groups: Vec<(LaneMask, ThreadClock)>,
    /// When these sets of lanes last met at a shuffle or a vote. The latest comes last.
    shuffles: Vec<(LaneMask, u32)>,
    /// For each scope, the lanes that have accessed nothing since a fence at least that wide.
    pub just_fenced: [LaneMask; 2],
}

/// A block's logical clock, and the vector clocks of all its threads.
#[derive(Default)]
pub struct BlockClocks {
    pub block: u32,
    /// The logical clock. It starts at 1, so that 0 can stand for no access.
    pub now: u32,
    last_barrier: u32,
    pub(super) warps: Vec<WarpClocks>,
    /// Whether any warp has a [`ThreadClock`].
    has_thread_clocks: bool,
    partial_barriers: FxHashMap<PartialBarrier, BarrierClocks>,
    pub(super) fences: Fences,
    pub(super) flags: BlockFlags,
    /// The accesses that happen before some `fence.proxy.async`.
    pub(super) proxy_fenced: BlockTimes,
}

impl ThreadClock {
    pub fn join(&mut self, other: &Self) {
        self.ordered.join(&other.ordered);
        self.join_observed(other);
        self.unreleased.join(&other.unreleased);
    }

    fn join_observed(&mut self, other: &Self) {
        for (own, others) in self.observed.iter_mut().zip(&other.observed) {
            own.join(others);
        }
    }
}

impl WarpClocks {
    pub fn of_lane(&self, lane: usize) -> Option<&ThreadClock> {
        self.groups.iter().find(|(lanes, _)| lanes.has(lane)).map(|(_, clock)| clock)
    }

    /// The join of the clocks of `lanes`.
    pub fn joined(&self, lanes: LaneMask) -> ThreadClock {
        let mut joined = ThreadClock::default();
        for (_, clock) in self.groups.iter().filter(|(group, _)| !(*group & lanes).is_empty()) {
            joined.join(clock);
        }
        joined
    }

    fn set(&mut self, lanes: LaneMask, clock: ThreadClock) {
        self.groups.retain_mut(|(group, _)| {
            *group -= lanes;
            !group.is_empty()
        });
        self.groups.push((lanes, clock));
    }
}

impl BlockClocks {
    /// Resets it for a new block.
    pub fn start(&mut self, block: u32, threads: usize) {
        let mut warps = std::mem::take(&mut self.warps);
        warps.clear();
        warps.resize(threads.div_ceil(WARP), WarpClocks::default());
        *self = Self { block, now: 1, warps, ..Self::default() };
    }

    /// The time of the last `__syncthreads()`, or 0.
    #[inline(always)]
    pub fn last_barrier(&self) -> u32 {
        self.last_barrier
    }

    /// Whether `old` happens before `new`, which a thread of this block makes now.
    #[inline(always)]
    pub fn happens_before(&self, old: &AccessRecord, new: &AccessRecord) -> bool {
        if old.block == self.block {
            let is_in_same_warp = old.warp() == new.warp();
            if old.time < self.last_barrier
                || old.thread == new.thread
                || (is_in_same_warp && old.time < self.warps[new.warp()].all_lanes)
            {
                return true;
            }
        }
        self.has_thread_clocks && self.thread_clock_covers(old, new)
    }

    fn thread_clock_covers(&self, old: &AccessRecord, new: &AccessRecord) -> bool {
        let clock = self.warps[new.warp()].of_lane(new.lane());
        clock.is_some_and(|clock| clock.ordered.covers(old))
            && !self.flags.was_unfenced_under_lock(old, new.thread)
    }

    /// Why `old` does not happen before `new`. `None` if nothing at all comes between them.
    pub fn missing_between(&self, old: &AccessRecord, new: &AccessRecord) -> Option<Missing> {
        let warp = &self.warps[new.warp()];
        if let Some(clock) = warp.of_lane(new.lane()) {
            if clock.observed.iter().any(|observed| observed.covers(old)) {
                return Some(Missing::AcquireFence);
            }
            if clock.unreleased.covers(old) {
                return Some(Missing::ReleaseFence);
            }
        }
        let is_between = |&(lanes, time): &(LaneMask, u32)| {
            old.time < time && lanes.has(old.lane()) && lanes.has(new.lane())
        };
        let have_met = old.distance(new) == 0 && warp.shuffles.iter().any(is_between);
        have_met.then_some(Missing::SyncWarp)
    }

    pub(super) fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// Changes the clock of each of `lanes`.
    pub(super) fn update(
        &mut self,
        warp: usize,
        lanes: LaneMask,
        change: impl Fn(&mut ThreadClock),
    ) {
        self.has_thread_clocks = true;
        let groups = &mut self.warps[warp].groups;
        let mut rest = lanes;
        for index in 0..groups.len() {
            let others = groups[index].0 - lanes;
            if others == groups[index].0 {
                continue;
            }
            if !others.is_empty() {
                groups.push((others, groups[index].1.clone()));
            }
            let (group, clock) = &mut groups[index];
            *group -= others;
            rest -= *group;
            change(clock);
        }
        if !rest.is_empty() {
            let mut clock = ThreadClock::default();
            change(&mut clock);
            groups.push((rest, clock));
        }
    }

    /// The accesses of this block that `lanes` have made, or that happen before theirs. `clock` is
    /// the join of their clocks.
    pub(super) fn times_so_far(
        &mut self,
        warp: usize,
        lanes: LaneMask,
        clock: &ThreadClock,
    ) -> BlockTimes {
        let mut times = clock.ordered.block(self.block).cloned().unwrap_or_default();
        times.advance_all(self.last_barrier);
        times.advance(warp, LaneMask::ALL, self.warps[warp].all_lanes);
        times.advance(warp, lanes, self.tick());
        times
    }

    /// What a thread that synchronises with `lanes` now takes from them.
    pub(super) fn snapshot(&mut self, warp: usize, lanes: LaneMask) -> ThreadClock {
        let mut clock = self.warps[warp].joined(lanes);
        let times = self.times_so_far(warp, lanes, &clock);
        clock.ordered.set_block(self.block, times);
        clock
    }

    /// `__syncthreads()`: joins the clocks of all the block's threads.
    pub fn sync_block(&mut self) {
        self.last_barrier = self.tick();
        if !self.has_thread_clocks {
            return;
        }
        let mut joined = ThreadClock::default();
        for (_, clock) in self.warps.iter().flat_map(|warp| &warp.groups) {
            joined.join(clock);
        }
        for warp in &mut self.warps {
            warp.set(LaneMask::ALL, joined.clone());
        }
    }

    /// `__syncwarp`: joins the clocks of `lanes`. `is_whole_warp` if all the others have exited.
    pub fn sync_warp(&mut self, warp: usize, lanes: LaneMask, is_whole_warp: bool) {
        if !is_whole_warp {
            let clock = self.snapshot(warp, lanes);
            self.warps[warp].set(lanes, clock);
            self.has_thread_clocks = true;
            return;
        }
        let now = self.tick();
        let clocks = &mut self.warps[warp];
        clocks.all_lanes = now;
        if !matches!(clocks.groups[..], [] | [(LaneMask::ALL, _)]) {
            clocks.set(LaneMask::ALL, clocks.joined(lanes));
        }
    }

    /// A shuffle or a vote. It orders no memory, but may pass on what a lane has read from a flag.
    pub fn shuffle(&mut self, warp: usize, lanes: LaneMask) {
        let now = self.tick();
        let clocks = &mut self.warps[warp];
        clocks.shuffles.retain(|&(earlier, _)| !(earlier - lanes).is_empty());
        if clocks.shuffles.len() >= WARP {
            clocks.shuffles.remove(0);
        }
        clocks.shuffles.push((lanes, now));
        if !matches!(clocks.groups[..], [] | [(LaneMask::ALL, _)]) {
            let joined = clocks.joined(lanes);
            self.update(warp, lanes, |clock| {
                clock.join_observed(&joined);
                clock.unreleased.join(&joined.unreleased);
            });
        }
    }

    /// Releases the clocks of `lanes` into the current phase of `barrier`.
    pub fn arrive(&mut self, warp: usize, lanes: LaneMask, barrier: PartialBarrier) {
        let clock = self.snapshot(warp, lanes);
        self.current_phase(barrier).join(&clock);
    }

    pub(super) fn current_phase(&mut self, barrier: PartialBarrier) -> &mut ThreadClock {
        &mut self.partial_barriers.entry(barrier).or_default().current
    }

    /// The lanes that have made a fence, and no access since.
    pub fn just_fenced(&self, warp: usize) -> LaneMask {
        self.warps[warp].just_fenced[0]
    }

    /// All that `barrier` waits for have arrived.
    pub fn complete_phase(&mut self, barrier: PartialBarrier) {
        let clocks = self.partial_barriers.entry(barrier).or_default();
        clocks.completed = match barrier {
            // Other warps may use the number next.
            PartialBarrier::Named(_) => std::mem::take(&mut clocks.current),
            _ => clocks.current.clone(),
        };
    }

    /// Adds what `threads` have done so far to the last completed phase of `barrier`. That is how
    /// their copies, which are recorded as their stores, happen before those who wait for them.
    pub fn extend_phase(&mut self, threads: impl Iterator<Item = usize>, barrier: PartialBarrier) {
        let now = self.tick();
        let mut times = BlockTimes::default();
        for thread in threads {
            times.advance(thread / WARP, LaneMask::only(thread % WARP), now);
        }
        let clock = VectorClock::of_block(self.block, times);
        let clocks = self.partial_barriers.entry(barrier).or_default();
        clocks.completed.ordered.join(&clock);
        clocks.current.ordered.join(&clock);
    }

    /// `lanes` acquire the clock of the last completed phase of `barrier`.
    pub fn wait(&mut self, warp: usize, lanes: LaneMask, barrier: PartialBarrier) {
        if let Some(clocks) = self.partial_barriers.get(&barrier) {
            let completed = clocks.completed.clone();
            self.update(warp, lanes, |clock| clock.join(&completed));
        }
    }
}
