//! Says who waits for what, in a block that can do nothing more.

use super::block::{BARRIERS, Block};
use super::{Executor, HostThread, Plan};
use crate::fault::{Awaited, Fault, FaultCause, LaneFault, Waiter};
use crate::lanes::WARP;
use crate::memory::Memory;
use crate::sanitize::Position;

impl Block {
    #[cold]
    pub(super) fn deadlock(
        &mut self,
        plan: &Plan,
        memory: &Memory,
        host: &mut HostThread,
    ) -> Fault {
        let mut waiters: Vec<Waiter> = Vec::new();
        let mut first = None;
        for warp in self.warps.iter_mut().filter(|warp| !warp.is_done()) {
            let executor = Executor { plan, memory, host, block: &mut self.state, warp };
            let warp = &*executor.warp;
            let (awaited, site, lane) = match (warp.barrier, warp.failed_wait) {
                (Some(number), _) => {
                    let barrier = &self.barriers[number];
                    let awaited = Awaited::Barrier {
                        number: number % BARRIERS,
                        arrivals: barrier.warps * WARP as u32,
                        expected: barrier.expected(self.live[warp.rank]) * WARP as u32,
                    };
                    (awaited, warp.site(plan), warp.live.first())
                }
                (None, Some(failed)) => (executor.awaited(failed.wait), failed.site, failed.lane),
                (None, None) => continue,
            };
            let position = Position { site, thread: warp.number * WARP + lane };
            first.get_or_insert(position);
            let at = executor.thread_at(position);
            let is_alike = |other: &&mut Waiter| {
                other.awaited == awaited
                    && other.first.location == at.location
                    && other.first.thread.block == at.thread.block
            };
            match waiters.iter_mut().find(is_alike) {
                Some(other) => other.warps += 1,
                None => waiters.push(Waiter { first: at, warps: 1, awaited }),
            }
        }
        let Position { site, thread } = first.expect("some warp waits");
        let cause = FaultCause::Deadlock(waiters);
        self.fault(plan, thread / WARP, LaneFault { cause, site, lane: thread % WARP })
    }
}
