//! Mbarriers: barriers in shared memory, which count both arrivals and the bytes of copies.

use warpcamp_model::trace::{Barrier, Event, Phase};
use warpcamp_ptx::Space;
use warpcamp_ptx::ir::{Access, Inst, Mbarrier, Op, SiteId};

use super::Executor;
use super::access::CheckedPtr;
use super::waits::Wait;
use crate::count::Direction;
use crate::fault::Trap;
use crate::hazard::AsyncMisuse;
use crate::lanes::{LaneMask, Row, WARP};
use crate::sanitize::proxy::Agent;
use crate::sanitize::race::PartialBarrier;
use crate::sanitize::{Initialisation, Position};

const FIELD_BITS: u32 = 21;
const FIELD_MASK: u64 = (1 << FIELD_BITS) - 1;

/// Its layout in the 8 bytes of shared memory is ours to choose.
#[derive(Clone, Copy)]
pub struct MbarrierState {
    /// Of the current phase.
    pub parity: u32,
    /// The arrivals that each phase needs, and those that this one still does.
    pub expected: i32,
    pub pending: i32,
    /// What copies still owe. It is negative if more has come than was expected so far.
    pub bytes: i32,
}

impl MbarrierState {
    /// The one at this byte of `shared`.
    pub fn read(shared: &[u32], index: usize) -> Self {
        let word = u64::from(shared[index / 4]) | u64::from(shared[index / 4 + 1]) << 32;
        let spare = 32 - FIELD_BITS;
        let field = |number: u32| ((word >> (number * FIELD_BITS)) as i32) << spare >> spare;
        Self { parity: (word >> 63) as u32, expected: field(2), pending: field(1), bytes: field(0) }
    }

    fn pack(self) -> u64 {
        let fields = [self.expected, self.pending, self.bytes].into_iter();
        fields
            .fold(self.parity.into(), |word, field| word << FIELD_BITS | field as u64 & FIELD_MASK)
    }
}

impl Executor<'_> {
    pub(super) fn mbarrier(
        &mut self,
        inst: &Inst<Op>,
        operation: Mbarrier,
        lanes: LaneMask,
    ) -> Result<(), Trap> {
        for (address, lanes) in self.row(inst.uses[0]).lanes_by_value(lanes) {
            let ptr = self.mbarrier_at(address, inst.site, lanes.first())?;
            let by = Position { site: inst.site, thread: self.warp.number * WARP + lanes.first() };
            if self.is_remote(ptr) {
                self.visit_block(ptr, by, true);
            }
            if self.finds_races() {
                self.check_initialisation(ptr, operation, by);
            }
            if operation == Mbarrier::Test {
                self.test_mbarrier(inst, ptr, lanes);
                continue;
            }
            if self.is_sanitizing() {
                let barrier = PartialBarrier::Mbarrier(ptr.index);
                self.block.sanitizer.clocks.arrive(self.warp.number, lanes, barrier);
            }
            for lane in lanes.iter() {
                if operation != Mbarrier::Init {
                    self.trace(Event::Signal(self.current_phase(ptr)));
                }
                let operands = [1, 2].map(|index| self.row(inst.uses[index])[lane] as i32);
                let parity = self.update_mbarrier(ptr, operation, operands);
                self.set_value(&inst.defs, lane, parity.into());
            }
        }
        Ok(())
    }

    pub(super) fn mbarrier_at(
        &self,
        address: u32,
        site: SiteId,
        lane: usize,
    ) -> Result<CheckedPtr, Trap> {
        let access = Access::plain(Space::Shared, 0, 8);
        self.check_address(&access, site, Direction::Atomic, address.into(), lane)
    }

    /// The first has the number 1.
    pub(super) fn current_phase(&self, ptr: CheckedPtr) -> Phase {
        let completed = self.block.phases.get(&ptr.index).copied().unwrap_or(0);
        Phase { barrier: Barrier::Mbarrier(ptr.index as u32), number: completed + 1 }
    }

    fn test_mbarrier(&mut self, inst: &Inst<Op>, ptr: CheckedPtr, lanes: LaneMask) {
        let parity = MbarrierState::read(&self.block.shared, ptr.index).parity;
        let awaited = self.row(inst.uses[1]);
        let released = LaneMask::of(|lane| awaited[lane] & 1 != parity) & lanes;
        self.warp.registers[inst.defs[0] as usize].assign(&Row::of_mask(released), lanes);
        if released != lanes {
            self.note_failed_wait(Wait::Mbarrier(ptr), inst.site, lanes - released);
        }
        if released.is_empty() {
            return;
        }
        let current = self.current_phase(ptr);
        self.note_ended_wait(Event::Wait(Phase { number: current.number - 1, ..current }));
        if self.is_sanitizing() {
            self.await_copies_at(ptr.index);
            let barrier = PartialBarrier::Mbarrier(ptr.index);
            self.block.sanitizer.clocks.wait(self.warp.number, released, barrier);
        }
    }

    /// Gives the parity of the phase that it was in. What the operands are depends on the operation:
    /// see [`Mbarrier`]. The caller first tells the race detector of an arrival.
    pub(super) fn update_mbarrier(
        &mut self,
        ptr: CheckedPtr,
        operation: Mbarrier,
        [count, bytes]: [i32; 2],
    ) -> u32 {
        let old = MbarrierState::read(&self.block.shared, ptr.index);
        let mut new = match operation {
            Mbarrier::Test => old,
            Mbarrier::Init => {
                MbarrierState { parity: 0, expected: count, pending: count, bytes: 0 }
            }
            Mbarrier::CompleteBytes => {
                MbarrierState { bytes: old.bytes.wrapping_sub(count), ..old }
            }
            Mbarrier::Arrive { drops } => MbarrierState {
                expected: old.expected.wrapping_sub(if drops { count } else { 0 }),
                pending: old.pending.wrapping_sub(count),
                bytes: old.bytes.wrapping_add(bytes),
                ..old
            },
        };
        if new.pending == 0 && new.bytes == 0 {
            new.parity ^= 1;
            new.pending = new.expected;
            self.complete_phase(ptr);
        }
        self.write_value(ptr, 0, 8, new.pack().into());
        self.warp.has_written = true;
        self.block.signals += 1;
        if self.is_sanitizing() {
            self.set_undefined_words(ptr, &[None; 2]);
        }
        old.parity
    }

    fn complete_phase(&mut self, ptr: CheckedPtr) {
        let number = self.current_phase(ptr).number;
        self.block.phases.insert(ptr.index, number);
        if !self.is_sanitizing() {
            return;
        }
        let barrier = PartialBarrier::Mbarrier(ptr.index);
        let sanitizer = &mut self.block.sanitizer;
        if sanitizer.proxy.is_on() {
            let agent = sanitizer.proxy.number_of(Agent::Mbarrier(ptr.index));
            sanitizer.clocks.end_with_phase(barrier, agent, number);
        }
        sanitizer.clocks.complete_phase(barrier);
        self.complete_copies_at(ptr.index);
    }

    /// Whether bytes have come to a phase for which nobody has announced any.
    pub(super) fn has_unexpected_bytes(&self, index: usize) -> bool {
        let state = MbarrierState::read(&self.block.shared, index);
        state.bytes < 0 && state.pending == state.expected
    }

    /// Every use of an mbarrier must happen after its `mbarrier.init`.
    pub(super) fn check_initialisation(
        &mut self,
        ptr: CheckedPtr,
        operation: Mbarrier,
        by: Position,
    ) {
        let record = self.record_of(by, Direction::Store);
        let cluster_phase = self.block.cluster.phase;
        let sanitizer = &mut self.block.sanitizer;
        if operation == Mbarrier::Init {
            sanitizer.mbarriers.insert(ptr.index, Initialisation { record, cluster_phase });
            return;
        }
        let Some(&init) = sanitizer.mbarriers.get(&ptr.index) else {
            return self.report_misuse(AsyncMisuse::UninitialisedMbarrier, Some(ptr), by, None);
        };
        // After `fence.mbarrier_init`, even a relaxed barrier of the cluster will do.
        let is_after_cluster = self.warp.cluster_phase > init.cluster_phase;
        if !is_after_cluster && !sanitizer.clocks.happens_before(&init.record, &record) {
            let other = Some(init.record.into());
            self.report_misuse(AsyncMisuse::UninitialisedMbarrier, Some(ptr), by, other);
        }
    }
}
