//! The memory of all the GPUs, and the host's memory that they can reach.
//!
//! The emulator gives each buffer a range of addresses of its own. The lowest ranges are valid
//! addresses on the host too, so pinned and managed buffers go there, mapped into both processes.
//! Device buffers go above all the host's addresses, where the host cannot touch them unnoticed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use rustix::fs::FallocateFlags;
use warpcamp_diagnostics::{Finding, Kind};
use warpcamp_emulator::{Buffer, BufferState, DevicePtr, Memory, Touch};

use super::layout::extent_of;
use super::pages::{self, Pages, page_bytes};
use crate::findings::{AtCall, Site, UnresolvedFinding};
use crate::timeline::size;

const HOST_END: u64 = 1 << 47;
/// Linux puts executables, libraries and stacks above this.
const SHARED_END: u64 = 0x5000_0000_0000;
/// From this size on, a buffer takes no memory until it is written.
const LAZY_BYTES: u64 = 1 << 20;
/// Once so few of the host's ranges are left, small buffers are cut from slabs.
const SPARE_RANGES: usize = 24;
pub const SLAB_BYTES: u64 = 256 << 20;
/// Following which bytes of a larger buffer have been written would take too much memory.
const MAX_WATCHED_BYTES: u64 = 1 << 30;
const SLAB_ALIGNMENT: u64 = 512;
/// How much of one of the host's ranges, from its buffer's start on, is filled with segments.
const SEGMENT_RANGE_BYTES: u64 = 500 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Pageable,
    /// Pinned where it was, with `cudaHostRegister`.
    Registered,
    Pinned,
    Managed,
    Device(usize),
}

impl MemoryKind {
    pub fn is_device(self) -> bool {
        matches!(self, Self::Device(_))
    }

    /// Mapped into both processes.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }

    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Pinned | Self::Registered)
    }

    /// Whether the emulator holds it.
    pub fn is_emulated(self) -> bool {
        self.is_device() || self.is_shared()
    }
}

pub struct Allocation {
    pub bytes: u64,
    pub kind: MemoryKind,
    /// The GPU that has a managed buffer's pages.
    pub resident: Option<usize>,
    site: Site,
    /// The program asked for it, and so has to free it.
    is_owned: bool,
    /// Its place in the shared file.
    offset: u64,
    /// It is a tensor, whose bytes are a [`Segment`]'s.
    is_in_segment: bool,
}

/// Device memory that is mapped into the program too, for PyTorch's operators to compute in.
pub struct Segment {
    /// In the program's process.
    pub addresses: Range<u64>,
    /// In the shared file.
    pub offset: u64,
    pages: Arc<Pages>,
}

/// A range of the host's memory that `cudaHostRegister` has pinned.
#[derive(Clone, Copy)]
pub struct Registration {
    pub start: u64,
    pub bytes: u64,
    pub site: Site,
    /// The pinned copy through which kernels reach it, once the program has asked for its address.
    pub mirror: Option<u64>,
}

/// The part of the shared file that the program has to map.
pub struct SharedPages {
    pub addresses: Range<u64>,
    pub offset: u64,
}

pub struct Heap {
    pub buffers: Memory,
    allocations: BTreeMap<u64, Allocation>,
    /// Where each buffer that is gone was freed.
    freed: HashMap<u64, Site>,
    registrations: BTreeMap<u64, Registration>,
    /// The small allocations that were cut from slabs, each with its size.
    suballocations: BTreeMap<u64, (u64, Site)>,
    /// What is left of the latest slab of each kind.
    slabs: HashMap<MemoryKind, Range<u64>>,
    /// The buffers that describe texture and surface objects.
    textures: HashSet<u64>,
    /// By device.
    used_bytes: Vec<u64>,
    peak_bytes: u64,
    /// Every call that has allocated or registered memory.
    pub sites: BTreeSet<Site>,
    /// How often each buffer has been written.
    versions: HashMap<u64, u64>,
    /// The starts of the ranges that are free for shared buffers.
    vacancies: VecDeque<u64>,
    /// By its start, the end of each pinned tensor that has its last page to itself.
    pub pinned_tensor_ends: BTreeMap<u64, u64>,
    /// What is left of the range that segments are mapped in.
    segment_room: Range<u64>,
    shared_file: File,
    shared_bytes: u64,
}

impl Heap {
    pub fn new(shared_file: File, gpus: usize) -> Self {
        let mut buffers = Memory::default();
        let ranges = std::iter::repeat_with(|| buffers.allocate(Buffer::host()).0);
        let mut vacancies: VecDeque<_> = ranges.take_while(|&start| start < HOST_END).collect();
        vacancies.retain(|&start| start < SHARED_END);
        Self {
            buffers,
            allocations: BTreeMap::new(),
            freed: HashMap::new(),
            registrations: BTreeMap::new(),
            suballocations: BTreeMap::new(),
            slabs: HashMap::new(),
            textures: HashSet::new(),
            used_bytes: vec![0; gpus],
            peak_bytes: 0,
            sites: BTreeSet::new(),
            versions: HashMap::new(),
            vacancies,
            pinned_tensor_ends: BTreeMap::new(),
            segment_room: 0..0,
            shared_file,
            shared_bytes: 0,
        }
    }

    /// The start of the buffer that `address` is in or near.
    pub fn base(&self, address: u64) -> u64 {
        self.buffers.base(DevicePtr(address)).map_or(address, |base| base.0)
    }

    /// The start of the one buffer that a touch is in.
    pub fn base_of(&self, touch: &Touch) -> u64 {
        self.base(touch.ranges[0].start)
    }

    /// The start of the registration or the buffer that `address` is in.
    pub fn owner(&self, address: u64) -> u64 {
        self.registration(address).map_or_else(|| self.base(address), |known| known.start)
    }

    /// Of the allocation or the registration that `address` is in.
    pub fn name_and_offset(&self, address: u64) -> (String, u64) {
        if let Some(registration) = self.registration(address) {
            return (registration.site.buffer_name(), address - registration.start);
        }
        match self.suballocations.range(..=address).next_back() {
            Some((start, (bytes, site))) if address - start < *bytes => {
                (site.buffer_name(), address - start)
            }
            _ => (self.name(address).into(), address - self.base(address)),
        }
    }

    /// Whether it is within memory that both the host and a GPU can reach.
    pub fn is_guardable(&self, address: u64) -> bool {
        let is_inside = self.buffers.read(DevicePtr(address), 1).is_some();
        self.registration(address).is_some() || is_inside && self.kind(address).is_shared()
    }

    /// What to keep the host from, for work that uses these bytes of its memory. Nothing follows a
    /// shared buffer in its last page, so a guard that reaches its end covers all of that page.
    pub fn range_to_guard(&self, range: &Range<u64>) -> Range<u64> {
        if let Some(Registration { start, bytes, .. }) = self.registration(range.start) {
            return range.start..range.end.min(start + bytes);
        }
        let tensor = self.pinned_tensor_ends.range(..=range.start).next_back();
        if tensor.is_some_and(|(_, &end)| end == range.end)
            || range.end == self.base(range.start) + self.buffer_bytes(range.start)
        {
            return range.start..range.end.next_multiple_of(page_bytes());
        }
        range.clone()
    }

    /// The size of the buffer that `address` is in or near.
    pub fn buffer_bytes(&self, address: u64) -> u64 {
        self.buffers.buffer(DevicePtr(address)).map_or(0, |buffer| buffer.bytes as u64)
    }

    pub fn name(&self, address: u64) -> &str {
        self.buffers.buffer(DevicePtr(address)).map_or("", |buffer| &buffer.name)
    }

    /// Of the buffer that `address` is in or near. An address that is near none is the host's.
    pub fn state(&self, address: u64) -> BufferState {
        self.buffers.buffer(DevicePtr(address)).map_or(BufferState::Host, |buffer| buffer.state)
    }

    pub fn rename(&mut self, start: u64, name: &str) {
        if let Some(buffer) = self.buffers.buffer(DevicePtr(start)).cloned() {
            self.buffers.replace(DevicePtr(start), Buffer { name: name.into(), ..buffer });
        }
    }

    /// The allocation that `address` is in or near.
    pub fn allocation(&self, address: u64) -> Option<&Allocation> {
        self.allocations.get(&self.base(address))
    }

    pub fn allocation_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.allocations.get_mut(&self.base(address))
    }

    /// For when it does not matter which GPU the memory is on.
    pub fn kind(&self, address: u64) -> MemoryKind {
        self.kind_seen_from(0, address)
    }

    /// A module's variables, and buffers that are gone, count as `device`'s.
    pub fn kind_seen_from(&self, device: usize, address: u64) -> MemoryKind {
        let base = self.base(address);
        let is_near = |bytes: u64| (base..base + bytes + page_bytes()).contains(&address);
        match self.allocations.get(&base) {
            Some(known) if address >= HOST_END || is_near(known.bytes) => known.kind,
            _ if address >= HOST_END => MemoryKind::Device(device),
            _ if self.registration(address).is_some() => MemoryKind::Registered,
            _ => MemoryKind::Pageable,
        }
    }

    pub fn allocation_starts(&self) -> impl Iterator<Item = u64> {
        self.allocations.keys().copied()
    }

    /// The starts of the pinned and managed allocations.
    pub fn shared_allocations(&self) -> impl Iterator<Item = u64> {
        let shared = self.allocations.iter().filter(|(_, allocation)| allocation.kind.is_shared());
        shared.map(|(&start, _)| start)
    }

    pub fn used_bytes(&self, device: usize) -> u64 {
        self.used_bytes[device]
    }

    pub fn count_taken(&mut self, device: usize, bytes: u64) {
        self.used_bytes[device] += bytes;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes[device]);
    }

    pub fn count_returned(&mut self, device: usize, bytes: u64) {
        self.used_bytes[device] -= bytes;
    }

    /// The most that any one GPU has held.
    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }

    /// It grows each time that the buffer is written.
    pub fn version(&self, address: u64) -> u64 {
        self.versions.get(&self.base(address)).copied().unwrap_or(0)
    }

    pub fn count_write(&mut self, address: u64) {
        *self.versions.entry(self.base(address)).or_default() += 1;
    }
}

/// Allocating and freeing.
impl Heap {
    fn insert(&mut self, start: u64, bytes: u64, kind: MemoryKind, site: Site) {
        let offset = self.shared_bytes;
        let allocation = Allocation {
            bytes,
            kind,
            resident: None,
            site,
            is_owned: true,
            offset,
            is_in_segment: false,
        };
        self.allocations.insert(start, allocation);
        self.sites.insert(site);
    }

    /// Reading it before it is written is a hazard if `is_watched`. `None` if the system has no room.
    pub fn allocate(
        &mut self,
        device: usize,
        bytes: u64,
        site: Site,
        is_watched: bool,
    ) -> Option<u64> {
        let buffer = match bytes {
            ..LAZY_BYTES => Buffer::zeroed(&site.buffer_name(), bytes as usize),
            _ => pages::map_zeros(&site.buffer_name(), bytes)?,
        };
        let is_output = is_watched && bytes <= MAX_WATCHED_BYTES;
        let start = self.buffers.allocate(Buffer { is_output, ..buffer }).0;
        self.count_taken(device, bytes);
        self.insert(start, bytes, MemoryKind::Device(device), site);
        Some(start)
    }

    /// Gives a device buffer that has been freed its addresses again. False if the system has no room.
    pub fn reallocate(&mut self, start: u64, device: usize, bytes: u64, site: Site) -> bool {
        let Some(buffer) = pages::map_zeros(self.name(start), bytes) else { return false };
        self.buffers.replace(DevicePtr(start), buffer);
        self.freed.remove(&start);
        self.count_taken(device, bytes);
        self.count_write(start);
        self.insert(start, bytes, MemoryKind::Device(device), site);
        true
    }

    pub fn allocate_shared(
        &mut self,
        kind: MemoryKind,
        bytes: u64,
        site: Site,
    ) -> Option<SharedPages> {
        let offset = self.shared_bytes;
        let length = bytes.checked_next_multiple_of(page_bytes())?;
        self.shared_file.set_len(offset + length).ok()?;
        let buffer = pages::map_file(&site.buffer_name(), bytes, &self.shared_file, offset)?;
        let start = self.vacancies.pop_front()?;
        self.buffers.replace(DevicePtr(start), buffer);
        self.freed.remove(&start);
        self.insert(start, bytes, kind, site);
        self.shared_bytes += length;
        Some(SharedPages { addresses: start..start + length, offset })
    }

    /// Whether a shared buffer of this size should be cut from a slab, to save the host's ranges.
    pub fn needs_slab(&self, bytes: u64) -> bool {
        self.vacancies.len() <= SPARE_RANGES && bytes <= SLAB_BYTES / 4
    }

    /// Makes a shared allocation of [`SLAB_BYTES`] the one that others are cut from.
    pub fn add_slab(&mut self, kind: MemoryKind, start: u64) {
        self.disown(start);
        self.slabs.insert(kind, start..start + SLAB_BYTES);
    }

    /// `None` if it needs a new slab.
    pub fn suballocate(&mut self, kind: MemoryKind, bytes: u64, site: Site) -> Option<u64> {
        let rest = self.slabs.get_mut(&kind)?;
        let start = rest.start;
        let end = start + bytes.next_multiple_of(SLAB_ALIGNMENT);
        if end > rest.end {
            return None;
        }
        rest.start = end;
        self.suballocations.insert(start, (bytes, site));
        self.sites.insert(site);
        Some(start)
    }

    /// Whether an allocation that has not been freed starts here.
    pub fn is_live(&self, start: u64) -> bool {
        // A slab starts where its first suballocation does, and outlives it.
        let is_known =
            self.allocations.contains_key(&start) || self.suballocations.contains_key(&start);
        is_known && !self.freed.contains_key(&start)
    }

    pub fn freed_at(&self, start: u64) -> Option<Site> {
        self.freed.get(&start).copied()
    }

    /// The size of the live allocation that starts here, unless it was cut from a slab.
    pub fn allocated_bytes(&self, start: u64) -> Option<u64> {
        let is_whole = !self.suballocations.contains_key(&start);
        self.allocations.get(&start).filter(|_| is_whole).map(|allocation| allocation.bytes)
    }

    /// Gives the pages that the program has to unmap, if any.
    pub fn release(&mut self, start: u64, site: Site) -> Option<Range<u64>> {
        if self.suballocations.remove(&start).is_some() {
            self.freed.insert(start, site);
            return None;
        }
        let Allocation { bytes, kind, offset, is_in_segment, .. } =
            self.allocations.remove(&start)?;
        let freed = Buffer::freed(self.name(start));
        self.buffers.replace(DevicePtr(start), freed);
        self.freed.insert(start, site);
        self.count_write(start);
        if let MemoryKind::Device(device) = kind {
            self.used_bytes[device] -= if is_in_segment { 0 } else { bytes };
            return None;
        }
        let length = bytes.next_multiple_of(page_bytes());
        self.free_shared_pages(offset, length);
        self.vacancies.push_back(start);
        Some(start..start + length)
    }

    fn free_shared_pages(&self, offset: u64, length: u64) {
        // If this fails, the pages are only kept until the program ends.
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = rustix::fs::fallocate(&self.shared_file, flags, offset, length);
    }

    /// Sets some bytes of an allocation to zero by giving its pages back to the system. False, with
    /// nothing changed, if they are too few for that.
    pub fn discard(&mut self, address: u64, bytes: u64) -> bool {
        let Some(allocation) = self.allocation(address).filter(|_| bytes >= LAZY_BYTES) else {
            return false;
        };
        let is_shared = allocation.kind.is_shared() || allocation.is_in_segment;
        let Some(contents) = self.buffers.overwrite(DevicePtr(address), bytes as usize) else {
            return false;
        };
        // SAFETY: an allocation of this size comes from `pages::map_zeros` or, if it is shared,
        // from `pages::map_file`.
        unsafe { pages::discard(contents, is_shared) };
        true
    }

    pub fn add_texture(&mut self, description: Buffer) -> u64 {
        let object = self.buffers.allocate(description).0;
        self.textures.insert(object);
        object
    }

    /// Whether there was one.
    pub fn remove_texture(&mut self, object: u64) -> bool {
        let was_live = self.textures.remove(&object);
        if was_live {
            self.buffers.replace(DevicePtr(object), Buffer::zeroed("a destroyed texture", 0));
        }
        was_live
    }

    /// The program need not free it.
    pub fn disown(&mut self, start: u64) {
        self.suballocations.remove(&start);
        self.set_owned(start, false);
    }

    /// Whether the program has to free it.
    pub fn set_owned(&mut self, start: u64, is_owned: bool) {
        if let Some(allocation) = self.allocations.get_mut(&start) {
            allocation.is_owned = is_owned;
        }
    }

    /// The program need not free any of the pinned and managed memory that it has now.
    pub fn disown_shared(&mut self) {
        self.suballocations.clear();
        for allocation in self.allocations.values_mut().filter(|one| one.kind.is_shared()) {
            allocation.is_owned = false;
        }
    }

    /// The starts of the allocations on a GPU that the program has to free.
    pub fn owned_on(&self, device: usize) -> Vec<u64> {
        let is_wanted = |one: &Allocation| one.is_owned && one.kind == MemoryKind::Device(device);
        self.allocations.iter().filter(|(_, one)| is_wanted(one)).map(|(&start, _)| start).collect()
    }

    /// One for each place that allocated what was never freed.
    pub fn leaks(&self) -> Vec<UnresolvedFinding> {
        let owned = self.allocations.values().filter(|allocation| allocation.is_owned);
        let whole = owned.map(|allocation| (allocation.bytes, allocation.site));
        leaks(whole.chain(self.suballocations.values().copied()))
    }

    /// The same, of one GPU's memory.
    pub fn leaks_on(&self, device: usize) -> Vec<UnresolvedFinding> {
        let owned = self.owned_on(device).into_iter().map(|start| &self.allocations[&start]);
        leaks(owned.map(|allocation| (allocation.bytes, allocation.site)))
    }
}

/// Tensors.
impl Heap {
    /// `bytes` are whole pages. `None` if the system has no room.
    pub fn allocate_segment(&mut self, device: usize, bytes: u64) -> Option<Segment> {
        if self.segment_room.end - self.segment_room.start < bytes {
            let start = self.vacancies.pop_back().filter(|_| bytes <= SEGMENT_RANGE_BYTES)?;
            self.segment_room = start..start + SEGMENT_RANGE_BYTES;
        }
        let offset = self.shared_bytes;
        self.shared_file.set_len(offset + bytes).ok()?;
        let pages = Pages::map(bytes, Some((&self.shared_file, offset)))?;
        self.shared_bytes += bytes;
        self.count_taken(device, bytes);
        self.segment_room.start += bytes;
        let addresses = self.segment_room.start - bytes..self.segment_room.start;
        Some(Segment { addresses, offset, pages })
    }

    pub fn release_segment(&mut self, device: usize, segment: &Segment) {
        let bytes = segment.addresses.end - segment.addresses.start;
        self.count_returned(device, bytes);
        self.free_shared_pages(segment.offset, bytes);
    }

    /// Makes a buffer on these bytes of a segment, which are given by their addresses in the program.
    /// It takes the place of a freed one, if `vacant` is one's address.
    pub fn place_tensor(
        &mut self,
        segment: &Segment,
        device: usize,
        Range { start, end }: Range<u64>,
        vacant: Option<u64>,
        site: Site,
        is_watched: bool,
    ) -> u64 {
        let bytes = end - start;
        let buffer =
            segment.pages.buffer(&site.buffer_name(), start - segment.addresses.start, bytes);
        let buffer = Buffer { is_output: is_watched && bytes <= MAX_WATCHED_BYTES, ..buffer };
        let address = match vacant {
            Some(address) => {
                self.buffers.replace(DevicePtr(address), buffer);
                self.freed.remove(&address);
                address
            }
            None => self.buffers.allocate(buffer).0,
        };
        self.insert(address, bytes, MemoryKind::Device(device), site);
        let allocation = self.allocations.get_mut(&address).expect("it has just been inserted");
        allocation.is_owned = false;
        allocation.is_in_segment = true;
        address
    }

    /// Gives a device buffer the contents that it had. A tensor has to stay in its segment.
    pub fn restore(&mut self, start: DevicePtr, words: &Arc<Vec<u32>>) {
        match self.allocations.get(&start.0).filter(|allocation| allocation.is_in_segment) {
            Some(tensor) => {
                self.buffers.write(start, &bytemuck::cast_slice(words)[..tensor.bytes as usize]);
            }
            None => self.buffers.restore(start, words.clone()),
        }
    }
}

/// Registered memory.
impl Heap {
    /// The registration that holds `address`.
    pub fn registration(&self, address: u64) -> Option<Registration> {
        let (_, last) = self.registrations.range(..=address).next_back()?;
        Some(*last).filter(|last| address - last.start < last.bytes)
    }

    pub fn overlaps_registration(&self, range: Range<u64>) -> bool {
        let last = self.registrations.range(..range.end).next_back();
        last.is_some_and(|(_, last)| last.start.saturating_add(last.bytes) > range.start)
    }

    pub fn registrations(&self) -> Vec<Registration> {
        self.registrations.values().copied().collect()
    }

    /// A kernel's touch, at the addresses by which the host knows the bytes.
    pub fn seen_from_host(&self, mut touch: Touch) -> Touch {
        let extent = extent_of(&touch);
        for &Registration { start, bytes, mirror, .. } in self.registrations.values() {
            let Some(mirror) = mirror else { continue };
            if mirror <= extent.start && extent.end <= mirror + bytes {
                for range in &mut touch.ranges {
                    *range = range.start - mirror + start..range.end - mirror + start;
                }
            }
        }
        touch
    }

    /// Replaces the one with the same start.
    pub fn register(&mut self, registration: Registration) {
        self.registrations.insert(registration.start, registration);
        self.sites.insert(registration.site);
    }

    pub fn unregister(&mut self, start: u64) {
        self.registrations.remove(&start);
    }
}

/// Each allocation is its size, and where it was made.
fn leaks(allocations: impl Iterator<Item = (u64, Site)>) -> Vec<UnresolvedFinding> {
    let mut sizes: BTreeMap<Site, Vec<u64>> = BTreeMap::new();
    for (bytes, site) in allocations {
        sizes.entry(site).or_default().push(bytes);
    }
    sizes.into_iter().map(|(site, sizes)| leak(site, &sizes)).collect()
}

fn leak(site: Site, sizes: &[u64]) -> UnresolvedFinding {
    let name = site.buffer_name();
    let bytes = size(sizes.iter().sum());
    let message = match sizes.len() {
        1 => format!("`{name}` ({bytes}) is never freed"),
        count => format!("`{name}` is allocated and never freed {count} times ({bytes})"),
    };
    Finding::advice(Kind::Leak, message)
        .help("free it with cudaFree, or with cudaFreeHost if it is pinned")
        .at_call(site, "it is allocated here")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_part_of_a_slab_cannot_be_freed_twice() {
        let mut heap = Heap::new(tempfile::tempfile().unwrap(), 1);
        let slab = heap.allocate_shared(MemoryKind::Pinned, SLAB_BYTES, Site(0)).unwrap();
        heap.add_slab(MemoryKind::Pinned, slab.addresses.start);
        let first = heap.suballocate(MemoryKind::Pinned, 4, Site(1)).unwrap();
        let second = heap.suballocate(MemoryKind::Pinned, 4, Site(2)).unwrap();

        assert_eq!(heap.release(first, Site(3)), None);
        assert!(!heap.is_live(first) && heap.is_live(second));
        assert_eq!(heap.freed_at(first), Some(Site(3)));
        assert_eq!(heap.leaks().len(), 1);
    }
}
