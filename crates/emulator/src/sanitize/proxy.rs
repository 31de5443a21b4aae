//! The state for checking the *async proxy*: the path by which bulk copies and warpgroup products
//! reach shared memory.
//!
//! # The algorithm
//!
//! Such an access lasts from its instruction until some thread learns that it has ended: by waiting
//! for its mbarrier's phase, or for its group. Each mbarrier, warpgroup and thread that commits groups
//! is an *agent*, which numbers its phases or groups in order. The race detector's vector clocks have
//! an entry for each agent, so barriers pass on what a thread has learnt, as they pass on its stores.
//!
//! These accesses cover whole 16-byte chunks. A chunk keeps the copy that last filled it, the reads
//! since, and its last ordinary store. A new access must happen after the end of each that it conflicts
//! with. So the verdict is the same however soon the copy would really finish.
//!
//! # What it can miss
//!
//! - In global memory, a bulk copy counts as an ordinary access by its thread, when it starts.
//! - A proxy fence counts if it follows the store, even if it is not ordered before the read.

use rustc_hash::FxHashMap;

use super::race::AccessRecord;

/// The most agents whose reads a chunk keeps: four warpgroups is the most that share a tile.
const READERS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Agent {
    /// By its index in shared memory.
    Mbarrier(usize),
    Warpgroup(usize),
    /// A thread's bulk copies to global memory.
    Stores(usize),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct AsyncAccess {
    /// An index into [`ProxyShadow::agents`].
    pub agent: u16,
    /// The thread that started it.
    pub thread: u16,
    /// The phase or group with which it ends. The first is 1, and 0 is for no access.
    pub sequence: u32,
    pub site: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Chunk {
    pub fill: AsyncAccess,
    /// An agent's accesses end in order, so only its latest is kept.
    pub reads: [AsyncAccess; READERS],
    pub store: AccessRecord,
    /// `store` was not a `cp.async`, which NVIDIA's own kernels read with no proxy fence.
    pub needs_fence: bool,
    /// It has had an ordinary load or store since it was filled.
    pub is_in_shadow: bool,
}

#[derive(Default)]
pub struct ProxyShadow {
    /// Empty for a kernel that does not use the proxy.
    pub chunks: Vec<Chunk>,
    pub agents: Vec<Agent>,
    numbers: FxHashMap<Agent, u16>,
    /// For each thread, how many groups of bulk copies it has committed.
    pub store_groups: FxHashMap<usize, u32>,
}

impl AsyncAccess {
    pub fn exists(&self) -> bool {
        self.sequence != 0
    }
}

impl Chunk {
    pub fn add_read(&mut self, read: AsyncAccess) {
        let is_free = |old: &AsyncAccess| !old.exists() || old.agent == read.agent;
        self.reads[self.reads.iter().position(is_free).unwrap_or(0)] = read;
    }
}

impl ProxyShadow {
    pub fn start(&mut self, chunks: usize) {
        self.chunks.clear();
        self.chunks.resize(chunks, Chunk::default());
        self.agents.clear();
        self.numbers.clear();
        self.store_groups.clear();
    }

    #[inline(always)]
    pub fn is_on(&self) -> bool {
        !self.chunks.is_empty()
    }

    /// `None` if it has started nothing.
    pub fn known_number_of(&self, agent: Agent) -> Option<u16> {
        self.numbers.get(&agent).copied()
    }

    pub fn number_of(&mut self, agent: Agent) -> u16 {
        *self.numbers.entry(agent).or_insert_with(|| {
            self.agents.push(agent);
            self.agents.len() as u16 - 1
        })
    }
}
