//! Feeds each access to the race detector, which is [`crate::sanitize::race`].

use warpcamp_ptx::Space;
use warpcamp_ptx::ir::{Access, Scope, Semantics, SiteId};
use warpcamp_ptx::passes::Role;

use super::Executor;
use super::access::{CheckedPtr, Request};
use crate::alu::Slot;
use crate::count::Direction;
use crate::lanes::{LaneMask, WARP};
use crate::memory::Memory;
use crate::sanitize::Position;
use crate::sanitize::race::{
    AccessRecord, OldValue, ShadowMemory, Strength, WarpAccess, WordAccess,
};

impl Executor<'_> {
    /// Call it before the access takes effect. `values` are the registers that a store writes; an
    /// asynchronous copy has none.
    #[inline(always)]
    pub(super) fn detect_races(
        &mut self,
        access: &Access,
        site: SiteId,
        direction: Direction,
        request: &Request,
        values: &[Slot],
    ) {
        let ptr = request.ptr;
        if !(self.plan.options.finds_races && self.can_race(ptr)) {
            return;
        }
        let is_global = ptr.space == Space::Global;
        if !is_global && self.block.sanitizer.proxy.is_on() {
            let is_copy = direction == Direction::Store && values.is_empty();
            self.check_ordinary_access(site, direction, request, is_copy);
        }
        let synchronisation = &self.plan.kernel.synchronisation;
        let strength = strength(access, direction, synchronisation.roles[site], is_global);
        let sanitizer = &mut self.block.sanitizer;
        let record = AccessRecord {
            time: sanitizer.clocks.now,
            block: sanitizer.clocks.block,
            site: site as u32,
            thread: (self.warp.number * WARP) as u16,
            direction,
            strength,
        };
        let may_be_flag = match strength {
            Strength::Plain => false,
            Strength::Volatile => {
                synchronisation.reads_flags && (is_global || direction == Direction::Store)
            }
            _ => true,
        };
        if may_be_flag {
            return self.record_flag_access(access, record, request, values);
        }
        sanitizer.clocks.note_access(self.warp.number, request.lanes, ptr.scope());
        let pattern = self.host.patterns.get(request.pattern);
        if is_global || !sanitizer.filter.admit(&record, ptr.index, pattern, &sanitizer.clocks) {
            return self.record_each_lane(access, record, request, values);
        }
        for word in 0..access.words() {
            let logged = WarpAccess {
                record,
                index: ptr.index + 4 * word,
                bytes: access.bytes.min(4) as usize,
                lanes: pattern.representative_lanes(direction)
                    - self.lanes_storing_same_value(request, word, values),
            };
            self.block.sanitizer.filter.log(logged, pattern);
        }
    }

    #[inline(always)]
    fn can_race(&self, ptr: CheckedPtr) -> bool {
        if ptr.space != Space::Global {
            return ptr.space == Space::Shared;
        }
        let buffer = Memory::index_of(ptr.address);
        !self.memory.buffers()[buffer].read_only
            && !self.plan.speculation.as_ref().is_some_and(|it| it.is_only_read(buffer))
    }

    /// A bulk copy's access to global memory, which has these `bytes` or is about to get them.
    pub(super) fn detect_races_in_run(
        &mut self,
        first: CheckedPtr,
        bytes: &[u8],
        direction: Direction,
        by: Position,
    ) {
        if !(self.finds_races() && self.can_race(first)) {
            return;
        }
        let strength =
            if direction == Direction::Atomic { Strength::Atomic } else { Strength::Plain };
        let record = AccessRecord { strength, ..self.record_of(by, direction) };
        let keeps_all = self.plan.kernel.synchronisation.orders_subsets;
        let sanitizer = &mut self.host.sanitizer;
        let shadow = sanitizer.shadows.entry(Memory::index_of(first.address));
        let shadow = shadow.or_insert_with(|| ShadowMemory::new(keeps_all));
        for (index, word) in (first.index..).step_by(4).zip(bytes.chunks(4)) {
            let value = word.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
            let old_value = OldValue::InShadow;
            let access = WordAccess { record, index, bytes: word.len(), value, old_value };
            shadow.record(&access, &self.block.sanitizer.clocks, &mut sanitizer.conflicts);
        }
        if !sanitizer.conflicts.is_empty() {
            self.report_conflicts(first, false);
        }
    }

    /// Records that a copy by `thread` has filled these bytes of shared memory. Its conflicts are
    /// left for the caller to report or to drop.
    pub(super) fn record_store(&mut self, site: SiteId, thread: usize, to: CheckedPtr, bytes: u32) {
        let sanitizer = &mut self.block.sanitizer;
        let record = AccessRecord {
            time: sanitizer.clocks.now,
            block: sanitizer.clocks.block,
            site: site as u32,
            thread: thread as u16,
            direction: Direction::Store,
            strength: Strength::Plain,
        };
        for index in (to.index..to.index + bytes as usize).step_by(4) {
            if sanitizer.filter.admit_store(record, index, &sanitizer.clocks) {
                continue;
            }
            sanitizer.filter.replay(&mut sanitizer.shadow, &sanitizer.clocks, &self.block.shared);
            let value = self.block.shared[index / 4];
            let store =
                WordAccess { record, index, bytes: 4, value, old_value: OldValue::Different };
            sanitizer.shadow.record(&store, &sanitizer.clocks, &mut self.host.sanitizer.conflicts);
        }
    }

    /// The lanes that store to shared memory, in this word, what an earlier store left there.
    #[inline(always)]
    fn lanes_storing_same_value(
        &self,
        request: &Request,
        word: usize,
        values: &[Slot],
    ) -> LaneMask {
        let Some(&slot) = values.get(word) else { return LaneMask::NONE };
        if request.ptr.space != Space::Shared {
            return LaneMask::NONE;
        }
        let pattern = self.host.patterns.get(request.pattern);
        let new = self.row(slot);
        let mut candidates = request.lanes;
        if let Some(old) = pattern.window(&self.block.shared, request.ptr.index) {
            candidates = candidates & LaneMask::of(|lane| old[lane] == new[lane]);
        }
        if candidates.is_empty() {
            return candidates;
        }
        let sanitizer = &self.block.sanitizer;
        let mask = u32::MAX >> (32 - 8 * pattern.bytes.min(4));
        candidates.filter(|lane| {
            let byte = request.ptr.index.wrapping_add_signed(pattern.offset(lane));
            let word = byte / 4 + word;
            let shift = byte % 4 * 8;
            let is_same = (self.block.shared[word] >> shift ^ new[lane]) & mask == 0;
            let was_stored = || {
                sanitizer.undefined[word] >> shift & mask == 0
                    || sanitizer.origins.contains_key(&word)
            };
            is_same && was_stored()
        })
    }

    /// The slow path, through shadow memory. `lane_zero` is the record that lane 0 would have.
    #[inline(never)]
    pub(super) fn record_each_lane(
        &mut self,
        access: &Access,
        lane_zero: AccessRecord,
        request: &Request,
        values: &[Slot],
    ) {
        let pattern = self.host.patterns.get(request.pattern);
        let is_global = request.ptr.space == Space::Global;
        let mut same_value = [LaneMask::NONE; 8];
        let same_value = &mut same_value[..access.words()];
        for (word, lanes) in same_value.iter_mut().enumerate() {
            *lanes = self.lanes_storing_same_value(request, word, values);
        }

        let sanitizer = &mut self.block.sanitizer;
        let shadow = if is_global {
            let keeps_all = self.plan.kernel.synchronisation.orders_subsets;
            let shadow = self.host.sanitizer.shadows.entry(Memory::index_of(request.ptr.address));
            shadow.or_insert_with(|| ShadowMemory::new(keeps_all))
        } else {
            sanitizer.filter.replay(&mut sanitizer.shadow, &sanitizer.clocks, &self.block.shared);
            &mut sanitizer.shadow
        };
        let clocks = &sanitizer.clocks;
        let conflicts = &mut self.host.sanitizer.conflicts;
        for lane in pattern.representative_lanes(lane_zero.direction).iter() {
            let record = AccessRecord { thread: lane_zero.thread + lane as u16, ..lane_zero };
            let first = request.ptr.offset(pattern.offset(lane)).index;
            for (word, same_value) in same_value.iter().enumerate() {
                let value = match values.get(word) {
                    Some(&slot) => self.warp.registers[usize::from(slot)][lane],
                    // An asynchronous copy has no value yet, so it gets one that no other has.
                    None => clocks.now ^ u32::from(record.thread) << 20,
                };
                let old_value = if is_global {
                    OldValue::InShadow
                } else {
                    OldValue::Compared { is_same: same_value.has(lane) }
                };
                let index = first + 4 * word;
                let bytes = access.bytes.min(4) as usize;
                let word_access = WordAccess { record, index, bytes, value, old_value };
                shadow.record(&word_access, clocks, conflicts);
            }
        }
        if !conflicts.is_empty() {
            let is_plain_load =
                lane_zero.direction == Direction::Load && access.semantics == Semantics::Plain;
            self.report_conflicts(request.ptr, is_global && is_plain_load && !access.skips_l1);
        }
    }
}

#[inline(always)]
fn strength(access: &Access, direction: Direction, role: Role, is_global: bool) -> Strength {
    let scope = access.scope.unwrap_or(Scope::Device);
    match (access.semantics, role) {
        (_, Role::Guess | Role::Poll | Role::Lock) => Strength::poll(scope),
        (Semantics::Plain, _) => Strength::Plain,
        // Within a block a barrier is at hand, and to test a word without one is mostly a mistake.
        (Semantics::Volatile, Role::Test) if is_global => Strength::Poll,
        (Semantics::Volatile, _) => Strength::Volatile,
        (Semantics::Atomic, Role::Test) => Strength::poll(scope),
        (Semantics::Atomic, _) if direction == Direction::Load => Strength::poll(scope),
        (Semantics::Atomic, _) => Strength::atomic(scope),
    }
}
