//! How many turns atomics queue for in each part of the L2.

use warpcamp_ptx::ir::SiteId;

use super::Pattern;

/// Neighbouring addresses wait in one queue. NVIDIA does not say how many; published timings of
/// histograms fit this many bytes.
const QUEUE_BYTES: u64 = 512;
const SECTOR_BYTES: u64 = 32;
/// Queues that share an entry add a 65,536th of all the atomics to it, which is too little to
/// matter, and the table stays small however many addresses there are.
const TABLE_BITS: u32 = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queue {
    pub turns: u64,
    /// Of the instructions that join it, the last in the kernel.
    pub site: SiteId,
}

/// A hash table with no keys. Empty until there is an atomic.
#[derive(Default)]
pub struct Queues(Vec<Queue>);

impl Queues {
    /// A turn updates each word of one sector at most once.
    #[inline(never)]
    pub fn join(&mut self, site: SiteId, address: u64, pattern: &Pattern) {
        self.0.resize(1 << TABLE_BITS, Queue::default());
        let mut addresses = [0; 32];
        let addresses = &mut addresses[..pattern.lanes.count() as usize];
        for (own, lane) in addresses.iter_mut().zip(pattern.lanes.iter()) {
            *own = address.wrapping_add_signed(pattern.offset(lane) as i64);
        }
        addresses.sort_unstable();
        for sector in addresses.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
            let turns = sector.chunk_by(u64::eq).map(<[_]>::len).max().unwrap_or(0) as u64;
            let hash = (sector[0] / QUEUE_BYTES).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let queue = &mut self.0[(hash >> (64 - TABLE_BITS)) as usize];
            queue.turns += turns;
            queue.site = queue.site.max(site);
        }
    }

    /// Adds another host thread's.
    pub fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), Queue::default());
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            own.turns += other.turns;
            own.site = own.site.max(other.site);
        }
    }

    pub fn longest(&self) -> Option<Queue> {
        self.0.iter().max().copied()
    }
}
