//! Thread block clusters: their barrier, accesses from one block to another, and a block's end.
//!
//! A cluster runs as one [`Block`](super::block::Block) that has the warps and the shared memory of
//! each of its blocks in turn. A block's *rank* is its place there.

use warpcamp_model::trace::{Barrier, Event, Phase};
use warpcamp_ptx::ir::SiteId;

use super::Executor;
use super::access::CheckedPtr;
use crate::count::Direction;
use crate::hazard::AsyncMisuse;
use crate::lanes::{LaneMask, WARP};
use crate::sanitize::Position;
use crate::sanitize::lifetime::Visit;
use crate::sanitize::proxy::AsyncAccess;
use crate::sanitize::race::PartialBarrier;

/// Kept only for a kernel that [watches exits](super::Plan::watches_exits).
#[derive(Default)]
pub struct ClusterBarrier {
    /// For each warp, the lanes that have not exited, and those of them that have yet to arrive.
    pub live: Vec<LaneMask>,
    pub missing: Vec<LaneMask>,
    /// How many times it has completed.
    pub phase: u32,
}

impl Executor<'_> {
    pub(super) fn arrive_in_cluster(&mut self, releases: bool, lanes: LaneMask) {
        let warp = self.warp.number;
        if self.is_sanitizing() {
            let clocks = &mut self.block.sanitizer.clocks;
            let releasing = if releases { lanes } else { lanes & clocks.just_fenced(warp) };
            if !releasing.is_empty() {
                clocks.arrive(warp, releasing, PartialBarrier::Cluster);
            }
        }
        let number = self.block.cluster.phase + 1;
        self.trace(Event::Signal(Phase { barrier: Barrier::Cluster, number }));
        self.warp.has_written = true;
        self.count_in_cluster(lanes);
    }

    /// `lanes` have arrived or exited.
    fn count_in_cluster(&mut self, lanes: LaneMask) {
        self.block.signals += 1;
        let barrier = &mut self.block.cluster;
        barrier.missing[self.warp.number] -= lanes;
        if barrier.missing.iter().all(|lanes| lanes.is_empty()) {
            barrier.missing.clone_from(&barrier.live);
            barrier.phase += 1;
            if self.is_sanitizing() {
                self.block.sanitizer.clocks.complete_phase(PartialBarrier::Cluster);
            }
        }
    }

    /// Those of `lanes` whose arrival belongs to a phase that is over.
    pub(super) fn poll_cluster(&mut self, lanes: LaneMask) -> LaneMask {
        let barrier = &self.block.cluster;
        // Without an arrival in the whole kernel, there is no barrier to complete.
        let Some(&missing) = barrier.missing.get(self.warp.number) else { return LaneMask::NONE };
        let released = if barrier.phase > 0 { lanes & missing } else { LaneMask::NONE };
        if !released.is_empty() {
            let number = barrier.phase;
            self.warp.cluster_phase = number;
            self.note_ended_wait(Event::Wait(Phase { barrier: Barrier::Cluster, number }));
            if self.is_sanitizing() {
                self.block.sanitizer.clocks.wait(
                    self.warp.number,
                    released,
                    PartialBarrier::Cluster,
                );
            }
        }
        released
    }

    /// Of the block whose shared memory `ptr` points to.
    fn rank_of(&self, ptr: CheckedPtr) -> usize {
        ptr.index / self.plan.shared_stride
    }

    #[inline(always)]
    pub(super) fn is_remote(&self, ptr: CheckedPtr) -> bool {
        self.plan.ranks > 1 && self.rank_of(ptr) != self.warp.rank
    }

    /// A warp's access to another block's shared memory.
    #[inline(never)]
    pub(super) fn note_remote_access(&mut self, site: SiteId, ptr: CheckedPtr, pattern: u8) {
        let pattern = self.host.patterns.get(pattern);
        if let Some(profiler) = &mut self.host.profiler {
            profiler.remote(site, ptr.address, pattern);
        }
        let thread = self.warp.number * WARP + pattern.lanes.first();
        self.visit_block(ptr, Position { site, thread }, false);
    }

    /// The other block must have started, and must not exit before this is over.
    pub(super) fn visit_block(&mut self, ptr: CheckedPtr, by: Position, is_arrival: bool) {
        if !self.finds_races() {
            return;
        }
        if self.warp.cluster_phase == 0 {
            self.report_misuse(AsyncMisuse::BeforeStart, Some(ptr), by, None);
        }
        let visit = Visit { record: self.record_of(by, Direction::Load), is_arrival };
        let rank = self.rank_of(ptr);
        self.block.sanitizer.lifetimes[rank].add_visit(visit);
        self.report_outlived(rank);
    }

    /// A bulk copy uses the shared memory at `ptr` until it ends.
    pub(super) fn note_copy_in_block(&mut self, copy: AsyncAccess, ptr: CheckedPtr) {
        if self.is_remote(ptr) && self.warp.cluster_phase == 0 {
            self.report_misuse(AsyncMisuse::BeforeStart, Some(ptr), copy.into(), None);
        }
        let rank = self.rank_of(ptr);
        self.block.sanitizer.lifetimes[rank].add_copy(copy);
        self.report_outlived(rank);
    }

    /// `lanes` exit.
    #[inline(never)]
    pub(super) fn leave_cluster(&mut self, site: SiteId, lanes: LaneMask) {
        let warp = self.warp.number;
        self.block.cluster.live[warp] -= lanes;
        self.count_in_cluster(lanes);
        if self.warp.is_done() {
            self.return_registers();
        }
        if !self.finds_races() {
            return;
        }
        let rank = self.warp.rank;
        for thread in lanes.iter().map(|lane| warp * WARP + lane) {
            let exit = self.record_of(Position { site, thread }, Direction::Store);
            let sanitizer = &mut self.block.sanitizer;
            let lifetime = &mut sanitizer.lifetimes[rank];
            lifetime.copies.retain(|copy| !sanitizer.clocks.has_seen_end(thread, copy));
            lifetime.visits.retain(|visit| !sanitizer.clocks.happens_before(&visit.record, &exit));
        }
        let own = &self.block.cluster.live[self.plan.warps_of(rank)];
        if own.iter().all(|lanes| lanes.is_empty()) {
            self.block.sanitizer.lifetimes[rank].end = Some(warp * WARP + lanes.first());
            self.report_outlived(rank);
        }
    }

    /// Reports what still uses a block's shared memory, if the block has ended.
    fn report_outlived(&mut self, rank: usize) {
        let lifetime = &mut self.block.sanitizer.lifetimes[rank];
        let Some(last) = lifetime.end else { return };
        let block = self.plan.thread(self.block.index, last).block;
        let copies =
            lifetime.copies.drain(..).map(|copy| (AsyncMisuse::CopyOutlives(block), copy.into()));
        let visits =
            lifetime.visits.drain(..).map(|Visit { record, is_arrival }| match is_arrival {
                true => (AsyncMisuse::ArrivalOutlives(block), record.into()),
                false => (AsyncMisuse::AccessOutlives(block), record.into()),
            });
        for (misuse, by) in copies.chain(visits).collect::<Vec<_>>() {
            self.report_misuse(misuse, None, by, None);
        }
    }
}
