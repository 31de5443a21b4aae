//! The memory that graphs allocate. A GPU keeps it for its graphs, also once it has been freed,
//! until the program trims it.

use std::collections::{HashMap, HashSet};

/// What a memory node allocates.
#[derive(Clone, Copy)]
pub struct GraphAllocation {
    pub address: u64,
    pub bytes: u64,
    pub device: usize,
}

/// Of one GPU, in bytes.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub held: u64,
    /// Since the program last reset it.
    pub peak: u64,
}

#[derive(Default)]
pub struct GraphMemory {
    /// Those of every allocation that a node has been made for.
    pub addresses: HashSet<u64>,
    /// By address, what the graphs that have run have allocated, and nothing has freed.
    live: HashMap<u64, GraphAllocation>,
    footprints: HashMap<usize, Footprint>,
}

impl GraphMemory {
    pub fn footprint(&mut self, device: usize) -> &mut Footprint {
        self.footprints.entry(device).or_default()
    }

    fn live_bytes(&self, device: usize) -> u64 {
        self.live.values().filter(|it| it.device == device).map(|it| it.bytes).sum()
    }

    pub fn allocate(&mut self, allocation: GraphAllocation) {
        self.live.insert(allocation.address, allocation);
        let live_bytes = self.live_bytes(allocation.device);
        let footprint = self.footprint(allocation.device);
        footprint.held = footprint.held.max(live_bytes);
        footprint.peak = footprint.peak.max(footprint.held);
    }

    pub fn free(&mut self, address: u64) {
        self.live.remove(&address);
    }

    pub fn trim(&mut self, device: usize) {
        self.footprint(device).held = self.live_bytes(device);
    }
}
