//! One GPU's cache of memory blocks, by the rules of PyTorch's caching allocator.
//!
//! Memory is taken from the GPU in segments, which are cut into blocks. A request gets the smallest
//! free block that fits among those of its stream, and free neighbours are joined again. Small and
//! large requests have segments of their own. The sizes are those of `c10/core/AllocatorConfig.h`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

const MIB: u64 = 1 << 20;
const MIN_BLOCK_BYTES: u64 = 512;
const MAX_SMALL_BYTES: u64 = MIB;
const SMALL_SEGMENT_BYTES: u64 = 2 * MIB;
const SHARED_SEGMENT_BYTES: u64 = 20 * MIB;
/// From this size on, a request gets a segment of its own size.
const OWN_SEGMENT_BYTES: u64 = 10 * MIB;
const SEGMENT_ROUNDING: u64 = 2 * MIB;

/// Blocks serve only requests with the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolKey {
    /// The private pool of a graph that is being captured.
    pub graph_pool: Option<u64>,
    pub stream: u64,
    is_small: bool,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub key: PoolKey,
    pub bytes: u64,
}

struct Block {
    bytes: u64,
    key: PoolKey,
    segment: Range<u64>,
    /// The bytes that were asked for, unless it is free.
    requested: Option<u64>,
}

/// As `c10::CachingAllocator::Stat`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Counter {
    pub current: i64,
    pub peak: i64,
    added: i64,
    removed: i64,
}

/// Of all blocks, of the small ones, and of the large ones.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Counters([Counter; 3]);

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Statistics {
    blocks: Counters,
    pub block_bytes: Counters,
    requested_bytes: Counters,
    segments: Counters,
    pub segment_bytes: Counters,
    /// Free blocks that cannot go back to the GPU, since their segment is partly in use.
    splits: Counters,
    split_bytes: Counters,
    /// How often the cache was emptied to make room, and how often that was not enough.
    pub retries: i64,
    pub failures: i64,
}

#[derive(Default)]
pub struct BlockCache {
    /// By their starts.
    blocks: BTreeMap<u64, Block>,
    /// The key, the size and the start of each free block.
    free: BTreeSet<(PoolKey, u64, u64)>,
    pub statistics: Statistics,
}

impl Request {
    pub fn new(bytes: u64, stream: u64, graph_pool: Option<u64>) -> Self {
        Self { key: PoolKey { graph_pool, stream, is_small: bytes <= MAX_SMALL_BYTES }, bytes }
    }

    fn block_bytes(self) -> u64 {
        self.bytes.div_ceil(MIN_BLOCK_BYTES).saturating_mul(MIN_BLOCK_BYTES)
    }

    /// What to take from the GPU, if no free block fits.
    pub fn segment_bytes(self) -> u64 {
        match self.block_bytes() {
            ..=MAX_SMALL_BYTES => SMALL_SEGMENT_BYTES,
            bytes if bytes < OWN_SEGMENT_BYTES => SHARED_SEGMENT_BYTES,
            bytes => bytes.div_ceil(SEGMENT_ROUNDING).saturating_mul(SEGMENT_ROUNDING),
        }
    }
}

impl Counters {
    pub fn total(&self) -> Counter {
        self.0[0]
    }

    fn change(&mut self, key: PoolKey, amount: i64) {
        for index in [0, if key.is_small { 1 } else { 2 }] {
            let counter = &mut self.0[index];
            counter.current += amount;
            counter.peak = counter.peak.max(counter.current);
            counter.added += amount.max(0);
            counter.removed -= amount.min(0);
        }
    }
}

impl Statistics {
    fn counters(&mut self) -> impl Iterator<Item = &mut Counter> {
        let all = [
            &mut self.blocks,
            &mut self.block_bytes,
            &mut self.requested_bytes,
            &mut self.segments,
            &mut self.segment_bytes,
            &mut self.splits,
            &mut self.split_bytes,
        ];
        all.into_iter().flat_map(|counters| &mut counters.0)
    }

    pub fn reset_peaks(&mut self) {
        self.counters().for_each(|counter| counter.peak = counter.current);
    }

    pub fn reset_sums(&mut self) {
        for counter in self.counters() {
            counter.added = 0;
            counter.removed = 0;
        }
        self.retries = 0;
        self.failures = 0;
    }

    /// `sign` is 1 for a block that comes, and -1 for one that goes.
    fn count(&mut self, block: &Block, sign: i64) {
        let bytes = block.bytes.cast_signed();
        if let Some(requested) = block.requested {
            self.blocks.change(block.key, sign);
            self.block_bytes.change(block.key, sign * bytes);
            self.requested_bytes.change(block.key, sign * requested.cast_signed());
        } else if !block.is_whole_segment() {
            self.splits.change(block.key, sign);
            self.split_bytes.change(block.key, sign * bytes);
        }
    }

    fn count_segment(&mut self, key: PoolKey, bytes: u64, sign: i64) {
        self.segments.change(key, sign);
        self.segment_bytes.change(key, sign * bytes.cast_signed());
    }
}

impl Block {
    fn is_whole_segment(&self) -> bool {
        self.bytes == self.segment.end - self.segment.start
    }
}

impl BlockCache {
    fn insert(&mut self, start: u64, block: Block) {
        self.statistics.count(&block, 1);
        if block.requested.is_none() {
            self.free.insert((block.key, block.bytes, start));
        }
        self.blocks.insert(start, block);
    }

    fn remove(&mut self, start: u64) -> Block {
        let block = self.blocks.remove(&start).expect("a block starts there");
        self.statistics.count(&block, -1);
        self.free.remove(&(block.key, block.bytes, start));
        block
    }

    pub fn add_segment(&mut self, key: PoolKey, segment: Range<u64>) {
        let bytes = segment.end - segment.start;
        self.statistics.count_segment(key, bytes, 1);
        self.insert(segment.start, Block { bytes, key, segment, requested: None });
    }

    /// `None` if it needs a new segment.
    pub fn allocate(&mut self, request: Request) -> Option<Range<u64>> {
        let key = request.key;
        let bytes = request.block_bytes();
        let &(_, _, start) = self.free.range((key, bytes, 0)..=(key, u64::MAX, u64::MAX)).next()?;
        let mut block = self.remove(start);
        let rest = block.bytes - bytes;
        let is_worth_keeping =
            if key.is_small { rest >= MIN_BLOCK_BYTES } else { rest > MAX_SMALL_BYTES };
        if is_worth_keeping {
            let segment = block.segment.clone();
            self.insert(start + bytes, Block { bytes: rest, key, segment, requested: None });
            block.bytes = bytes;
        }
        let end = start + block.bytes;
        self.insert(start, Block { requested: Some(request.bytes), ..block });
        Some(start..end)
    }

    pub fn release(&mut self, mut start: u64) {
        let mut block = Block { requested: None, ..self.remove(start) };
        let before = self.blocks.range(block.segment.start..start).next_back();
        let after = self.blocks.range(start..block.segment.end).next();
        let free_neighbours = before.into_iter().chain(after).filter(|it| it.1.requested.is_none());
        for neighbour in free_neighbours.map(|(&start, _)| start).collect::<Vec<_>>() {
            block.bytes += self.remove(neighbour).bytes;
            start = start.min(neighbour);
        }
        self.insert(start, block);
    }

    /// Gives up the segments that are wholly free, of the pools that `may_go`.
    pub fn take_free_segments(&mut self, may_go: impl Fn(PoolKey) -> bool) -> Vec<Range<u64>> {
        let starts = self.free.iter().filter(|(key, ..)| may_go(*key)).map(|&(.., start)| start);
        let starts: Vec<_> = starts.filter(|start| self.blocks[start].is_whole_segment()).collect();
        let take = |start| {
            let block = self.remove(start);
            self.statistics.count_segment(block.key, block.bytes, -1);
            block.segment
        };
        starts.into_iter().map(take).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allocate(cache: &mut BlockCache, bytes: u64, stream: u64) -> Range<u64> {
        let request = Request::new(bytes, stream, None);
        cache.allocate(request).unwrap_or_else(|| {
            let start = cache.statistics.segment_bytes.total().added.cast_unsigned();
            cache.add_segment(request.key, start..start + request.segment_bytes());
            cache.allocate(request).unwrap()
        })
    }

    fn reserved(cache: &BlockCache) -> u64 {
        cache.statistics.segment_bytes.total().current.cast_unsigned()
    }

    #[test]
    fn requests_are_rounded_as_pytorch_rounds_them() {
        for (bytes, block, segment) in [
            (1, 512, 2 * MIB),
            (MIB, MIB, 2 * MIB),
            (MIB + 1, MIB + 512, 20 * MIB),
            (11 * MIB, 12 * MIB, 12 * MIB),
            (20 * MIB + 1, 20 * MIB + 512, 22 * MIB),
        ] {
            let mut cache = BlockCache::default();
            assert_eq!(allocate(&mut cache, bytes, 0), 0..block);
            assert_eq!(reserved(&cache), segment);
        }
    }

    #[test]
    fn a_segment_goes_back_only_once_all_of_it_is_free() {
        let mut cache = BlockCache::default();
        let [first, second, third] = [(); 3].map(|()| allocate(&mut cache, 4 * MIB, 0).start);
        cache.release(first);
        cache.release(third);
        assert_eq!(cache.take_free_segments(|_| true), []);
        assert_eq!(cache.statistics.split_bytes.total().current, 16 << 20);
        cache.release(second);
        assert_eq!(cache.take_free_segments(|_| true).len(), 1);
        assert_eq!(reserved(&cache), 0);
    }

    #[test]
    fn a_free_block_serves_only_its_own_stream() {
        let mut cache = BlockCache::default();
        let block = allocate(&mut cache, 12 * MIB, 1);
        cache.release(block.start);
        assert_ne!(allocate(&mut cache, 12 * MIB, 2), block);
        assert_eq!(allocate(&mut cache, 12 * MIB, 1), block);
    }
}
