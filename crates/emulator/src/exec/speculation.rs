//! Two ways of running in parallel what would otherwise take one thread, each of which may fail.
//!
//! Whether one fails does not depend on the number of threads. The launch is then undone, and run in
//! the plain way.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Plan;
use crate::launch::{Extent, Options};
use crate::memory::{LINE_BYTES, Line, Memory};

/// With fewer blocks there is little to gain.
const MIN_BLOCKS: u64 = 8;
/// Of one block, counting each lane's. They take 2 to 8 MB.
pub const MAX_REDUCTIONS: usize = 1 << 17;

#[derive(Clone)]
pub enum Speculation {
    /// Blocks that are linked only by atomics whose results they drop run as independent ones. Those
    /// atomics are applied in block order. It fails if a block makes too many, or does not finish.
    HeldAtomics,
    /// Each block is sanitized by itself, and only in these buffers, which are taken to be all that
    /// the launch writes. It fails if anything is found, if another buffer is written, or if a block
    /// uses a byte that another writes.
    NoHazards { written: BTreeSet<usize> },
}

/// A speculation has failed, at a block that wrote the buffers with these indices.
pub struct Abort {
    pub written: BTreeSet<usize>,
}

/// What a speculative launch has done to each line of memory, by its address.
#[derive(Default)]
pub struct Journal(FxHashMap<u64, Entry>);

#[derive(Default)]
struct Entry {
    /// One bit for each byte that a block has read, and that one has written.
    read: u128,
    written: u128,
    before: Option<Box<Saved>>,
}

struct Saved {
    data: [u8; LINE_BYTES],
    written: u128,
}

impl Speculation {
    /// The one to try first, if any suits the launch.
    pub fn of(plan: &Plan, memory: &Memory) -> Option<Self> {
        let Options { extent, sanitize, finds_races, .. } = *plan.options;
        let blocks = match extent {
            Extent::Whole => plan.launch.shape.clusters(),
            Extent::Sample(blocks) if !plan.kernel.links_blocks() => blocks.len() as u64,
            _ => 0,
        };
        // An undo would not bring back what a store has defined.
        if blocks < MIN_BLOCKS || plan.watch.is_some() || !memory.undefined.is_empty() {
            return None;
        }
        if plan.kernel.links_blocks() {
            return plan.kernel.only_reduces.then_some(Self::HeldAtomics);
        }
        let checks_blocks_apart = sanitize && finds_races && plan.code.translation.optimises();
        checks_blocks_apart.then(|| Self::NoHazards { written: BTreeSet::new() })
    }

    /// What to try next. The first block that writes anything shows which buffers a launch writes.
    pub fn amended(self, abort: Abort) -> Option<Self> {
        match self {
            Self::NoHazards { written } if written.is_empty() && !abort.written.is_empty() => {
                Some(Self::NoHazards { written: abort.written })
            }
            _ => None,
        }
    }

    /// Whether the buffer with this index is taken to be only read.
    #[inline(always)]
    pub fn is_only_read(&self, buffer: usize) -> bool {
        matches!(self, Self::NoHazards { written } if !written.contains(&buffer))
    }
}

impl Journal {
    /// Adds a block's accesses. True if it reads what another has written, or writes what another
    /// has used. `reads` are lines' addresses, each with a bit for each byte.
    pub fn add_and_find_conflict(&mut self, reads: &[(u64, u128)], stores: &[Line]) -> bool {
        let mut overlap = 0;
        for &(address, bytes) in reads {
            overlap |= self.0.get(&address).map_or(0, |entry| entry.written & bytes);
        }
        for line in stores {
            let entry = self.0.entry(line.address).or_default();
            overlap |= (entry.read | entry.written) & line.changed();
            entry.written |= line.changed();
        }
        for &(address, bytes) in reads {
            self.0.entry(address).or_default().read |= bytes;
        }
        overlap != 0
    }

    /// Call it before the `stores` are committed.
    pub fn save(&mut self, memory: &mut Memory, stores: &[Line]) {
        for &Line { address, .. } in stores {
            self.0.entry(address).or_default().before.get_or_insert_with(|| {
                let written = memory.written_in_line(address).map_or(0, |bits| *bits);
                let old = &memory.buffers()[Memory::index_of(address)].as_bytes()
                    [Memory::offset_of(address)..];
                let length = old.len().min(LINE_BYTES);
                let mut saved = Box::new(Saved { data: [0; LINE_BYTES], written });
                saved.data[..length].copy_from_slice(&old[..length]);
                saved
            });
        }
    }

    pub fn undo(self, memory: &mut Memory) {
        for (address, entry) in self.0 {
            let Some(saved) = entry.before else { continue };
            let bytes =
                &mut memory.bytes_to_store(Memory::index_of(address))[Memory::offset_of(address)..];
            let length = bytes.len().min(LINE_BYTES);
            bytes[..length].copy_from_slice(&saved.data[..length]);
            if let Some(written) = memory.written_in_line(address) {
                *written = saved.written;
            }
        }
    }
}
