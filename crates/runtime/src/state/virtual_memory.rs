//! Virtual memory management: addresses that are reserved, and the memory that is mapped at them.
//!
//! A reservation is one of the emulator's buffers, which grows to reach its last mapping. The
//! emulator knows nothing of the holes in it, so each use is held against the mappings here. Memory
//! has its bytes in that buffer while it is mapped, and so can be mapped in one place at a time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use warpcamp_emulator::{Buffer, DevicePtr};

use super::heap::Heap;
use super::pages;
use crate::findings::Site;
use crate::handles::{HandleCounter, PhysicalHandle};
use crate::status::{CallError, CallResult, Status};

/// What `cuMemGetAllocationGranularity` gives on the GPUs in the catalogue.
pub const GRANULARITY: u64 = 2 << 20;
/// The emulator's buffers start at multiples of this, and have room for [`MAX_RESERVED_BYTES`].
const MAX_ALIGNMENT: u64 = 1 << 30;
const MAX_RESERVED_BYTES: u64 = 500 << 30;
/// Of `CUmemAccess_flags`.
pub const READ: u32 = 1;
pub const READ_WRITE: u32 = 3;

/// A `CUmemAllocationProp`.
pub type Properties = [u32; 8];

pub struct Physical {
    pub device: usize,
    pub bytes: u64,
    pub properties: Properties,
    /// How many times it has yet to be released.
    references: u32,
    is_mapped: bool,
    /// What it held when it was last unmapped.
    contents: Vec<u8>,
}

struct Mapping {
    end: u64,
    physical: PhysicalHandle,
    /// By device.
    access: HashMap<usize, u32>,
}

pub struct VirtualMemory {
    /// By its start, each one's end.
    reservations: BTreeMap<u64, u64>,
    /// By their starts.
    mappings: BTreeMap<u64, Mapping>,
    physical: HashMap<PhysicalHandle, Physical>,
    handles: HandleCounter,
}

fn require(condition: bool, why: &str) -> CallResult {
    Status::InvalidValue.unless(condition, why)
}

fn require_granular(bytes: u64) -> CallResult {
    require(bytes > 0 && bytes.is_multiple_of(GRANULARITY), "the size is not a multiple of 2 MiB")
}

impl VirtualMemory {
    pub fn new(handles: HandleCounter) -> Self {
        let reservations = BTreeMap::new();
        Self { reservations, mappings: BTreeMap::new(), physical: HashMap::new(), handles }
    }

    pub fn reserve(
        &mut self,
        heap: &mut Heap,
        bytes: u64,
        align: u64,
        site: Site,
    ) -> CallResult<u64> {
        require_granular(bytes)?;
        require(align == 0 || align.is_power_of_two(), "the alignment is not a power of two")?;
        if bytes > MAX_RESERVED_BYTES || align > MAX_ALIGNMENT {
            return Err(CallError::unsupported(
                "reserving over 500 GiB, or aligning to over 1 GiB,",
            ));
        }
        let start = heap.buffers.allocate(Buffer::zeroed(&site.buffer_name(), 0)).0;
        heap.sites.insert(site);
        self.reservations.insert(start, start + bytes);
        Ok(start)
    }

    pub fn free_addresses(&mut self, heap: &mut Heap, range: Range<u64>) -> CallResult {
        require(
            self.reservations.get(&range.start) == Some(&range.end),
            "that is not a reservation",
        )?;
        let is_unmapped = self.mappings.range(range.clone()).next().is_none();
        require(is_unmapped, "memory is still mapped there")?;
        self.reservations.remove(&range.start);
        let freed = Buffer::freed(heap.name(range.start));
        heap.buffers.replace(DevicePtr(range.start), freed);
        Ok(())
    }

    pub fn create(
        &mut self,
        heap: &mut Heap,
        device: usize,
        bytes: u64,
        properties: Properties,
    ) -> CallResult<PhysicalHandle> {
        require_granular(bytes)?;
        heap.count_taken(device, bytes);
        let handle = PhysicalHandle(self.handles.next());
        let physical = Physical {
            device,
            bytes,
            properties,
            references: 1,
            is_mapped: false,
            contents: Vec::new(),
        };
        self.physical.insert(handle, physical);
        Ok(handle)
    }

    pub fn get(&mut self, handle: PhysicalHandle) -> CallResult<&mut Physical> {
        let live = self.physical.get_mut(&handle).filter(|physical| physical.references > 0);
        live.ok_or_else(|| {
            Status::InvalidValue.because("it was never created, or has been released")
        })
    }

    /// Gives the handle of the memory at `address`, which has to be released once more.
    pub fn retain(&mut self, address: u64) -> CallResult<PhysicalHandle> {
        let handle = self.mapping_at(address).ok_or_else(not_mapped)?.physical;
        self.physical.entry(handle).and_modify(|physical| physical.references += 1);
        Ok(handle)
    }

    /// The memory stays for as long as it is mapped.
    pub fn release(&mut self, heap: &mut Heap, handle: PhysicalHandle) -> CallResult {
        self.get(handle)?.references -= 1;
        self.collect(heap, handle);
        Ok(())
    }

    fn collect(&mut self, heap: &mut Heap, handle: PhysicalHandle) {
        let Physical { device, bytes, references, is_mapped, .. } = self.physical[&handle];
        if references == 0 && !is_mapped {
            self.physical.remove(&handle);
            heap.count_returned(device, bytes);
        }
    }

    pub fn map(
        &mut self,
        heap: &mut Heap,
        range: Range<u64>,
        handle: PhysicalHandle,
    ) -> CallResult {
        let base = heap.base(range.start);
        let end = self.reservations.get(&base).copied().unwrap_or(0);
        require(base <= range.start && range.end <= end, "the addresses are not reserved")?;
        require_granular(range.end - range.start)?;
        require(range.start.is_multiple_of(GRANULARITY), "the address is not a multiple of 2 MiB")?;
        let before = self.mappings.range(..range.end).next_back();
        require(
            before.is_none_or(|(_, it)| it.end <= range.start),
            "memory is mapped there already",
        )?;
        let physical = self.get(handle)?;
        require(range.end - range.start <= physical.bytes, "the memory is smaller than that")?;
        if physical.is_mapped {
            return Err(CallError::unsupported("mapping the same memory at two addresses"));
        }

        if heap.buffer_bytes(base) < range.end - base {
            grow(heap, base, (range.end - base).next_power_of_two().min(end - base))?;
        }
        let kept = physical.contents.len().min((range.end - range.start) as usize);
        heap.buffers.write(DevicePtr(range.start), &physical.contents[..kept]);
        heap.count_write(base);
        physical.is_mapped = true;
        let mapping = Mapping { end: range.end, physical: handle, access: HashMap::new() };
        self.mappings.insert(range.start, mapping);
        Ok(())
    }

    pub fn unmap(&mut self, heap: &mut Heap, range: Range<u64>) -> CallResult {
        for start in self.whole_mappings(range.clone())? {
            let mapping = self.mappings.remove(&start).expect("it has just been found");
            let physical = self.physical.get_mut(&mapping.physical).expect("it is mapped");
            physical.is_mapped = false;
            if physical.references > 0 {
                let bytes = (mapping.end - start) as usize;
                let contents = heap.buffers.read(DevicePtr(start), bytes).unwrap_or_default();
                physical.contents.splice(..bytes.min(physical.contents.len()), contents.to_vec());
            }
            self.collect(heap, mapping.physical);
        }
        heap.count_write(range.start);
        Ok(())
    }

    pub fn set_access(&mut self, range: Range<u64>, device: usize, flags: u32) -> CallResult {
        require([0, READ, READ_WRITE].contains(&flags), "those are not flags for access")?;
        for start in self.whole_mappings(range)? {
            let mapping = self.mappings.get_mut(&start).expect("it has just been found");
            mapping.access.insert(device, flags);
        }
        Ok(())
    }

    pub fn access(&self, address: u64, device: usize) -> CallResult<u32> {
        Ok(self
            .mapping_at(address)
            .ok_or_else(not_mapped)?
            .access
            .get(&device)
            .copied()
            .unwrap_or(0))
    }

    fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let (_, last) = self.mappings.range(..=address).next_back()?;
        Some(last).filter(|last| address < last.end)
    }

    /// The starts of the mappings that make up `range`.
    fn whole_mappings(&self, range: Range<u64>) -> CallResult<Vec<u64>> {
        let mut starts = Vec::new();
        let mut at = range.start;
        while at < range.end {
            starts.push(at);
            at = self.mappings.get(&at).ok_or_else(not_mapped)?.end;
        }
        require(at == range.end && !starts.is_empty(), "the range ends within a mapping")?;
        Ok(starts)
    }

    /// The first address in `range` that is reserved, and where `device` lacks the `needed` access.
    /// With no device, any GPU's will do.
    pub fn first_denied(
        &self,
        range: &Range<u64>,
        device: Option<usize>,
        needed: u32,
    ) -> Option<u64> {
        let (_, &end) = self.reservations.range(..=range.start).next_back()?;
        let allows = |mapping: &&Mapping| {
            let mut own =
                mapping.access.iter().filter(|(to, _)| device.is_none_or(|it| it == **to));
            own.any(|(_, flags)| flags & needed == needed)
        };
        let mut at = range.start;
        while at < range.end.min(end) {
            let Some(mapping) = self.mapping_at(at).filter(allows) else { return Some(at) };
            at = mapping.end;
        }
        None
    }
}

/// Moves a reservation's bytes to a larger buffer. Pages that hold only zeros still take no memory.
fn grow(heap: &mut Heap, base: u64, bytes: u64) -> CallResult {
    let larger = pages::map_zeros(heap.name(base), bytes);
    let larger = larger
        .ok_or_else(|| CallError::unsupported("a mapping for which this machine has no room"))?;
    let old = heap.buffers.buffer(DevicePtr(base)).cloned().expect("it is reserved");
    heap.buffers.replace(DevicePtr(base), larger);
    let step = GRANULARITY as usize;
    for (address, part) in (base..).step_by(step).zip(old.as_bytes().chunks(step)) {
        if part.iter().any(|&byte| byte != 0) {
            heap.buffers.write(DevicePtr(address), part);
        }
    }
    Ok(())
}

fn not_mapped() -> CallError {
    Status::InvalidValue.because("no mapping starts or lies there")
}
