//! `cp.async`: each thread's asynchronous copies from global to shared memory.
//!
//! A copy poisons its destination at once, and completes only when the thread waits for it. So a
//! kernel that reads too early, or starts a copy over data still in use, is wrong every time.
//!
//! A copy that is waited for at an mbarrier moves its data at once, but to the sanitizer they are
//! undefined until some thread has waited there.

use std::collections::VecDeque;

use warpcamp_ptx::Space;
use warpcamp_ptx::ir::{Access, Inst, Op, SiteId};

use super::Executor;
use super::access::CheckedPtr;
use crate::count::Direction;
use crate::fault::{FaultCause, Trap, trap};
use crate::lanes::{LaneMask, WARP};
use crate::sanitize::Position;
use crate::sanitize::race::PartialBarrier;
use crate::sanitize::taint::{Origin, Source, Undefined};

/// A thread that starts more than this without waiting finds that the oldest have completed.
const MAX_IN_FLIGHT: usize = 1024;

/// Up to 16 bytes that a copy has read.
#[derive(Default)]
struct Payload {
    value: u128,
    undefined: UndefinedSource,
}

/// For each word of a copy. It is boxed since nearly always there are none.
type UndefinedSource = Option<Box<[Option<Undefined>; 4]>>;

struct PendingCopy {
    site: SiteId,
    to: CheckedPtr,
    bytes: u32,
    payload: Payload,
    /// How many groups its thread had committed before it.
    group: u32,
    /// When it began, by the race detector's clock.
    time: u32,
}

/// A copy whose mbarrier no thread has yet waited at.
pub struct UnawaitedCopy {
    site: SiteId,
    thread: usize,
    to: CheckedPtr,
    bytes: u32,
    undefined: UndefinedSource,
    /// When it began, by the race detector's clock.
    time: u32,
    /// The index of its mbarrier in shared memory.
    barrier: usize,
    /// Whether the phase that it belongs to is over.
    is_complete: bool,
}

#[derive(Default)]
struct LaneCopies {
    in_flight: VecDeque<PendingCopy>,
    committed_groups: u32,
}

/// For each lane of a warp. Empty until one starts a copy.
#[derive(Default)]
pub struct Copies(Vec<LaneCopies>);

impl Copies {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    fn lane(&mut self, lane: usize) -> &mut LaneCopies {
        self.0.resize_with(WARP, Default::default);
        &mut self.0[lane]
    }

    pub fn commit(&mut self, lanes: LaneMask) {
        for lane in lanes.iter() {
            self.lane(lane).committed_groups += 1;
        }
    }
}

impl Executor<'_> {
    pub(super) fn copy_async(
        &mut self,
        inst: &Inst<Op>,
        access: &Access,
        lanes: LaneMask,
    ) -> Result<(), Trap> {
        let mut payloads = self.read_copy_sources(inst, access, lanes)?;
        let to_slot = inst.uses[2];
        let store = Access::plain(Space::Shared, 0, access.bytes);
        let mut rest = lanes;
        while !rest.is_empty() {
            let request =
                self.next_request(&store, inst.site, Direction::Store, [to_slot; 2], rest)?;
            if self.is_sanitizing() {
                self.detect_races(&store, inst.site, Direction::Store, &request, &[]);
            }
            for lane in request.lanes.iter() {
                let to = self.lane_ptr(&request, lane);
                self.write_value(to, lane, access.bytes, u128::MAX);
                self.mark_in_flight(inst.site, to, access.bytes);
                let copies = self.warp.copies.lane(lane);
                copies.in_flight.push_back(PendingCopy {
                    site: inst.site,
                    to,
                    bytes: access.bytes,
                    payload: std::mem::take(&mut payloads[lane]),
                    group: copies.committed_groups,
                    time: self.block.sanitizer.clocks.now,
                });
                if copies.in_flight.len() > MAX_IN_FLIGHT
                    && let Some(oldest) = copies.in_flight.pop_front()
                {
                    self.write_copy(oldest.to, lane, oldest.bytes, &oldest.payload);
                }
            }
            rest -= request.lanes;
        }
        Ok(())
    }

    /// What each lane of a `cp.async` reads from global memory.
    fn read_copy_sources(
        &mut self,
        inst: &Inst<Op>,
        access: &Access,
        lanes: LaneMask,
    ) -> Result<[Payload; WARP], Trap> {
        let from_slots = [inst.uses[0], inst.uses[1]];
        let size_slot = inst.uses[3];
        let mut payloads: [Payload; WARP] = Default::default();
        let sizes = self.row(size_slot);
        if let Some(lane) = (LaneMask::of(|lane| sizes[lane] > access.bytes) & lanes).iter().next()
        {
            let cause = FaultCause::CopySourceSize { source: sizes[lane], copy: access.bytes };
            return Err(trap(cause, inst.site, lane));
        }
        let mut whole = sizes.lanes_equal_to(access.bytes) & lanes;
        // A lane that reads less is padded with zeros, and may point at the very end of a buffer.
        let one_byte = Access { bytes: 1, ..*access };
        for lane in (lanes - whole).iter() {
            let start = (self.value(&from_slots, lane) as u64).wrapping_add_signed(access.offset);
            for byte in 0..self.row(size_slot)[lane] {
                let address = start.wrapping_add(byte.into());
                let ptr =
                    self.check_address(&one_byte, inst.site, Direction::Load, address, lane)?;
                payloads[lane].value |= self.read_value(ptr, lane, 1) << (8 * byte);
            }
        }
        while !whole.is_empty() {
            let request =
                self.next_request(access, inst.site, Direction::Load, from_slots, whole)?;
            if self.is_sanitizing() {
                self.detect_races(access, inst.site, Direction::Load, &request, &[]);
            }
            for lane in request.lanes.iter() {
                let from = self.lane_ptr(&request, lane);
                payloads[lane] = self.read_payload(inst.site, from, lane, access.bytes);
            }
            whole -= request.lanes;
        }
        Ok(payloads)
    }

    fn read_payload(&self, site: SiteId, from: CheckedPtr, lane: usize, bytes: u32) -> Payload {
        let mut undefined: UndefinedSource = None;
        if self.is_sanitizing() && self.may_be_undefined(from) {
            for word in 0..bytes as usize / 4 {
                if let Some(bits) = self.undefined_at(from.offset(4 * word as isize), lane, site) {
                    undefined.get_or_insert_default()[word] = Some(bits);
                }
            }
        }
        Payload { value: self.read_value(from, lane, bytes), undefined }
    }

    fn write_copy(&mut self, to: CheckedPtr, lane: usize, bytes: u32, payload: &Payload) {
        self.write_value(to, lane, bytes, payload.value);
        self.mark_arrived(to, bytes, &payload.undefined);
    }

    /// The destination of the copy at `site` is undefined while that is on its way.
    fn mark_in_flight(&mut self, site: SiteId, to: CheckedPtr, bytes: u32) {
        if self.is_sanitizing() {
            let undefined = Undefined::whole_word(Origin::at(Source::Copy, site));
            self.set_undefined_words(to, &[Some(undefined); 4][..bytes as usize / 4]);
        }
    }

    fn mark_arrived(&mut self, to: CheckedPtr, bytes: u32, source: &UndefinedSource) {
        if self.is_sanitizing() {
            let words = source.as_deref().unwrap_or(&[None; 4]);
            self.set_undefined_words(to, &words[..bytes as usize / 4]);
        }
    }

    /// Completes all but the latest `pending` groups; with `None`, uncommitted copies too.
    pub(super) fn wait_for_copies(&mut self, site: SiteId, pending: Option<u32>, lanes: LaneMask) {
        if self.warp.copies.0.is_empty() {
            return;
        }
        let warp = self.warp.number;
        for lane in lanes.iter() {
            let committed = self.warp.copies.0[lane].committed_groups;
            let first_left = pending.map_or(u32::MAX, |pending| committed.saturating_sub(pending));
            let is_due = |copy: &mut PendingCopy| copy.group < first_left;
            while let Some(copy) = self.warp.copies.0[lane].in_flight.pop_front_if(is_due) {
                self.write_copy(copy.to, lane, copy.bytes, &copy.payload);
                // With no synchronisation since the copy began, the record of its start will do.
                if self.is_sanitizing() && copy.time < self.block.sanitizer.clocks.now {
                    self.record_end_of_copy(site, warp * WARP + lane, copy.to, copy.bytes);
                }
            }
        }
        let is_own =
            |copy: &UnawaitedCopy| copy.thread / WARP == warp && lanes.has(copy.thread % WARP);
        for copy in self.take_unawaited_copies(is_own) {
            self.record_end_of_copy(site, copy.thread, copy.to, copy.bytes);
        }
    }

    /// No race is reported here: an earlier read raced with the copy's start, or got an undefined
    /// value.
    fn record_end_of_copy(&mut self, site: SiteId, thread: usize, to: CheckedPtr, bytes: u32) {
        if self.block.sanitizer.proxy.is_on() {
            self.note_ordinary_store(to, Position { site, thread }, false);
        }
        self.record_store(site, thread, to, bytes);
        self.host.sanitizer.conflicts.clear();
    }

    /// `cp.async.mbarrier.arrive`, but for its arrival.
    pub(super) fn hand_over_copies(
        &mut self,
        inst: &Inst<Op>,
        lanes: LaneMask,
    ) -> Result<(), Trap> {
        for lane in lanes.iter() {
            let barrier = self.mbarrier_at(self.row(inst.uses[0])[lane], inst.site, lane)?.index;
            while let Some(copy) = self.warp.copies.lane(lane).in_flight.pop_front() {
                self.write_value(copy.to, lane, copy.bytes, copy.payload.value);
                if self.is_sanitizing() {
                    self.block.unawaited_copies.push(UnawaitedCopy {
                        site: copy.site,
                        thread: self.warp.number * WARP + lane,
                        to: copy.to,
                        bytes: copy.bytes,
                        undefined: copy.payload.undefined,
                        time: copy.time,
                        barrier,
                        is_complete: false,
                    });
                }
            }
        }
        Ok(())
    }

    /// A phase of the mbarrier at this index is over.
    pub(super) fn complete_copies_at(&mut self, barrier: usize) {
        for copy in &mut self.block.unawaited_copies {
            copy.is_complete |= copy.barrier == barrier;
        }
    }

    /// A thread has waited at the mbarrier at this index. The copies write until now, so that
    /// another thread that does not wait races with them.
    pub(super) fn await_copies_at(&mut self, barrier: usize) {
        let mut copies =
            self.take_unawaited_copies(|copy| copy.barrier == barrier && copy.is_complete);
        // Unless a barrier has come since a copy began, the record of its start will do.
        copies.retain(|copy| copy.time < self.block.sanitizer.clocks.last_barrier());
        if copies.is_empty() {
            return;
        }
        for copy in &copies {
            self.record_end_of_copy(copy.site, copy.thread, copy.to, copy.bytes);
        }
        let threads = copies.iter().map(|copy| copy.thread);
        self.block.sanitizer.clocks.extend_phase(threads, PartialBarrier::Mbarrier(barrier));
    }

    /// Makes the data of these copies as defined as their sources were.
    fn take_unawaited_copies(
        &mut self,
        is_due: impl Fn(&UnawaitedCopy) -> bool,
    ) -> Vec<UnawaitedCopy> {
        let due: Vec<_> = self.block.unawaited_copies.extract_if(.., |copy| is_due(copy)).collect();
        for copy in &due {
            self.mark_arrived(copy.to, copy.bytes, &copy.undefined);
        }
        due
    }
}
