//! Bulk copies, which Hopper's tensor memory accelerator (TMA) makes for one thread.
//!
//! The data move at once. [`super::proxy`] holds the kernel to what a copy that took any time would
//! need.

use warpcamp_model::trace::{Event, Queue};
use warpcamp_ptx::asynchronous::{BulkCopy, Route};
use warpcamp_ptx::ir::{Inst, Mbarrier, Op};
use warpcamp_ptx::opcode::Update;
use warpcamp_ptx::tensor_map::{CHUNK_BYTES, Swizzle};
use warpcamp_ptx::{Kind, RANK_SHIFT, Space, fuel};

use super::Executor;
use super::access::CheckedPtr;
use super::definedness::Sink;
use super::tile::{Run, Tile};
use crate::count::Direction;
use crate::fault::{FaultCause, Trap, trap};
use crate::hazard::AsyncMisuse;
use crate::lanes::{LaneMask, WARP};
use crate::sanitize::Position;
use crate::sanitize::proxy::{Agent, AsyncAccess};
use crate::sanitize::race::PartialBarrier;
use crate::sanitize::taint::Undefined;

/// A tile's data on their way.
struct Payload {
    words: Vec<u32>,
    /// For each word. It is empty if all are defined.
    undefined: Vec<Option<Undefined>>,
}

impl Payload {
    fn new(tile: &Tile) -> Self {
        let fill = u32::from(tile.fill) * 0x1_0001;
        Self { words: vec![fill; tile.bytes / 4], undefined: Vec::new() }
    }

    fn bytes(&mut self, run: &Run) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[run.offset..][..run.bytes]
    }

    fn set_undefined(&mut self, word: usize, undefined: Option<Undefined>) {
        if undefined.is_some() {
            self.undefined.resize(self.words.len(), None);
            self.undefined[word] = undefined;
        }
    }
}

/// Where each chunk of a tile that starts at `first` is.
fn chunks_of(first: CheckedPtr, tile: &Tile) -> impl Iterator<Item = CheckedPtr> + use<> {
    let swizzle = tile.swizzle;
    (first.index..first.index + tile.bytes)
        .step_by(CHUNK_BYTES)
        .map(move |index| first.offset(swizzle.apply(index) as isize - first.index as isize))
}

impl Executor<'_> {
    pub(super) fn copy_bulk(
        &mut self,
        inst: &Inst<Op>,
        copy: BulkCopy,
        lanes: LaneMask,
    ) -> Result<(), Trap> {
        let slots = inst.uses.iter().map(|&slot| slot as usize);
        self.require_defined(slots, lanes, inst.site, Sink::Address);
        for lane in lanes.iter() {
            let tile = self.tile(inst, copy, lane)?;
            let by = Position { site: inst.site, thread: self.warp.number * WARP + lane };
            if copy.is_address_only {
                self.block.fuel += fuel::bulk_addresses(tile.bytes as u64);
                self.count_addresses(&tile, copy.route, by)?;
                continue;
            }
            self.block.fuel += fuel::bulk_copy(tile.bytes as u64);
            self.warp.has_written = true;
            match copy.route {
                Route::SharedToGlobal => self.store_tile(inst, copy, &tile, by)?,
                _ => self.load_tile(inst, copy, &tile, by)?,
            }
        }
        Ok(())
    }

    /// All that a slice of the kernel needs. The values that it stores mean nothing.
    fn count_addresses(&mut self, tile: &Tile, route: Route, by: Position) -> Result<(), Trap> {
        for run in &tile.runs {
            if route == Route::SharedToGlobal {
                let ptr = self.use_global(run, Direction::Store, by)?;
                self.write(ptr, 0, &vec![0; run.bytes]);
            } else {
                self.use_global(run, Direction::Load, by)?;
            }
        }
        Ok(())
    }

    /// Checks and counts one run in global memory.
    fn use_global(
        &mut self,
        run: &Run,
        direction: Direction,
        by: Position,
    ) -> Result<CheckedPtr, Trap> {
        let Run { address, bytes, .. } = *run;
        let lane = by.thread % WARP;
        let ptr = self.check_range(Space::Global, address, bytes, direction, by.site, lane)?;
        if let Some(profiler) = &mut self.host.profiler {
            profiler.bulk_copy(by.site, direction, address..address + bytes as u64);
        }
        if let Some(tracker) = &mut self.host.touches {
            tracker.note_range(self.memory, by.site, direction, address, bytes);
        }
        Ok(ptr)
    }

    /// Checks that a tile fits in shared memory at `address`.
    fn tile_at(
        &mut self,
        address: u32,
        tile: &Tile,
        direction: Direction,
        by: Position,
    ) -> Result<CheckedPtr, Trap> {
        let lane = by.thread % WARP;
        let ptr =
            self.check_range(Space::Shared, address.into(), tile.bytes, direction, by.site, lane)?;
        let period = tile.swizzle.period();
        if tile.swizzle != Swizzle::NONE && ptr.index % period != 0 && self.finds_races() {
            let misuse = AsyncMisuse::OffPattern { period: period as u32 };
            self.report_misuse(misuse, Some(ptr), by, None);
        }
        Ok(ptr)
    }

    fn load_tile(
        &mut self,
        inst: &Inst<Op>,
        copy: BulkCopy,
        tile: &Tile,
        by: Position,
    ) -> Result<(), Trap> {
        let lane = by.thread % WARP;
        let [source, near, barrier, mask] = [0, 2, 3, 4].map(|at| self.row(inst.uses[at])[lane]);
        // A multicast goes to the same places in each block that its mask names.
        let in_block =
            |address: u32, rank: u32| address % (1 << RANK_SHIFT) + ((rank + 1) << RANK_SHIFT);
        let ranks = LaneMask(mask & 0xffff).iter().map(|rank| rank as u32);
        let places: Vec<_> = match copy.multicasts {
            true => ranks.map(|rank| [near, barrier].map(|it| in_block(it, rank))).collect(),
            false => vec![[near, barrier]],
        };
        let mut targets = Vec::new();
        for [near, barrier] in places {
            let first = self.tile_at(near, tile, Direction::Store, by)?;
            targets.push((first, self.mbarrier_at(barrier, by.site, lane)?));
        }
        let Some(&(_, first_barrier)) = targets.first() else { return Ok(()) };

        let is_from_global = copy.route == Route::GlobalToShared;
        let payload = if is_from_global {
            self.read_global(tile, by)?
        } else {
            let first = self.tile_at(source, tile, Direction::Load, by)?;
            let read = self.ending_at(first_barrier, by);
            self.read_shared(first, tile, read)
        };
        self.trace(Event::Load { bytes: tile.bytes_in_whole(32), is_from_global });
        for (first, barrier) in targets {
            self.deliver(&payload, tile, first, barrier, by);
        }
        Ok(())
    }

    /// An access that ends with the current phase of the mbarrier at `barrier`.
    fn ending_at(&mut self, barrier: CheckedPtr, by: Position) -> AsyncAccess {
        let phase = self.current_phase(barrier).number;
        self.async_access(Agent::Mbarrier(barrier.index), phase, by)
    }

    fn read_global(&mut self, tile: &Tile, by: Position) -> Result<Payload, Trap> {
        let mut payload = Payload::new(tile);
        for run in &tile.runs {
            let ptr = self.use_global(run, Direction::Load, by)?;
            self.read(ptr, 0, payload.bytes(run));
            if !self.is_sanitizing() {
                continue;
            }
            self.detect_races_in_run(ptr, payload.bytes(run), Direction::Load, by);
            if self.may_be_undefined(ptr) {
                for offset in (0..run.bytes).step_by(4) {
                    let found = self.undefined_at(ptr.offset(offset as isize), 0, by.site);
                    // The tensor may end part of the way through a word.
                    let inside = u32::MAX >> (32 - 8 * (run.bytes - offset).min(4));
                    let undefined = found.map(|it| Undefined { bits: it.bits & inside, ..it });
                    let undefined = undefined.filter(|undefined| undefined.bits != 0);
                    payload.set_undefined((run.offset + offset) / 4, undefined);
                }
            }
        }
        if tile.ty.is_some_and(|ty| ty.kind == Kind::TensorFloat) {
            payload.words.iter_mut().for_each(|word| *word = round_to_tf32(*word));
        }
        Ok(payload)
    }

    fn read_shared(&mut self, first: CheckedPtr, tile: &Tile, read: AsyncAccess) -> Payload {
        if self.finds_races() {
            self.check_async_read(read, chunks_of(first, tile));
            self.note_copy_in_block(read, first);
        }
        let mut payload = Payload::new(tile);
        for (chunk, ptr) in chunks_of(first, tile).enumerate() {
            let words = &self.block.shared[ptr.index / 4..][..4];
            payload.words[4 * chunk..][..4].copy_from_slice(words);
            if self.is_sanitizing() {
                for word in 0..4 {
                    let undefined = self.undefined_at(ptr.offset(4 * word), 0, read.site as usize);
                    payload.set_undefined(4 * chunk + word as usize, undefined);
                }
            }
        }
        payload
    }

    /// Writes the tile to one block, and pays its bytes into that block's mbarrier.
    fn deliver(
        &mut self,
        payload: &Payload,
        tile: &Tile,
        first: CheckedPtr,
        barrier: CheckedPtr,
        by: Position,
    ) {
        if self.finds_races() {
            self.check_initialisation(barrier, Mbarrier::CompleteBytes, by);
            let fill = self.ending_at(barrier, by);
            self.check_fill(fill, first, tile.bytes);
            self.note_copy_in_block(fill, first);
        }
        for (words, ptr) in payload.words.as_chunks::<4>().0.iter().zip(chunks_of(first, tile)) {
            self.block.shared[ptr.index / 4..][..4].copy_from_slice(words);
        }
        if self.is_sanitizing() {
            self.block.sanitizer.undefined[first.index / 4..][..tile.bytes / 4].fill(0);
            for (undefined, ptr) in payload.undefined.chunks(4).zip(chunks_of(first, tile)) {
                self.set_undefined_words(ptr, undefined);
            }
            let lanes = LaneMask::only(by.thread % WARP);
            let barrier = PartialBarrier::Mbarrier(barrier.index);
            self.block.sanitizer.clocks.arrive(self.warp.number, lanes, barrier);
        }
        self.trace(Event::Deliver(self.current_phase(barrier)));
        self.update_mbarrier(barrier, Mbarrier::CompleteBytes, [tile.bytes as i32, 0]);
    }

    fn store_tile(
        &mut self,
        inst: &Inst<Op>,
        copy: BulkCopy,
        tile: &Tile,
        by: Position,
    ) -> Result<(), Trap> {
        let lane = by.thread % WARP;
        let update = copy.reduction.map(|(operation, ty)| {
            let update = ty.or(tile.ty).and_then(|ty| Update::new(operation, ty, 1, Space::Global));
            let lack = || FaultCause::Unsupported("cp.reduce.async.bulk of this type".into());
            update.ok_or_else(|| trap(lack(), by.site, lane))
        });
        let update = update.transpose()?;
        let first = self.tile_at(self.row(inst.uses[2])[lane], tile, Direction::Load, by)?;
        let committed = self.block.sanitizer.proxy.store_groups.get(&by.thread).copied();
        let read = self.async_access(Agent::Stores(by.thread), committed.unwrap_or(0) + 1, by);
        let mut payload = self.read_shared(first, tile, read);
        self.trace(Event::Store { bytes: tile.bytes_in_whole(128) });

        let direction = if update.is_some() { Direction::Atomic } else { Direction::Store };
        self.warp.has_communicated |= update.is_some();
        for run in &tile.runs {
            let ptr = self.use_global(run, direction, by)?;
            if self.is_sanitizing() {
                self.propagate_run(&payload, run, ptr, direction, by);
                self.detect_races_in_run(ptr, payload.bytes(run), direction, by);
            }
            match &update {
                None => self.write(ptr, 0, payload.bytes(run)),
                Some(update) => self.reduce(ptr, payload.bytes(run), update),
            }
        }
        Ok(())
    }

    fn reduce(&mut self, first: CheckedPtr, operands: &[u8], update: &Update) {
        let size = update.ty.bytes();
        for (index, operand) in operands.chunks(size as usize).enumerate() {
            let ptr = first.offset(index as isize * size as isize);
            let operand = operand.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
            let new = update.apply(self.read_value(ptr, 0, size), operand, 0);
            self.write_value(ptr, 0, size, new);
        }
    }

    /// Passes on what is undefined in one run of a store, or in what a reduction finds there.
    fn propagate_run(
        &mut self,
        payload: &Payload,
        run: &Run,
        first: CheckedPtr,
        direction: Direction,
        by: Position,
    ) {
        let reads = direction == Direction::Atomic && self.may_be_undefined(first);
        if payload.undefined.is_empty() && self.host.sanitizer.undefined.is_empty() && !reads {
            return;
        }
        for offset in (0..run.bytes).step_by(4) {
            let ptr = first.offset(offset as isize);
            let bytes = (run.bytes - offset).min(4) as u32;
            let stored = payload.undefined.get((run.offset + offset) / 4).copied().flatten();
            let found = if reads { self.undefined_at(ptr, 0, by.site) } else { None };
            match stored.or(found).filter(|undefined| undefined.bits << (32 - 8 * bytes) != 0) {
                Some(Undefined { origin, .. }) if self.is_read_by_host(ptr) => {
                    self.report_undefined(origin, by.thread % WARP, by.site, Sink::Output(ptr))
                }
                undefined => self.set_undefined(ptr, 0, bytes, undefined),
            }
        }
    }

    pub(super) fn commit_bulk(&mut self, lanes: LaneMask) {
        self.trace(Event::Commit(Queue::Stores));
        if self.block.sanitizer.proxy.is_on() {
            for lane in lanes.iter() {
                let thread = self.warp.number * WARP + lane;
                *self.block.sanitizer.proxy.store_groups.entry(thread).or_default() += 1;
            }
        }
    }

    pub(super) fn wait_bulk(&mut self, pending: u32, lanes: LaneMask) {
        self.trace(Event::Drain(Queue::Stores, pending));
        let warp = self.warp.number;
        let sanitizer = &mut self.block.sanitizer;
        for lane in lanes.iter() {
            let thread = warp * WARP + lane;
            if let Some(agent) = sanitizer.proxy.known_number_of(Agent::Stores(thread))
                && let Some(committed) = sanitizer.proxy.store_groups.get(&thread)
            {
                let awaited = committed.saturating_sub(pending);
                sanitizer.clocks.see_end(warp, LaneMask::only(lane), agent, awaited);
            }
        }
    }
}

/// To nearest, with ties to even. A NaN or an infinity is left as it is.
fn round_to_tf32(bits: u32) -> u32 {
    const DROPPED: u32 = 13;
    let half_a_step = (1 << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1);
    if f32::from_bits(bits).is_finite() { (bits + half_a_step) >> DROPPED << DROPPED } else { bits }
}
