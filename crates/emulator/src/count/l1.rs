//! A model of the L1, which counts the sectors that miss.
//!
//! It approximates LRU by age. The cache's clock ticks each time that a line comes in, and a line is
//! still present if fewer lines than the cache holds have come in since it was last used.

use warpcamp_model::Counts;

use super::{Direction, LineUse, Misses};
use crate::memory::LINE_BYTES;

/// One turn of one warp. In a round, each warp of a block has a turn.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Turn {
    pub warp: u32,
    pub round: u32,
}

impl Turn {
    /// Whether it is another warp's, in the same round.
    #[inline(always)]
    fn overlaps(self, other: Self) -> bool {
        let number = |turn: Self| u64::from(turn.round) << 32 | u64::from(turn.warp);
        (1..1 << 32).contains(&(number(self) ^ number(other)))
    }
}

/// What [`L1::read`] finds.
struct Lookup {
    /// One bit for each sector that has to come from the L2.
    missed: u8,
    /// Whether the warp waits for the L2: for its own miss, or for another warp's.
    waits: bool,
}

/// What the L1 makes of a whole request.
#[derive(Default)]
pub struct Fetch {
    pub missed_sectors: u32,
    pub is_delayed: bool,
}

/// The sum of some of those.
#[derive(Default)]
pub struct Fetches {
    missed_sectors: u64,
    /// The requests that missed, and those that were delayed only by another warp's miss.
    missing: u64,
    following: u64,
}

impl Fetches {
    #[inline(always)]
    pub fn add(&mut self, Fetch { missed_sectors, is_delayed }: Fetch) {
        self.missed_sectors += u64::from(missed_sectors);
        self.missing += u64::from(missed_sectors > 0);
        self.following += u64::from(is_delayed & (missed_sectors == 0));
    }

    #[inline(always)]
    pub fn count(&self, direction: Direction, counts: &mut Counts) {
        let traffic =
            if direction == Direction::Atomic { &mut counts.atomics } else { &mut counts.loads };
        traffic.l2_sectors += self.missed_sectors as f64;
        counts.delayed_requests += (self.missing + self.following) as f64;
        counts.following_requests += self.following as f64;
    }
}

#[derive(Clone, Copy, Default)]
struct Tag {
    line: u64,
    used_at: u64,
    last_miss: Turn,
    sectors: u8,
    /// Words that are here, and whose plain reads the tracker of touches has already seen.
    noted_words: u32,
}

/// One block's share of its SM's cache.
pub struct L1 {
    tags: Vec<Tag>,
    capacity: u64,
    clock: u64,
    /// The one that is running.
    pub turn: Turn,
}

impl L1 {
    pub fn new(bytes: u32) -> Self {
        let capacity = (bytes as usize / LINE_BYTES).max(16);
        // Roomy, so that lines seldom push each other out before their time.
        Self {
            tags: vec![Tag::default(); (4 * capacity).next_power_of_two()],
            capacity: capacity as u64,
            turn: Turn::default(),
            clock: 0,
        }
    }

    pub fn clear(&mut self) {
        self.clock += self.capacity + 1;
    }

    #[inline(always)]
    fn index_of(line: u64, tags: usize) -> usize {
        (line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize & (tags - 1)
    }

    /// As [`Self::read`] for the first of these `lines`, as long as their words have been noted since
    /// they came in. They count from `first`. It gives the rest, and whether the warp waits.
    #[inline(always)]
    pub fn read_again<'a>(
        &mut self,
        first: u64,
        mut lines: &'a [LineUse],
    ) -> (&'a [LineUse], bool) {
        let Self { capacity, clock, turn, .. } = *self;
        let tags = &mut self.tags[..];
        let mut waits = false;
        while let [LineUse { offset, words, .. }, rest @ ..] = lines {
            let line = first.wrapping_add_signed((*offset).into());
            let tag = &mut tags[Self::index_of(line, tags.len())];
            if tag.line != line || words & !tag.noted_words != 0 || clock - tag.used_at > capacity {
                break;
            }
            // A store would make the host's next look at a tag wait for it.
            if tag.used_at != clock {
                tag.used_at = clock;
            }
            waits |= tag.last_miss.overlaps(turn);
            lines = rest;
        }
        (lines, waits)
    }

    /// Each of the `lines` counts from that of `address`, and has the sectors to read and the words to
    /// note.
    #[inline(always)]
    pub fn fetch(
        &mut self,
        address: u64,
        lines: impl Iterator<Item = (i32, u8, u32)>,
        skips_l1: bool,
        misses: &mut Misses,
    ) -> Fetch {
        let mut fetch = Fetch::default();
        for (offset, sectors, words) in lines {
            let line = (address / LINE_BYTES as u64).wrapping_add_signed(offset.into());
            let Lookup { missed, waits } = if skips_l1 {
                Lookup { missed: sectors, waits: true }
            } else {
                self.read(line, sectors, words)
            };
            fetch.is_delayed |= waits;
            if missed != 0 {
                misses.push(line, missed);
                fetch.missed_sectors += missed.count_ones();
            }
        }
        fetch
    }

    /// Warps that we run in one round would run at once on a GPU, so they all wait for what one of
    /// them fetches.
    #[inline(always)]
    fn read(&mut self, line: u64, sectors: u8, words: u32) -> Lookup {
        let index = Self::index_of(line, self.tags.len());
        let tag = &mut self.tags[index];
        if tag.line != line || self.clock - tag.used_at > self.capacity {
            self.clock += 1;
            tag.line = line;
            tag.sectors = 0;
            tag.noted_words = 0;
        }
        let missed = sectors & !tag.sectors;
        tag.used_at = self.clock;
        tag.sectors |= sectors;
        tag.noted_words |= words;
        if missed != 0 {
            tag.last_miss = self.turn;
        }
        Lookup { missed, waits: missed != 0 || tag.last_miss.overlaps(self.turn) }
    }
}
