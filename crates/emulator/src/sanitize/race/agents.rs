//! Vector clock entries for the agents of [`crate::sanitize::proxy`], and the proxy's fence.
//!
//! The agents are the threads of a block that does not exist, and their times are sequence numbers.

use super::access::AccessRecord;
use super::clocks::{BlockClocks, PartialBarrier};
use super::vector::{BlockTimes, VectorClock};
use crate::lanes::{LaneMask, WARP};
use crate::sanitize::proxy::AsyncAccess;

impl BlockClocks {
    /// No grid is large enough to have this one.
    fn agents_block(&self) -> u32 {
        !self.block
    }

    /// Covers what `agent` ends with this sequence number or an earlier one.
    fn clock_of(&self, agent: u16, sequence: u32) -> VectorClock {
        let mut times = BlockTimes::default();
        let agent = usize::from(agent);
        times.advance(agent / WARP, LaneMask::only(agent % WARP), sequence + 1);
        VectorClock::of_block(self.agents_block(), times)
    }

    /// Whether the end of `access` happens before what `thread` does next.
    pub fn has_seen_end(&self, thread: usize, access: &AsyncAccess) -> bool {
        let end = AccessRecord {
            time: access.sequence,
            block: self.agents_block(),
            thread: access.agent,
            ..AccessRecord::default()
        };
        let clock = self.warps[thread / WARP].of_lane(thread % WARP);
        clock.is_some_and(|clock| clock.ordered.covers(&end))
    }

    /// `lanes` have waited for a group.
    pub fn see_end(&mut self, warp: usize, lanes: LaneMask, agent: u16, sequence: u32) {
        let end = self.clock_of(agent, sequence);
        self.update(warp, lanes, |clock| clock.ordered.join(&end));
    }

    /// Whoever waits for the current phase of `barrier` learns that its copies have ended.
    pub fn end_with_phase(&mut self, barrier: PartialBarrier, agent: u16, sequence: u32) {
        let end = self.clock_of(agent, sequence);
        self.current_phase(barrier).ordered.join(&end);
    }

    /// `fence.proxy.async` covers all that happens before it.
    pub fn fence_proxy(&mut self, warp: usize, lanes: LaneMask) {
        let clock = self.warps[warp].joined(lanes);
        let times = self.times_so_far(warp, lanes, &clock);
        self.proxy_fenced = self.proxy_fenced.join(&times);
    }

    pub fn is_proxy_fenced(&self, store: &AccessRecord) -> bool {
        store.time < self.proxy_fenced.entry(store.thread.into())
    }
}
