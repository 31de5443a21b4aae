//! Waits that poll, and finding that none of them can ever end.
//!
//! A warp that waits for an mbarrier, its cluster, its warpgroup or registers goes round a loop. If
//! for many rounds of turns every warp only fails such a wait, or stands at a barrier, and nothing
//! signals, that is a deadlock.

use warpcamp_model::trace::Event;
use warpcamp_ptx::asynchronous::Condition;
use warpcamp_ptx::ir::{Inst, Op, SiteId};

use super::Executor;
use super::access::CheckedPtr;
use super::mbarrier::MbarrierState;
use crate::fault::Awaited;
use crate::lanes::{LaneMask, Row};

/// A wait with a time limit gives up long before this.
pub const DEADLOCK_ROUNDS: u32 = 4096;
/// A longer trace would take more time to replay than the launch to emulate.
const MAX_TRACE_EVENTS: usize = 1 << 18;

#[derive(Clone, Copy)]
pub enum Wait {
    Mbarrier(CheckedPtr),
    Until(Condition),
}

#[derive(Clone, Copy)]
pub struct FailedWait {
    pub wait: Wait,
    pub site: SiteId,
    pub lane: usize,
}

/// One warp's part of a [`Trace`](warpcamp_model::trace::Trace).
#[derive(Default)]
pub struct Events {
    pub list: Vec<Event>,
    /// Its length when the warp began to wait. How often it then tries depends on our schedule.
    waiting_since: Option<usize>,
}

impl Events {
    pub fn push(&mut self, event: Event) {
        if !self.is_full() {
            self.list.push(event);
        }
    }

    pub fn is_full(&self) -> bool {
        self.list.len() >= MAX_TRACE_EVENTS
    }
}

impl Executor<'_> {
    #[inline(always)]
    pub(super) fn trace(&mut self, event: Event) {
        if let Some(events) = &mut self.warp.events {
            events.push(event);
        }
    }

    pub(super) fn poll(&mut self, inst: &Inst<Op>, condition: Condition, lanes: LaneMask) {
        let all_if = |holds| if holds { lanes } else { LaneMask::NONE };
        let released = match condition {
            Condition::Cluster => self.poll_cluster(lanes),
            Condition::Products(pending) => all_if(self.poll_products(pending)),
            Condition::Warpgroup => all_if(self.poll_warpgroup()),
            Condition::Registers(count) => all_if(self.poll_registers(count)),
        };
        self.warp.registers[inst.defs[0] as usize].assign(&Row::of_mask(released), lanes);
        if released != lanes {
            self.note_failed_wait(Wait::Until(condition), inst.site, lanes - released);
        }
    }

    pub(super) fn note_failed_wait(&mut self, wait: Wait, site: SiteId, lanes: LaneMask) {
        self.warp.failed_wait = Some(FailedWait { wait, site, lane: lanes.first() });
        if let Some(events) = &mut self.warp.events {
            events.waiting_since.get_or_insert(events.list.len());
        }
    }

    /// Puts `event` in the trace, in the place of the failed tries.
    pub(super) fn note_ended_wait(&mut self, event: Event) {
        self.forget_failed_tries();
        self.trace(event);
    }

    pub(super) fn forget_failed_tries(&mut self) {
        if let Some(events) = &mut self.warp.events
            && let Some(start) = events.waiting_since.take()
        {
            let others: Vec<_> = events.list.drain(start..).collect();
            events.list.extend(others.into_iter().filter(|it| !matches!(it, Event::Run(_))));
        }
    }

    /// What the warp lacks, for the report of a deadlock.
    pub(super) fn awaited(&self, wait: Wait) -> Awaited {
        match wait {
            Wait::Mbarrier(ptr) => {
                let state = MbarrierState::read(&self.block.shared, ptr.index);
                Awaited::Mbarrier {
                    byte: self.byte_at(ptr.space, ptr.address),
                    parity: state.parity,
                    arrivals: state.expected - state.pending,
                    expected: state.expected,
                    bytes: state.bytes,
                }
            }
            Wait::Until(Condition::Cluster) => Awaited::Cluster {
                threads: self.block.cluster.missing.iter().map(|lanes| lanes.count()).sum(),
            },
            Wait::Until(Condition::Products(_) | Condition::Warpgroup) => Awaited::Warpgroup,
            Wait::Until(Condition::Registers(wanted)) => Awaited::Registers { wanted },
        }
    }
}
