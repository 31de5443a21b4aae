//! The memory of PyTorch's tensors.
//!
//! PyTorch's operators compute in the program's own process, so the segments of the
//! [`BlockCache`] are mapped there too, and are known by their addresses there. Kernels never see
//! those. Each tensor is a buffer of its own on its block's bytes, of exactly the tensor's size, so
//! an overrun is found even where a real GPU would hide it in the rest of the block.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use super::block_cache::{BlockCache, PoolKey, Request};
use super::heap::{MemoryKind, Segment};
use super::memory::AddressSpace;
use super::races::RaceDetector;
use crate::figures::Nanos;
use crate::findings::Site;
use crate::status::{CallError, CallResult};

/// The addresses of this many dead tensors are kept apart, so that a late use is recognised.
const QUARANTINE: usize = 4096;

/// The start of a tensor's block, and its size. A tensor gets the address that the last one with
/// the same extent had, as on a GPU.
type Extent = (u64, u64);

struct Tensor {
    device: usize,
    extent: Extent,
    graph_pool: Option<u64>,
    /// By `record_stream`, after which PyTorch itself waits before it reuses the block.
    is_shared: bool,
}

pub struct Tensors {
    /// By device.
    pub caches: Vec<BlockCache>,
    /// By device: the most that may be reserved.
    pub limits: Vec<u64>,
    /// The pool for what is allocated in a stream that is being captured.
    pub capture_pool: u64,
    /// By their starts.
    segments: BTreeMap<u64, Segment>,
    /// By their addresses on the device.
    live: HashMap<u64, Tensor>,
    dead: HashMap<Extent, u64>,
    /// The keys of `dead`, the oldest first. Some may have been used again since.
    deaths: VecDeque<Extent>,
    /// By pool: the dead tensors whose buffers stay, since a graph still uses them.
    kept_for_graphs: HashMap<u64, HashMap<Extent, u64>>,
    released_pools: HashSet<u64>,
    /// The size of each pinned block, and by size those that are free.
    pinned: HashMap<u64, u64>,
    free_pinned: HashMap<u64, Vec<u64>>,
}

impl Tensors {
    pub fn new(gpus: usize) -> Self {
        Self {
            caches: (0..gpus).map(|_| BlockCache::default()).collect(),
            limits: vec![u64::MAX; gpus],
            capture_pool: 0,
            segments: BTreeMap::new(),
            live: HashMap::new(),
            dead: HashMap::new(),
            deaths: VecDeque::new(),
            kept_for_graphs: HashMap::new(),
            released_pools: HashSet::new(),
            pinned: HashMap::new(),
            free_pinned: HashMap::new(),
        }
    }

    /// Takes a segment for the request from the GPU. False if that has no room.
    pub fn grow(
        &mut self,
        memory: &mut AddressSpace,
        device: usize,
        request: Request,
    ) -> CallResult<bool> {
        let bytes = request.segment_bytes();
        let reserved = self.caches[device].statistics.segment_bytes.total().current;
        let allowed = self.limits[device].saturating_sub(reserved.cast_unsigned());
        if bytes > memory.free_bytes(device).min(allowed) {
            return Ok(false);
        }
        let segment = memory.map_segment(device, bytes)?;
        self.caches[device].add_segment(request.key, segment.addresses.clone());
        self.segments.insert(segment.addresses.start, segment);
        Ok(true)
    }

    /// Gives the GPU back the segments that nothing uses, and says whether there were any.
    pub fn shrink(&mut self, memory: &mut AddressSpace, device: usize) -> CallResult<bool> {
        let may_go =
            |key: PoolKey| key.graph_pool.is_none_or(|pool| self.released_pools.contains(&pool));
        let unused = self.caches[device].take_free_segments(may_go);
        for addresses in &unused {
            let segment = self.segments.remove(&addresses.start).expect("it was mapped");
            memory.unmap_segment(device, &segment)?;
        }
        Ok(!unused.is_empty())
    }

    /// Makes a tensor on a block that the cache has just given, and gives its address.
    pub fn place(
        &mut self,
        memory: &mut AddressSpace,
        races: &mut RaceDetector,
        device: usize,
        request: Request,
        block: &Range<u64>,
        site: Site,
    ) -> u64 {
        let extent = (block.start, request.bytes);
        let graph_pool = request.key.graph_pool;
        let kept = graph_pool.and_then(|pool| self.kept_for_graphs.get_mut(&pool)?.remove(&extent));
        let address = kept.unwrap_or_else(|| {
            let vacant = self.dead.remove(&extent).or_else(|| self.end_quarantine(races));
            let (_, segment) = self.segments.range(..=block.start).next_back().expect("it has one");
            memory.place_tensor(segment, device, block.start, request.bytes, vacant, site)
        });
        self.live.insert(address, Tensor { device, extent, graph_pool, is_shared: false });
        address
    }

    fn end_quarantine(&mut self, races: &mut RaceDetector) -> Option<u64> {
        while self.deaths.len() > QUARANTINE {
            if let Some(address) = self.dead.remove(&self.deaths.pop_front()?) {
                races.forget_buffer(address);
                return Some(address);
            }
        }
        None
    }

    pub fn share(&mut self, base: u64) {
        if let Some(tensor) = self.live.get_mut(&base) {
            tensor.is_shared = true;
        }
    }

    /// Of a tensor on a GPU, or in pinned memory.
    pub fn release(
        &mut self,
        memory: &mut AddressSpace,
        races: &mut RaceDetector,
        address: u64,
        site: Site,
    ) -> CallResult {
        if let Some(&bytes) = self.pinned.get(&address) {
            self.free_pinned.entry(bytes).or_default().push(address);
            return Ok(());
        }
        let tensor = self.live.remove(&address).ok_or(CallError::Disconnected)?;
        self.caches[tensor.device].release(tensor.extent.0);
        // Otherwise another stream's work on it races with the block's next owner, as on a GPU.
        if tensor.is_shared {
            races.forget_buffer(address);
        }
        match tensor.graph_pool.filter(|pool| !self.released_pools.contains(pool)) {
            Some(pool) => {
                self.kept_for_graphs.entry(pool).or_default().insert(tensor.extent, address);
            }
            None => self.bury(memory, tensor.extent, address, site),
        }
        Ok(())
    }

    fn bury(&mut self, memory: &mut AddressSpace, extent: Extent, address: u64, site: Site) {
        memory.heap.release(address, site);
        self.dead.insert(extent, address);
        self.deaths.push_back(extent);
        // A loop that reuses every extent never ends a quarantine.
        if self.deaths.len() > 4 * QUARANTINE + 2 * self.dead.len() {
            let mut seen = HashSet::new();
            self.deaths.retain(|extent| self.dead.contains_key(extent) && seen.insert(*extent));
        }
    }

    /// Once no graph uses it.
    pub fn release_pool(&mut self, memory: &mut AddressSpace, pool: u64, site: Site) {
        self.released_pools.insert(pool);
        for (extent, address) in self.kept_for_graphs.remove(&pool).unwrap_or_default() {
            self.bury(memory, extent, address, site);
        }
    }

    /// A free pinned block of this size whose copies have ended by `now`.
    pub fn reuse_pinned(
        &mut self,
        memory: &AddressSpace,
        races: &mut RaceDetector,
        bytes: u64,
        now: Nanos,
    ) -> Option<u64> {
        let free = self.free_pinned.get_mut(&bytes)?;
        let is_idle = |&start: &u64| races.retire_range(&memory.heap, &(start..start + bytes), now);
        Some(free.remove(free.iter().position(is_idle)?))
    }

    pub fn add_pinned(
        &mut self,
        memory: &mut AddressSpace,
        bytes: u64,
        site: Site,
    ) -> CallResult<u64> {
        let address = memory.allocate_shared(MemoryKind::Pinned, bytes, site)?;
        memory.heap.disown(address);
        self.pinned.insert(address, bytes);
        Ok(address)
    }
}
