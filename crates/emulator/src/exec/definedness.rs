//! Propagates [`crate::sanitize::taint`] through arithmetic, loads, stores and atomics.

use warpcamp_ptx::Space;
use warpcamp_ptx::ir::{Access, Inst, Op, SiteId};
use warpcamp_ptx::opcode::Update;

use super::Executor;
use super::access::{CheckedPtr, Request};
use crate::alu::{Alu, Slot};
use crate::code::Transfer;
use crate::count::Spread;
use crate::lanes::{LaneMask, Row};
use crate::memory::{Memory, Words};
use crate::sanitize::taint::{Origin, Source, Undefined, undefined_results};

/// A use of a value that is a hazard if the value is undefined.
#[derive(Clone, Copy)]
pub enum Sink {
    Branch,
    Address,
    Output(CheckedPtr),
}

/// The bits of a word that an access of this size covers, if it starts at the word's first byte.
#[inline(always)]
fn low_bits(bytes: u32) -> u32 {
    u32::MAX >> (32 - 8 * bytes.min(4))
}

impl Executor<'_> {
    /// Runs a step of arithmetic one instruction at a time. `sites` are its instructions'.
    #[inline(never)]
    pub(super) fn run_alu_with_taint(
        &mut self,
        alu: &Alu,
        slots: &[Slot],
        sites: &[SiteId],
        lanes: LaneMask,
    ) {
        let isa = self.plan.options.isa;
        let chosen = Row::of_mask(lanes);
        for (slots, &site) in slots.chunks(alu.outputs + alu.inputs).zip(sites) {
            let (outputs, inputs) = slots.split_at(alu.outputs);
            let taint = &mut self.warp.taint;
            let registers = &mut self.warp.registers;
            match taint.find(inputs.iter().map(|&slot| slot.into()), lanes) {
                None => outputs.iter().for_each(|&slot| taint.clear(slot.into(), lanes)),
                Some((_, mut origin)) => {
                    let (operands, undefined): (Vec<_>, Vec<_>) = inputs
                        .iter()
                        .map(|&slot| (registers[usize::from(slot)], *taint.bits(slot.into())))
                        .unzip();
                    let in_order: Vec<Slot> = (0..slots.len() as Slot).collect();
                    let results = undefined_results(&operands, &undefined, |operands| {
                        let mut scratch = [&vec![Row::ZERO; alu.outputs], operands].concat();
                        alu.run(isa, &mut scratch, &in_order, Some(&chosen));
                        scratch.truncate(alu.outputs);
                        scratch
                    });
                    // A mere copy is the compiler's doing, and its line says nothing.
                    if !alu.is_copy {
                        origin = origin.used_at(site);
                        origin.site.get_or_insert(site);
                    }
                    outputs
                        .iter()
                        .zip(&results)
                        .for_each(|(&slot, bits)| taint.set(slot.into(), bits, lanes, origin));
                }
            }
            alu.run(isa, registers, slots, Some(&chosen));
        }
    }

    /// Reports a hazard if any of these registers has undefined bits in `lanes`.
    #[inline(always)]
    pub(super) fn require_defined(
        &mut self,
        slots: impl IntoIterator<Item = usize>,
        lanes: LaneMask,
        site: SiteId,
        sink: Sink,
    ) {
        if !self.warp.taint.is_clean()
            && let Some((lane, origin)) = self.warp.taint.find(slots, lanes)
        {
            self.report_undefined(origin, lane, site, sink);
        }
    }

    /// What is undefined in the word that holds `ptr`, which the instruction at `site` reads.
    #[inline(always)]
    pub(super) fn undefined_at(
        &self,
        ptr: CheckedPtr,
        lane: usize,
        site: SiteId,
    ) -> Option<Undefined> {
        let word = ptr.index / 4;
        match ptr.space {
            Space::Shared => {
                let bits = self.block.sanitizer.undefined[word];
                if bits == 0 {
                    return None;
                }
                let stored = self.block.sanitizer.origins.get(&word).copied();
                let origin = stored.unwrap_or(Origin::at(Source::Shared(ptr.address), site));
                Some(Undefined { bits, origin })
            }
            Space::Local => {
                let bits = self.warp.taint.local[word][lane];
                if bits == 0 {
                    return None;
                }
                let origin =
                    self.warp.taint.local_origin.unwrap_or(Origin::at(Source::Local, site));
                Some(Undefined { bits, origin })
            }
            Space::Global => self.undefined_in_global(ptr, site),
            _ => None,
        }
    }

    fn undefined_in_global(&self, ptr: CheckedPtr, site: SiteId) -> Option<Undefined> {
        let sanitizer = &self.host.sanitizer;
        if let Some(&(mut stored)) = sanitizer.undefined.get(&word_address(ptr)) {
            // A variable's line is that of the arithmetic that uses it, and no load's.
            if stored.origin.source != Source::Variable {
                stored.origin.site.get_or_insert(site);
            }
            return Some(stored);
        }
        let word = ptr.index / 4;
        let buffer = Memory::index_of(ptr.address);
        let mut bits = self.memory.buffers()[buffer].unwritten_bits(word);
        // The buffer itself does not yet have the running block's stores.
        if bits != 0
            && let Some(shadow) = sanitizer.shadows.get(&buffer)
        {
            bits &= !shadow.written_bits(word);
        }
        let origin = Origin::at(Source::Global(ptr.address), site);
        (bits != 0).then_some(Undefined { bits, origin })
    }

    /// Says what is now undefined in `bytes` at `ptr`, or in the first word of them.
    #[inline(always)]
    pub(super) fn set_undefined(
        &mut self,
        ptr: CheckedPtr,
        lane: usize,
        bytes: u32,
        undefined: Option<Undefined>,
    ) {
        let word = ptr.index / 4;
        let shift = ptr.index % 4 * 8;
        let mask = low_bits(bytes) << shift;
        let bits = undefined.map_or(0, |undefined| undefined.bits << shift & mask);
        let origin = undefined.filter(|_| bits != 0).map(|undefined| undefined.origin);
        let shadow = match ptr.space {
            Space::Shared => {
                if let Some(origin) = origin {
                    self.block.sanitizer.origins.insert(word, origin);
                }
                &mut self.block.sanitizer.undefined[word]
            }
            Space::Local => {
                self.warp.taint.local_origin = origin.or(self.warp.taint.local_origin);
                &mut self.warp.taint.local[word][lane]
            }
            Space::Global => return self.set_undefined_in_global(ptr, mask, bits, origin),
            _ => return,
        };
        *shadow = *shadow & !mask | bits;
    }

    /// The `mask` of the word now has these undefined `bits`. That is no hazard yet: it may be padding.
    fn set_undefined_in_global(
        &mut self,
        ptr: CheckedPtr,
        mask: u32,
        bits: u32,
        origin: Option<Origin>,
    ) {
        let words = &mut self.host.sanitizer.undefined;
        let old = words.remove(&word_address(ptr));
        let bits = old.map_or(0, |old| old.bits) & !mask | bits;
        if bits != 0
            && let Some(origin) = origin.or(old.map(|old| old.origin))
        {
            words.insert(word_address(ptr), Undefined { bits, origin });
        }
    }

    /// As [`Self::set_undefined`], for each of the words of shared memory from `first` on.
    #[inline(always)]
    pub(super) fn set_undefined_words(&mut self, first: CheckedPtr, words: &[Option<Undefined>]) {
        for (word, &undefined) in words.iter().enumerate() {
            self.set_undefined(first.offset(4 * word as isize), 0, 4, undefined);
        }
    }

    /// Whether `ptr` is in a buffer of global memory in which anything may be.
    #[inline(always)]
    pub(super) fn may_be_undefined(&self, ptr: CheckedPtr) -> bool {
        if ptr.space != Space::Global {
            return false;
        }
        let buffer = &self.memory.buffers()[Memory::index_of(ptr.address)];
        buffer.starts_undefined() || !(buffer.read_only || self.host.sanitizer.undefined.is_empty())
    }

    /// Whether a store there is a sink. The host reads mapped memory unseen, so all of that is.
    pub(super) fn is_read_by_host(&self, ptr: CheckedPtr) -> bool {
        if ptr.space != Space::Global {
            return false;
        }
        let buffer = &self.memory.buffers()[Memory::index_of(ptr.address)];
        buffer.is_output || buffer.is_total || matches!(buffer.words, Words::Mapped(_))
    }

    #[inline(always)]
    pub(super) fn propagate_load(&mut self, transfer: &Transfer, request: &Request) {
        let is_defined = self.is_surely_defined(request, transfer.access.bytes);
        if !(is_defined && self.warp.taint.is_clean()) {
            self.propagate_load_by_lane(transfer, request, is_defined);
        }
    }

    /// A quick test of all that a request reads. False proves nothing.
    #[inline(always)]
    fn is_surely_defined(&self, request: &Request, bytes: u32) -> bool {
        let ptr = request.ptr;
        match ptr.space {
            Space::Shared => {
                let pattern = self.host.patterns.get(request.pattern);
                let undefined = &self.block.sanitizer.undefined;
                if let Some(&window) = pattern.window(undefined, ptr.index) {
                    return (Row(window).truth() & request.lanes).is_empty();
                }
                let mut any = 0;
                for lane in pattern.leaders.iter() {
                    let first = ptr.offset(pattern.offset(lane)).index / 4;
                    any |= match bytes {
                        ..=4 => undefined[first],
                        _ => undefined[first..][..bytes as usize / 4]
                            .iter()
                            .fold(0, |all, bits| all | bits),
                    };
                }
                any == 0
            }
            Space::Local => {
                let words = ptr.index / 4..(ptr.index + bytes as usize).div_ceil(4);
                let mut undefined = words.map(|word| self.warp.taint.local[word].truth());
                self.host.patterns.get(request.pattern).spread == Spread::Uniform
                    && undefined.all(|lanes| (lanes & request.lanes).is_empty())
            }
            _ => !self.may_be_undefined(ptr),
        }
    }

    #[inline(never)]
    fn propagate_load_by_lane(&mut self, transfer: &Transfer, request: &Request, is_defined: bool) {
        let Transfer { access, site, data, .. } = transfer;
        let pattern = self.host.patterns.get(request.pattern);
        let doubtful_lanes = if is_defined { LaneMask::NONE } else { request.lanes };
        for (word, &slot) in data[..access.words()].iter().enumerate() {
            let mut bits = Row::ZERO;
            let mut origin = None;
            for lane in doubtful_lanes.iter() {
                let ptr = request.ptr.offset(pattern.offset(lane) + 4 * word as isize);
                if let Some(undefined) = self.undefined_part(ptr, lane, *site, access) {
                    bits[lane] = undefined.bits;
                    origin.get_or_insert(undefined.origin);
                }
            }
            match origin {
                Some(origin) => self.warp.taint.set(slot.into(), &bits, request.lanes, origin),
                None => self.warp.taint.clear(slot.into(), request.lanes),
            }
        }
    }

    #[inline(always)]
    pub(super) fn propagate_store(&mut self, transfer: &Transfer, request: &Request) {
        let pattern = self.host.patterns.get(request.pattern);
        if self.warp.taint.is_clean()
            && request.ptr.space == Space::Shared
            && let Some(window) =
                pattern.window_mut(&mut self.block.sanitizer.undefined, request.ptr.index)
        {
            let mut row = Row(*window);
            row.assign(&Row::ZERO, request.lanes);
            *window = row.0;
            return;
        }
        let words = transfer.access.words();
        let slots = transfer.data[..words].iter().map(|&slot| slot.into());
        if request.ptr.space == Space::Local
            && pattern.spread == Spread::Uniform
            && pattern.bytes >= 4
            && self.warp.taint.find(slots, request.lanes).is_none()
        {
            for word in 0..words {
                self.warp.taint.local[request.ptr.index / 4 + word]
                    .assign(&Row::ZERO, request.lanes);
            }
            return;
        }
        self.propagate_store_by_lane(transfer, request);
    }

    #[inline(never)]
    fn propagate_store_by_lane(&mut self, transfer: &Transfer, request: &Request) {
        let Transfer { access, site, data, .. } = transfer;
        let space = request.ptr.space;
        for (word, &slot) in data[..access.words()].iter().enumerate() {
            let found = self.warp.taint.find([slot.into()], request.lanes);
            let origin = found.map(|(_, origin)| origin.used_at(*site));
            if origin.is_none()
                && space == Space::Global
                && self.host.sanitizer.undefined.is_empty()
            {
                continue;
            }
            if origin.is_none() && space == Space::Shared && access.bytes >= 4 {
                let pattern = self.host.patterns.get(request.pattern);
                let undefined = &mut self.block.sanitizer.undefined;
                let first = request.ptr.index / 4 + word;
                for lane in request.lanes.iter() {
                    undefined[first.wrapping_add_signed(pattern.offset(lane) / 4)] = 0;
                }
                continue;
            }
            for lane in request.lanes.iter() {
                let ptr = self.lane_ptr(request, lane).offset(4 * word as isize);
                let undefined = origin.map(|origin| Undefined {
                    bits: self.warp.taint.bits(slot.into())[lane] & low_bits(access.bytes),
                    origin,
                });
                match undefined {
                    Some(Undefined { bits: 1.., origin }) if self.is_read_by_host(ptr) => {
                        self.report_undefined(origin, lane, *site, Sink::Output(ptr))
                    }
                    _ => self.set_undefined(ptr, lane, access.bytes, undefined),
                }
            }
        }
    }

    /// Call it before the atomic takes effect.
    pub(super) fn propagate_atomic(
        &mut self,
        inst: &Inst<Op>,
        access: &Access,
        update: &Update,
        request: &Request,
    ) {
        if self.warp.taint.is_clean() && self.is_surely_defined(request, access.bytes) {
            return;
        }
        let words = access.words();
        for lane in request.lanes.iter() {
            let ptr = self.lane_ptr(request, lane);
            let mut old = [None; 4];
            for (word, old) in old[..words].iter_mut().enumerate() {
                *old = self.undefined_part(ptr.offset(4 * word as isize), lane, inst.site, access);
            }
            let new = self.undefined_update(inst, access, update, ptr, lane, &old[..words]);
            for (word, &undefined) in new[..words].iter().enumerate() {
                let ptr = ptr.offset(4 * word as isize);
                match undefined {
                    Some(Undefined { origin, .. }) if self.is_read_by_host(ptr) => {
                        self.report_undefined(origin, lane, inst.site, Sink::Output(ptr))
                    }
                    _ => self.set_undefined(ptr, lane, access.bytes, undefined),
                }
            }
            for (&slot, undefined) in inst.defs.iter().zip(old) {
                self.warp.taint.set_lane(slot as usize, lane, undefined);
            }
        }
    }

    /// What is undefined in the first word that `access` reads at `ptr`, as a register would hold it.
    #[inline(always)]
    fn undefined_part(
        &self,
        ptr: CheckedPtr,
        lane: usize,
        site: SiteId,
        access: &Access,
    ) -> Option<Undefined> {
        let Undefined { bits, origin } = self.undefined_at(ptr, lane, site)?;
        let bits = bits >> (ptr.index % 4 * 8) & low_bits(access.bytes);
        (bits != 0).then_some(Undefined { bits, origin })
    }

    /// What is undefined in each word that one lane's atomic writes, given that of the `old` ones.
    fn undefined_update(
        &self,
        inst: &Inst<Op>,
        access: &Access,
        update: &Update,
        ptr: CheckedPtr,
        lane: usize,
        old: &[Option<Undefined>],
    ) -> [Option<Undefined>; 4] {
        let slots = &inst.uses[2..];
        let of_operands = slots.iter().map(|&slot| self.warp.taint.of_lane(slot as usize, lane));
        let inputs = old.iter().copied().chain(of_operands);
        let Some(Undefined { origin, .. }) = inputs.clone().flatten().last() else {
            return [None; 4];
        };
        let in_memory = self.read_value(ptr, lane, access.bytes);
        let values: Vec<_> = (0..old.len())
            .map(|word| (in_memory >> (32 * word)) as u32)
            .chain(slots.iter().map(|&slot| self.row(slot)[lane]))
            .map(Row::splat)
            .collect();
        let undefined: Vec<_> =
            inputs.map(|input| Row::splat(input.map_or(0, |input| input.bits))).collect();
        let mask = u128::MAX >> (128 - 8 * access.bytes);
        let results = undefined_results(&values, &undefined, |rows| {
            let [found, first, second] = [0, 1, 2].map(|input| {
                let words = rows[input * old.len()..][..old.len()].iter().rev();
                words.fold(0, |value, row| value << 32 | u128::from(row[0])) & mask
            });
            let new = update.apply(found, first, second) & mask;
            (0..4).map(|word| Row::splat((new >> (32 * word)) as u32)).collect()
        });
        std::array::from_fn(|word| {
            let bits = results[word][0];
            (bits != 0).then_some(Undefined { bits, origin })
        })
    }
}

/// Of the word that holds `ptr`.
fn word_address(ptr: CheckedPtr) -> u64 {
    ptr.address & !3
}
