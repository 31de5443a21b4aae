//! The rounds in which every warp of a block goes, whole, from one `__syncthreads()` to the same next.
//!
//! They need no groups and no barrier's state, which would cost more than a few instructions do, and
//! machine code passes from warp to warp by itself. The warps run just as they would in
//! [`super::block`], which takes over as soon as one does otherwise.

use warpcamp_ptx::fuel::Fuel;
use warpcamp_ptx::ir::BlockId;

use super::block::Block;
use super::compiled::Limits;
use super::turn::WarpStatus;
use super::warp::{Group, State};
use super::{Executor, HostThread, Plan};
use crate::code::Flow;
use crate::fault::Trap;
use crate::lanes::LaneMask;
use crate::memory::Memory;
use crate::native::Lockstep;

/// How a warp's turn ended.
enum Reached {
    /// Whole, at the barrier that ends this basic block. It still has no groups.
    Meeting(BlockId),
    Other(Result<WarpStatus, Trap>),
}

fn whole_warp(block: BlockId, state: State) -> Group {
    Group { block, depth: 0, lanes: LaneMask::ALL, state }
}

impl Block {
    /// The basic block at which all the warps are ready, if there is one.
    #[inline(always)]
    pub(super) fn common_start(&self) -> Option<BlockId> {
        let start = self.warps[0].groups.first()?.block;
        let expected = [whole_warp(start, State::Ready)];
        let is_common = self.warps.iter().all(|warp| warp.groups == expected);
        (is_common && self.barriers[0].warps == 0).then_some(start)
    }

    /// Runs from the beginning of a round, until the fuel reaches `limit` or a warp falls out of step.
    /// It gives that warp's status, and leaves the cursor at it.
    #[inline(always)]
    pub(super) fn run_in_step(
        &mut self,
        plan: &Plan,
        memory: &Memory,
        host: &mut HostThread,
        start: BlockId,
        limit: Fuel,
    ) -> Option<Result<WarpStatus, Trap>> {
        for warp in &mut self.warps {
            warp.groups.clear();
            warp.function = 0;
        }
        let mut lockstep = Lockstep::new(&mut self.warps, start, limit);
        let status = loop {
            if self.state.fuel >= limit {
                self.warps[self.cursor].groups.push(whole_warp(lockstep.start, State::Ready));
                break None;
            }
            self.state.l1.turn.warp = self.cursor as u32;
            // SAFETY: the cursor is at a warp. Machine code may go on from it to the others.
            let warp = unsafe { &mut *lockstep.first.add(self.cursor) };
            let mut executor = Executor { plan, memory, host, block: &mut self.state, warp };
            let reached = executor.run_to_barrier(&mut lockstep);
            executor.warp.has_communicated = false;
            self.cursor = executor.warp.number;
            match reached {
                Reached::Meeting(block) => lockstep.meeting = block,
                Reached::Other(status) => break Some(status),
            }
            self.cursor += 1;
            if self.cursor == self.warps.len() {
                self.cursor = 0;
                self.state.l1.turn.round = self.state.l1.turn.round.wrapping_add(1);
                lockstep.start = plan.code.blocks[lockstep.meeting].next[0];
                lockstep.meeting = Lockstep::NO_MEETING;
            }
        };

        let cursor = self.cursor;
        for number in 0..cursor {
            self.warps[number].groups.push(whole_warp(lockstep.meeting, State::Blocked));
            self.cursor = number;
            self.arrive_at_sync(plan, LaneMask::ALL);
        }
        self.cursor = cursor;
        for warp in &mut self.warps[cursor + 1..] {
            warp.groups.push(whole_warp(lockstep.start, State::Ready));
        }
        status
    }
}

impl Executor<'_> {
    /// One turn, or in machine code several, of warps that have no groups.
    #[inline(always)]
    fn run_to_barrier(&mut self, lockstep: &mut Lockstep) -> Reached {
        lockstep.turn_limit = self.start_turn(lockstep.limit);
        let mut group = whole_warp(lockstep.start, State::Ready);
        let limits =
            Limits { fuel: lockstep.turn_limit, reconvergence_point: BlockId::MAX, lockstep };
        let block = match self.advance(&mut group, limits) {
            Ok(block) => block,
            Err(trap) => return Reached::Other(Err(trap)),
        };
        let is_expected = |block| [block, Lockstep::NO_MEETING].contains(&lockstep.meeting);
        if matches!(block.flow, Flow::Sync) && is_expected(group.block) {
            return Reached::Meeting(group.block);
        }
        let status = self.plan.options.isa.run(
            #[inline(always)]
            || self.continue_turn(lockstep.turn_limit, Some(group)),
        );
        match (&status, &self.warp.groups[..]) {
            (Ok(WarpStatus::Synced(LaneMask::ALL)), &[Group { block, depth: 0, .. }])
                if is_expected(block) =>
            {
                self.warp.groups.clear();
                Reached::Meeting(block)
            }
            _ => Reached::Other(status),
        }
    }
}
