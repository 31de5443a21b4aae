//! Checks and counts a warp's addresses, and reads and writes memory through them.
//!
//! A warp's access is split into requests, each within one buffer or array. There is nearly always
//! just one, and its [`Pattern`](crate::count::Pattern) gives the bounds and the alignment of all
//! its lanes at once. Only when that test fails are the lanes looked at one by one.

use std::ops::Range;

use warpcamp_ptx::ir::{Access, Scope, SiteId};
use warpcamp_ptx::local::TaggedArray;
use warpcamp_ptx::{RANK_SHIFT, Space};

use super::Executor;
use super::definedness::Sink;
use crate::count::Direction;
use crate::fault::{AccessError, FaultCause, Region, Trap, trap};
use crate::hazard::Byte;
use crate::lanes::LaneMask;
use crate::memory::{BufferState, DevicePtr, Memory};

/// An address below this is taken for an offset from a null pointer.
const NULL_RANGE_BYTES: u64 = 1 << 20;

/// An address whose bounds and alignment have been checked.
#[derive(Clone, Copy)]
pub struct CheckedPtr {
    /// Never generic; constant memory is global here.
    pub space: Space,
    pub address: u64,
    /// The byte's index in the words that hold the space, or the buffer.
    pub index: usize,
}

/// Lanes whose addresses all lie in one buffer or array.
pub struct Request {
    /// Of the first lane.
    pub ptr: CheckedPtr,
    /// Its index in the table of patterns.
    pub pattern: u8,
    pub lanes: LaneMask,
}

/// Where a buffer, a shared array, a thread's stack or the parameters lie.
#[derive(Clone, Copy)]
struct Bounds<'a> {
    name: &'a str,
    /// Of the first byte, as in a [`CheckedPtr`].
    address: u64,
    index: usize,
    bytes: u64,
    read_only: bool,
}

impl Bounds<'_> {
    fn region(&self, space: Space) -> Region {
        match space {
            Space::Local if self.name.is_empty() => Region::Local,
            Space::Local => Region::LocalArray(self.name.into()),
            Space::Param => Region::Params,
            Space::Shared => Region::Shared(self.name.into()),
            _ => Region::Global(self.name.into()),
        }
    }

    #[inline(always)]
    fn holds(&self, address: u64, bytes: u64) -> bool {
        address
            .checked_sub(self.address)
            .is_some_and(|offset| offset.saturating_add(bytes) <= self.bytes)
    }

    #[inline(always)]
    fn allows(&self, direction: Direction) -> bool {
        !self.read_only || direction == Direction::Load
    }

    /// `address` must lie within it.
    #[inline(always)]
    fn ptr(&self, space: Space, address: u64) -> CheckedPtr {
        CheckedPtr { space, address, index: self.index + (address - self.address) as usize }
    }
}

impl CheckedPtr {
    /// The threads that can reach it, if it is in shared or global memory.
    #[inline(always)]
    pub fn scope(self) -> Scope {
        if self.space == Space::Global { Scope::Device } else { Scope::Block }
    }

    #[inline(always)]
    pub fn offset(self, bytes: isize) -> Self {
        Self {
            address: self.address.wrapping_add_signed(bytes as i64),
            index: self.index.wrapping_add_signed(bytes),
            ..self
        }
    }
}

/// Of the block that an address in shared memory names, if it names one.
fn named_rank(address: u64) -> Option<usize> {
    ((address >> RANK_SHIFT) as usize).checked_sub(1)
}

impl<'a> Executor<'a> {
    /// The space that an address is really in, and its address there. In a cluster, an address in
    /// shared memory then names its block, so that one byte has one address.
    #[inline(always)]
    fn resolve(&self, space: Space, address: u64) -> (Space, u64) {
        let space = match space {
            Space::Generic => Space::of_generic((address >> 32) as u32),
            Space::Const => Space::Global,
            space => space,
        };
        let low = address & 0xffff_ffff;
        match space {
            Space::Global => (space, address),
            Space::Shared if low >> RANK_SHIFT == 0 => (space, low | self.warp.rank_bits),
            _ => (space, low),
        }
    }

    /// Of what `address` is in or near.
    #[inline(always)]
    fn bounds(&self, space: Space, address: u64, lane: usize) -> Option<Bounds<'a>> {
        let from_zero = |bytes: usize, read_only| Bounds {
            name: "",
            address: 0,
            index: 0,
            bytes: bytes as u64,
            read_only,
        };
        Some(match space {
            Space::Local
                if let Some(array) = self.plan.kernel.local_arrays.of_address(address as u32) =>
            {
                self.array_bounds(array, address, lane)?
            }
            Space::Local => from_zero(self.stack_top(lane), false),
            Space::Param => from_zero(self.plan.launch.params.len(), true),
            Space::Shared => {
                let dynamic_bytes = self.plan.launch.shape.shared_bytes;
                let Some(array) = self.plan.kernel.shared.array(address as u32, dynamic_bytes)
                else {
                    return self.bounds_in_cluster(address);
                };
                Bounds {
                    name: array.name,
                    address: array.address.into(),
                    index: array.offsets.start as usize,
                    bytes: array.offsets.len() as u64,
                    read_only: false,
                }
            }
            _ => {
                let index = Memory::index_of(address);
                let buffer = self.memory.buffers().get(index)?;
                Bounds {
                    name: &buffer.name,
                    address: Memory::start_of(index),
                    index: 0,
                    bytes: buffer.bytes as u64,
                    read_only: buffer.read_only,
                }
            }
        })
    }

    /// The addresses of the buffer or shared array that `address` is in or near, and its first index.
    pub(super) fn extent(&self, space: Space, address: u64) -> Option<(Range<u64>, usize)> {
        let Bounds { address, index, bytes, .. } = self.bounds(space, address, 0)?;
        Some((address..address + bytes, index))
    }

    /// For an address in shared memory that names its block.
    #[inline(never)]
    fn bounds_in_cluster(&self, address: u64) -> Option<Bounds<'a>> {
        let rank = named_rank(address).filter(|&rank| rank < self.plan.ranks)?;
        let in_block = address % (1 << RANK_SHIFT);
        let bounds = self.bounds(Space::Shared, in_block, 0)?;
        Some(Bounds {
            address: bounds.address + (address - in_block),
            index: bounds.index + rank * self.plan.shared_stride,
            ..bounds
        })
    }

    /// In the call that holds `address`, or else in the latest. `None` if its function has returned.
    #[inline(never)]
    fn array_bounds(
        &self,
        array: &'a TaggedArray,
        address: u64,
        lane: usize,
    ) -> Option<Bounds<'a>> {
        let in_frame = |base: u32| {
            let start = base + array.span.offset;
            Bounds {
                name: &array.name,
                address: u64::from(start) + u64::from(array.tag),
                index: start as usize,
                bytes: array.span.bytes.into(),
                read_only: false,
            }
        };
        let mut all = self.frame_bases(array.function, lane).map(in_frame).peekable();
        let latest = *all.peek()?;
        Some(all.find(|bounds| bounds.holds(address, 1)).unwrap_or(latest))
    }

    #[inline(always)]
    fn lane_address(&self, access: &Access, [low, high]: [u32; 2], lane: usize) -> u64 {
        let base = u64::from(self.row(high)[lane]) << 32 | u64::from(self.row(low)[lane]);
        base.wrapping_add_signed(access.offset)
    }

    /// Checks and counts the access of the first of `lanes`, and of all that can go with it.
    /// `slots` hold the addresses, low word first.
    #[inline(always)]
    pub(super) fn next_request(
        &mut self,
        access: &Access,
        site: SiteId,
        direction: Direction,
        slots: [u32; 2],
        mut lanes: LaneMask,
    ) -> Result<Request, Trap> {
        let isa = self.plan.options.isa;
        let first = lanes.first();
        let (space, address) = self.resolve(access.space, self.lane_address(access, slots, first));
        let is_wide = matches!(access.space, Space::Generic | Space::Global | Space::Const);
        let used_slots = slots[..1 + usize::from(is_wide)].iter().map(|&slot| slot as usize);
        self.require_defined(used_slots, lanes, site, Sink::Address);
        // A pattern is of the low words alone.
        if is_wide {
            let high = self.row(slots[1]);
            lanes = lanes
                & isa.run(
                    #[inline(always)]
                    move || high.lanes_equal_to(high[first]),
                );
        }
        if self.plan.ranks > 1 && space == Space::Shared {
            let ranks = self.row(slots[0]).map(|address| address >> RANK_SHIFT);
            lanes = lanes & ranks.lanes_equal_to(ranks[first]);
        }
        loop {
            let low = &self.warp.registers[slots[0] as usize];
            let pattern_index = self.host.patterns.find(isa, site, low, lanes, access.bytes);
            let pattern = self.host.patterns.get(pattern_index);
            let lowest = i64::from(pattern.lowest);
            let highest = i64::from(pattern.highest);
            let wraps = is_wide
                && (i64::from(low[first]) + lowest < 0
                    || i64::from(low[first]) + highest > u32::MAX.into());
            let is_aligned = pattern.keeps_alignment && address & u64::from(access.bytes - 1) == 0;
            let span = (highest - lowest) as u64 + u64::from(access.bytes);
            if let Some(bounds) = self.bounds(space, address, first)
                && bounds.holds(address.wrapping_add_signed(lowest), span)
                && bounds.allows(direction)
                && is_aligned
                && !wraps
            {
                let ptr = bounds.ptr(space, address);
                self.count(access, site, direction, ptr, pattern_index);
                return Ok(Request { ptr, pattern: pattern_index, lanes });
            }
            lanes = self.lanes_like_first(access, site, direction, slots, lanes)?;
        }
    }

    /// Faults if the first lane's access is bad; else gives the lanes that are good and near it.
    #[cold]
    fn lanes_like_first(
        &self,
        access: &Access,
        site: SiteId,
        direction: Direction,
        slots: [u32; 2],
        lanes: LaneMask,
    ) -> Result<LaneMask, Trap> {
        let check = |lane| {
            let address = self.lane_address(access, slots, lane);
            self.check_address(access, site, direction, address, lane)
        };
        let first = check(lanes.first())?;
        let bounds =
            self.bounds(first.space, first.address, lanes.first()).expect("it was checked");
        let low = self.row(slots[0]);
        Ok(lanes.filter(|lane| {
            let distance = i64::from(low[lane]) - i64::from(low[lanes.first()]);
            check(lane).is_ok_and(|ptr| bounds.holds(ptr.address, access.bytes.into()))
                && i32::try_from(distance).is_ok()
        }))
    }

    /// Tells the scheduler and the counters of a request that has been checked.
    #[inline(always)]
    pub(super) fn count(
        &mut self,
        access: &Access,
        site: SiteId,
        direction: Direction,
        ptr: CheckedPtr,
        pattern: u8,
    ) {
        if ptr.space == Space::Shared && self.is_remote(ptr) {
            self.note_remote_access(site, ptr, pattern);
        }
        let pattern = self.host.patterns.get(pattern);
        self.warp.has_written |= direction == Direction::Store;
        if ptr.space == Space::Global {
            self.warp.loads += u32::from(direction == Direction::Load);
            self.warp.has_communicated |= access.scope == Some(Scope::Device);
            self.block.fuel += pattern.fuel;
            if let Some(tracker) = &mut self.host.touches {
                tracker.note(self.memory, access, site, direction, ptr.address, pattern);
            }
        }
        match (&mut self.host.profiler, ptr.space) {
            (Some(profiler), Space::Shared) => {
                profiler.shared(site, direction, ptr.address, pattern, 1)
            }
            (Some(profiler), Space::Global) => {
                profiler.global(site, direction, access, ptr.address, pattern, &mut self.block.l1)
            }
            (Some(profiler), Space::Local) => profiler.local(site, pattern),
            _ => {}
        }
    }

    /// Checks one lane's access at `address`, which already includes any offset.
    pub(super) fn check_address(
        &self,
        access: &Access,
        site: SiteId,
        direction: Direction,
        address: u64,
        lane: usize,
    ) -> Result<CheckedPtr, Trap> {
        let (space, address) = self.resolve(access.space, address);
        let bounds = self.bounds(space, address, lane);
        let bytes = u64::from(access.bytes);
        if let Some(bounds) = bounds
            && bounds.holds(address, bytes)
            && address % bytes == 0
            && bounds.allows(direction)
        {
            return Ok(bounds.ptr(space, address));
        }
        let error = self.access_error(space, address, bytes, bytes, bounds);
        Err(trap(FaultCause::BadAccess { direction, bytes: access.bytes, error }, site, lane))
    }

    /// Checks one thread's access to many bytes, whatever their alignment.
    pub(super) fn check_range(
        &self,
        space: Space,
        address: u64,
        bytes: usize,
        direction: Direction,
        site: SiteId,
        lane: usize,
    ) -> Result<CheckedPtr, Trap> {
        let (space, address) = self.resolve(space, address);
        let bounds = self.bounds(space, address, lane);
        if let Some(bounds) = bounds
            && bounds.holds(address, bytes as u64)
            && bounds.allows(direction)
        {
            return Ok(bounds.ptr(space, address));
        }
        let error = self.access_error(space, address, bytes as u64, 1, bounds);
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        Err(trap(FaultCause::BadAccess { direction, bytes, error }, site, lane))
    }

    /// Why an access that has been refused is wrong. `bounds` are those nearest to `address`.
    #[cold]
    fn access_error(
        &self,
        space: Space,
        address: u64,
        bytes: u64,
        alignment: u64,
        bounds: Option<Bounds>,
    ) -> AccessError {
        let Some(bounds) = bounds else {
            return match space {
                Space::Shared
                    if let Some(rank) = named_rank(address)
                        && self.bounds(space, address % (1 << RANK_SHIFT), 0).is_some() =>
                {
                    AccessError::NoSuchBlock { rank: rank as u32, blocks: self.plan.ranks as u32 }
                }
                Space::Shared => AccessError::WildSharedPointer,
                _ if address < NULL_RANGE_BYTES => AccessError::NullPointer,
                _ => AccessError::WildPointer(address),
            };
        };
        if space == Space::Global
            && let Some(buffer) = self.memory.buffer(DevicePtr(address))
        {
            match buffer.state {
                BufferState::Live => {}
                BufferState::Freed => return AccessError::UseAfterFree(buffer.name.clone()),
                BufferState::Host => return AccessError::HostPointer,
            }
        }
        let region = bounds.region(space);
        let offset = match space {
            Space::Local | Space::Param => i64::from(address.wrapping_sub(bounds.address) as i32),
            _ => address.wrapping_sub(bounds.address) as i64,
        };
        let Ok(offset) = u64::try_from(offset) else {
            return AccessError::BeforeStart { region, distance: offset.unsigned_abs() };
        };
        // A GPU checks every access's alignment, but knows only of pages and not of buffers.
        if !address.is_multiple_of(alignment) {
            AccessError::Misaligned { region, offset }
        } else if !bounds.holds(address, bytes) {
            AccessError::PastEnd { region, offset, size: bounds.bytes }
        } else {
            AccessError::ReadOnly { region, offset }
        }
    }

    #[inline(always)]
    pub(super) fn lane_ptr(&self, request: &Request, lane: usize) -> CheckedPtr {
        request.ptr.offset(self.host.patterns.get(request.pattern).offset(lane))
    }

    /// The byte at an address that has been checked.
    pub(super) fn byte_at(&self, space: Space, address: u64) -> Byte {
        let bounds = self.bounds(space, address, 0).expect("it was checked");
        Byte { region: bounds.region(space), offset: address - bounds.address }
    }

    /// The words that `ptr` indexes. It must not point to local memory.
    #[inline(always)]
    pub(super) fn words(&self, ptr: CheckedPtr) -> &[u32] {
        match ptr.space {
            Space::Shared => &self.block.shared,
            Space::Param => &self.plan.params,
            _ => &self.memory.buffers()[Memory::index_of(ptr.address)].words,
        }
    }

    pub(super) fn read(&self, ptr: CheckedPtr, lane: usize, bytes: &mut [u8]) {
        if ptr.space == Space::Local {
            for (byte, at) in bytes.iter_mut().zip(ptr.index..) {
                *byte = self.warp.local[at / 4][lane].to_le_bytes()[at % 4];
            }
            return;
        }
        let memory: &[u8] = bytemuck::cast_slice(self.words(ptr));
        bytes.copy_from_slice(&memory[ptr.index..][..bytes.len()]);
        if ptr.space == Space::Global && self.host.overlay.may_cover(ptr.address) {
            self.host.overlay.patch(ptr.address, bytes);
        }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, ptr: CheckedPtr, lane: usize, bytes: &[u8]) {
        match ptr.space {
            Space::Shared => {
                let memory: &mut [u8] = bytemuck::cast_slice_mut(&mut self.block.shared);
                memory[ptr.index..][..bytes.len()].copy_from_slice(bytes);
            }
            Space::Local => {
                for (&byte, at) in bytes.iter().zip(ptr.index..) {
                    bytemuck::bytes_of_mut(&mut self.warp.local[at / 4][lane])[at % 4] = byte;
                }
            }
            _ => self.host.overlay.write(ptr.address, bytes),
        }
    }

    /// Reads up to 16 bytes as a number.
    pub(super) fn read_value(&self, ptr: CheckedPtr, lane: usize, bytes: u32) -> u128 {
        let mut value = [0; 16];
        self.read(ptr, lane, &mut value[..bytes as usize]);
        u128::from_le_bytes(value)
    }

    pub(super) fn write_value(&mut self, ptr: CheckedPtr, lane: usize, bytes: u32, value: u128) {
        self.write(ptr, lane, &value.to_le_bytes()[..bytes as usize]);
    }
}
