//! When an inline cache should give up what it holds.
//!
//! Filling one costs as much as several misses. So its record is reviewed only after some misses, and
//! ever more seldom while it does badly.

const SHORTEST_PERIOD: i32 = 2;
const LONGEST_PERIOD: i32 = 1024;

#[derive(Clone, Copy, Default)]
pub struct Replacement {
    /// Each miss takes one off. At zero or below, call [`Self::review`].
    pub misses_left: i32,
    /// The misses between two reviews.
    period: i32,
    hits_at_review: u64,
}

impl Replacement {
    /// Sets the time of the next review. Gives whether to replace the cache, which has had `hits` since
    /// it was filled.
    pub fn review(&mut self, hits: u64) -> bool {
        // An access that runs only once should not pay for a cache.
        let is_first = self.period == 0;
        let is_due = !is_first && hits - self.hits_at_review <= self.period as u64;
        self.period = if is_due { LONGEST_PERIOD.min(2 * self.period) } else { SHORTEST_PERIOD };
        self.misses_left = self.period;
        self.hits_at_review = hits;
        is_due
    }

    /// For a cache that has just been filled.
    pub fn restarted(self) -> Self {
        Self { hits_at_review: 0, ..self }
    }
}
