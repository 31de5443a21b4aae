//! Checks that all of a block's threads reach the same `__syncthreads()`.
//!
//! A GPU counts the warps that arrive, wherever they are, and does not wait for threads that have
//! exited. So these run as they would there, and are hazards and not faults.

use warpcamp_model::Class;
use warpcamp_ptx::ir::SiteId;

use super::Executor;
use crate::hazard::BarrierMisuse;
use crate::lanes::{LaneMask, WARP};
use crate::sanitize::Position;

impl Executor<'_> {
    /// `lanes` arrive, at `site`, at a barrier for the whole block.
    #[inline(never)]
    pub(super) fn check_arrival(&mut self, site: SiteId, lanes: LaneMask) {
        let own = self.position(site, lanes);
        let gathering = &mut self.block.sanitizer.gatherings[self.warp.rank];
        let first = *gathering.first_waiter.get_or_insert(own);
        if let Some(thread) = gathering.first_exit {
            self.report_barrier(BarrierMisuse::Skipped, [own, Position { thread, ..own }]);
        }
        if self.are_different_calls(first.site, site) {
            self.report_barrier(BarrierMisuse::SplitBlock, [first, own]);
        }
    }

    /// `lanes` exit. The compiler sends every `return` to one instruction, whose line says nothing.
    #[inline(never)]
    pub(super) fn check_exit(&mut self, lanes: LaneMask) {
        let thread = self.warp.number * WARP + lanes.first();
        let gathering = &mut self.block.sanitizer.gatherings[self.warp.rank];
        gathering.first_exit.get_or_insert(thread);
        if let Some(waiter) = gathering.first_waiter {
            self.report_barrier(BarrierMisuse::Skipped, [waiter, Position { thread, ..waiter }]);
        }
    }

    /// Every lane of the warp is at a barrier, though perhaps not at the same instruction.
    pub(super) fn check_split_warp(&mut self) {
        let blocks = &self.plan.code.blocks;
        let mut waiters = (self.warp.groups.iter())
            .map(|group| self.position(blocks[group.block].exit.site, group.lanes));
        if let Some(first) = waiters.next()
            && let Some(other) = waiters.find(|it| self.are_different_calls(first.site, it.site))
        {
            self.report_barrier(BarrierMisuse::SplitWarp, [first, other]);
        }
    }

    /// This goes by the line, since the compiler may copy a call. Only `barrier.sync`, which is not
    /// aligned, lets threads meet from different places.
    fn are_different_calls(&self, first: SiteId, second: SiteId) -> bool {
        let kernel = self.plan.kernel;
        first != second
            && kernel.sites[first].class == Class::Barrier { is_aligned: true }
            && kernel.locations[first] != kernel.locations[second]
    }

    fn position(&self, site: SiteId, lanes: LaneMask) -> Position {
        Position { site, thread: self.warp.number * WARP + lanes.first() }
    }
}
