//! A model of the L2, which is fed what missed in the L1. It approximates LRU as [`super::l1`] does.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::memory::{LINE_BYTES, Line};

const SECTOR_BYTES: u64 = 32;
/// A block's misses past this many are not offered to the L2; they miss as often as the rest.
const MAX_LISTED_MISSES: usize = 1 << 18;

/// Sectors of one line that the L1 did not have: the line's number, above one bit for each sector.
#[derive(Clone, Copy)]
pub struct Miss(u64);

/// The misses of one block after another, kept until the L2 is fed them in block order.
#[derive(Default)]
pub struct Misses {
    list: Vec<Miss>,
    /// Where the running block's start.
    first: usize,
}

impl Misses {
    #[inline(always)]
    pub fn push(&mut self, line: u64, sectors: u8) {
        if self.list.len() - self.first < MAX_LISTED_MISSES {
            self.list.push(Miss(line << 4 | u64::from(sectors)));
        }
    }

    /// Sets the running block's aside, and says where they are.
    pub fn seal(&mut self) -> Range<usize> {
        let sealed = self.first..self.list.len();
        self.first = sealed.end;
        sealed
    }

    pub fn sealed(&self, range: Range<usize>) -> &[Miss] {
        &self.list[range]
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.first = 0;
    }
}

#[derive(Clone, Copy, Default)]
struct L2Line {
    used_at: u32,
    /// Its last read, by the count of [`L2::private_reads`].
    read_at: u32,
    /// The last block to use it.
    block: u32,
    /// One bit for each sector.
    present: u8,
    dirty: u8,
    /// Whether a second block has used it. Until then it is private.
    is_shared: bool,
    /// The sectors that missed only because it was taken to be private.
    refetched: u8,
}

const PAGE_LINES: usize = 256;

/// It is fed one block after another, whereas a GPU runs a wave of them at once. So a line that
/// another block of the same wave has used counts as present, however long ago we saw that. And
/// the other blocks are taken to push out a block's private lines as fast as it reads its own: one
/// stays only while its block has read less than its share of the cache.
pub struct L2 {
    pages: Vec<Box<[L2Line; PAGE_LINES]>>,
    page_of: FxHashMap<u64, usize>,
    /// The entry of that map that was used last.
    recent: (u64, usize),
    capacity: u32,
    /// The blocks in a wave.
    wave: u32,
    clock: u32,
    private_reads: u32,
    /// In sectors.
    read: u64,
    missed: u64,
    written: u64,
}

impl L2 {
    pub fn new(bytes: u64, blocks_in_a_wave: u32) -> Self {
        Self {
            pages: Vec::new(),
            page_of: FxHashMap::default(),
            recent: (u64::MAX, 0),
            capacity: (bytes / LINE_BYTES as u64) as u32,
            wave: blocks_in_a_wave.max(1),
            clock: 0,
            private_reads: 0,
            read: 0,
            missed: 0,
            written: 0,
        }
    }

    pub fn feed(&mut self, block: u64, misses: &[Miss], stores: &[Line]) {
        let share = self.capacity / self.wave;
        let mut private_lines = 0;
        let mut private_reads = self.private_reads;
        for &Miss(miss) in misses {
            let sectors = miss as u8 & 0xf;
            let entry = self.use_line(miss >> 4, block as u32);
            if !entry.is_shared {
                let lines_since = private_reads.wrapping_sub(entry.read_at).min(private_lines);
                if entry.present == 0 {
                    private_lines += 1;
                } else if lines_since > share {
                    let lost = (sectors & entry.present).count_ones() as u8;
                    entry.refetched = entry.refetched.saturating_add(lost);
                    entry.present = 0;
                }
                private_reads = private_reads.wrapping_add(1);
                entry.read_at = private_reads;
            }
            let missed = sectors & !entry.present;
            entry.present |= sectors;
            self.read += u64::from(sectors.count_ones());
            self.missed += u64::from(missed.count_ones());
        }
        self.private_reads = private_reads;
        for line in stores {
            let sectors = line.sectors();
            let entry = self.use_line(line.address >> 7, block as u32);
            let fresh = sectors & !entry.dirty;
            entry.present |= sectors;
            entry.dirty |= sectors;
            self.written += u64::from(fresh.count_ones());
        }
    }

    #[inline(always)]
    fn use_line(&mut self, line: u64, block: u32) -> &mut L2Line {
        let number = line / PAGE_LINES as u64;
        if self.recent.0 != number {
            let page = self.page_of.entry(number).or_insert_with(|| {
                self.pages.push(Box::new([L2Line::default(); PAGE_LINES]));
                self.pages.len() - 1
            });
            self.recent = (number, *page);
        }
        let entry = &mut self.pages[self.recent.1][line as usize % PAGE_LINES];
        let is_of_wave = || entry.block != block && entry.block / self.wave == block / self.wave;
        let is_old = self.clock.wrapping_sub(entry.used_at) > self.capacity;
        if entry.present == 0 || (is_old && !is_of_wave()) {
            self.clock = self.clock.wrapping_add(1);
            *entry = L2Line::default();
        } else if entry.block != block {
            entry.is_shared = true;
            self.missed -= u64::from(std::mem::take(&mut entry.refetched));
        }
        entry.used_at = self.clock;
        entry.block = block;
        entry
    }

    pub fn miss_ratio(&self) -> f64 {
        if self.read == 0 { 1.0 } else { self.missed as f64 / self.read as f64 }
    }

    pub fn written_bytes(&self) -> f64 {
        (self.written * SECTOR_BYTES) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four blocks read their 100 lines twice each, through a cache of 300.
    fn miss_ratio(wave: u32, lines_of: impl Fn(u64) -> Vec<u64>) -> f64 {
        let mut l2 = L2::new(300 * LINE_BYTES as u64, wave);
        for block in 0..4 {
            let misses = lines_of(block).into_iter().map(|line| Miss(line << 4 | 0xf));
            l2.feed(block, &Vec::from_iter(misses), &[]);
        }
        l2.miss_ratio()
    }

    #[test]
    fn a_second_pass_hits_only_if_the_rows_of_the_whole_wave_fit() {
        let row = |block: u64| 100 * block..100 * (block + 1);
        let twice = |block| row(block).chain(row(block)).collect();
        assert_eq!(miss_ratio(2, twice), 0.5);
        assert_eq!(miss_ratio(4, twice), 1.0);
        // On the way back it finds its share, of 75 lines, and loses the rest.
        let back = miss_ratio(4, |block| row(block).chain(row(block).rev()).collect());
        assert!((0.5..0.85).contains(&back) && back > 0.6, "{back}");
        // The same row for every block is fetched once.
        assert_eq!(miss_ratio(4, |_| twice(0)), 0.125);
    }
}
