//! A fast path that keeps accesses to shared memory out of shadow memory while none can race.
//!
//! An *interval* is the time between two `__syncthreads()`. In one interval, most kernels either
//! only read a word, or leave it to the one thread that *owns* it. While that holds for every word,
//! a warp's access only updates the words' states, with vector instructions, and is logged. The
//! next barrier drops the log.
//!
//! A word that is both written and used by several threads is a *conflict*, though not yet a race.
//! The first conflict has the log replayed into shadow memory, which then judges the rest of the
//! interval.

use super::access::AccessRecord;
use super::clocks::BlockClocks;
use super::shadow::{OldValue, ShadowMemory, WordAccess};
use crate::count::{Direction, Pattern};
use crate::lanes::{LaneMask, Row};

// A word's state is, from the high bits down: the number of the interval in which it was last
// used, these two flags, and the first thread to use it in that interval.
const INTERVAL_STEP: u32 = 1 << 16;
const WRITTEN: u32 = 1 << 15;
const MANY_THREADS: u32 = 1 << 14;

const MAX_LOG_ENTRIES: usize = 1 << 14;
/// How far back to look for an equal pattern, before its offsets are logged again.
const RECENT_PATTERNS: usize = 4;

/// A warp's access to at most one word for each lane.
pub struct WarpAccess {
    /// Its thread is that of lane 0.
    pub record: AccessRecord,
    /// Of the first active lane's byte.
    pub index: usize,
    /// For each lane.
    pub bytes: usize,
    /// Of a store, only those that change their word.
    pub lanes: LaneMask,
}

struct LogEntry {
    access: WarpAccess,
    /// An index into the filter's patterns. With none, the lanes have consecutive words, and the
    /// access's index is that of lane 0.
    pattern: Option<usize>,
}

struct LoggedPattern {
    serial: u64,
    offsets: Row,
}

#[derive(Default)]
pub struct OwnershipFilter {
    /// For each word of shared memory.
    states: Vec<u32>,
    /// The current interval's number, in its place in a state.
    interval: u32,
    /// The time of the barrier that began it.
    interval_start: Option<u32>,
    /// The log has been replayed, so the filter is off until the next barrier.
    is_bypassed: bool,
    log: Vec<LogEntry>,
    patterns: Vec<LoggedPattern>,
}

impl OwnershipFilter {
    pub fn start(&mut self, words: usize) {
        self.states.resize(words, 0);
        self.interval_start = None;
    }

    /// Begins a new interval if there has been a barrier since the last call.
    #[inline(always)]
    fn enter_interval(&mut self, clocks: &BlockClocks) {
        if self.interval_start == Some(clocks.last_barrier()) {
            return;
        }
        self.interval_start = Some(clocks.last_barrier());
        self.is_bypassed = false;
        self.log.clear();
        self.patterns.clear();
        self.interval = self.interval.checked_add(INTERVAL_STEP).unwrap_or_else(|| {
            self.states.fill(0);
            INTERVAL_STEP
        });
    }

    #[inline(always)]
    fn can_log(&self) -> bool {
        !self.is_bypassed && self.log.len() < MAX_LOG_ENTRIES
    }

    /// Updates the states of the words of a warp's plain load or store, whose first active lane's
    /// byte is at `index`. If this gives true the caller must [`Self::log`] the access, and
    /// otherwise [`Self::replay`] the log.
    #[inline(always)]
    pub fn admit(
        &mut self,
        record: &AccessRecord,
        index: usize,
        pattern: &Pattern,
        clocks: &BlockClocks,
    ) -> bool {
        self.enter_interval(clocks);
        if !self.can_log() {
            return false;
        }
        let first_thread = self.interval | u32::from(record.thread);
        let written = if record.direction == Direction::Load { 0 } else { WRITTEN };
        let step = |state: u32, lane: usize| next_state(state, first_thread + lane as u32, written);

        if let Some(states) = pattern.window_mut(&mut self.states, index) {
            let mut row = Row(*states);
            let new = Row::from_fn(|lane| step(row[lane], lane).state);
            let conflicts = LaneMask::of(|lane| step(row[lane], lane).is_conflict) & pattern.lanes;
            row.assign(&new, pattern.lanes);
            *states = row.0;
            return conflicts.is_empty();
        }
        match pattern.bytes {
            16 => self.update_each::<4>(record, index, pattern, written),
            8 => self.update_each::<2>(record, index, pattern, written),
            ..=4 => self.update_each::<1>(record, index, pattern, written),
            _ => self.update_each::<8>(record, index, pattern, written),
        }
    }

    /// The rest of [`Self::admit`], for lanes that have `WORDS` each and lie anywhere.
    #[inline(always)]
    fn update_each<const WORDS: usize>(
        &mut self,
        record: &AccessRecord,
        index: usize,
        pattern: &Pattern,
        written: u32,
    ) -> bool {
        let (lanes, thread) = match pattern.leaders {
            // Each of their words has many users at once.
            leaders if leaders != pattern.lanes => (leaders, None),
            _ => (pattern.representative_lanes(record.direction), Some(u32::from(record.thread))),
        };
        let (states, _) = self.states.as_chunks_mut::<WORDS>();
        let mut conflicts = [false; WORDS];
        for lane in lanes.iter() {
            let user = self.interval | thread.map_or(MANY_THREADS, |first| first + lane as u32);
            let own = &mut states[index.wrapping_add_signed(pattern.offset(lane)) / (4 * WORDS)];
            for (state, conflict) in own.iter_mut().zip(&mut conflicts) {
                *state = next_state(*state, user, written).state;
                *conflict |= *state & (WRITTEN | MANY_THREADS) == WRITTEN | MANY_THREADS;
            }
        }
        !conflicts.contains(&true)
    }

    /// As [`Self::admit`], for one thread's store of one word, which it also logs.
    pub fn admit_store(
        &mut self,
        record: AccessRecord,
        index: usize,
        clocks: &BlockClocks,
    ) -> bool {
        self.enter_interval(clocks);
        let thread = self.interval | u32::from(record.thread);
        let next = next_state(self.states[index / 4], thread, WRITTEN);
        self.states[index / 4] = next.state;
        if next.is_conflict || !self.can_log() {
            return false;
        }
        let access = WarpAccess { record, index, bytes: 4, lanes: LaneMask::only(0) };
        self.log.push(LogEntry { access, pattern: None });
        true
    }

    #[inline(always)]
    pub fn log(&mut self, access: WarpAccess, pattern: &Pattern) {
        if pattern.is_row {
            let index = access.index.wrapping_sub(4 * pattern.lanes.first());
            self.log.push(LogEntry { access: WarpAccess { index, ..access }, pattern: None });
            return;
        }
        let mut recent = (0..self.patterns.len()).rev().take(RECENT_PATTERNS);
        let known = recent.find(|&logged| self.patterns[logged].serial == pattern.serial);
        let logged = known.unwrap_or_else(|| {
            self.patterns.push(LoggedPattern { serial: pattern.serial, offsets: pattern.offsets });
            self.patterns.len() - 1
        });
        self.log.push(LogEntry { access, pattern: Some(logged) });
    }

    /// Moves the log into `shadow`, and turns the filter off for the rest of the interval.
    /// `memory` is what shared memory holds.
    pub fn replay(&mut self, shadow: &mut ShadowMemory, clocks: &BlockClocks, memory: &[u32]) {
        self.enter_interval(clocks);
        self.is_bypassed = true;
        for LogEntry { access, pattern } in self.log.drain(..) {
            for lane in access.lanes.iter() {
                let offset = match pattern {
                    Some(logged) => self.patterns[logged].offsets[lane] as i32,
                    None => 4 * lane as i32,
                };
                let index = access.index.wrapping_add_signed(offset as isize);
                let replayed = WordAccess {
                    record: AccessRecord {
                        thread: access.record.thread + lane as u16,
                        ..access.record
                    },
                    index,
                    bytes: access.bytes,
                    value: memory[index / 4] >> (8 * (index % 4)),
                    old_value: OldValue::Different,
                };
                // The logged accesses had no conflict, so none of them races.
                shadow.record(&replayed, clocks, &mut Vec::new());
            }
        }
    }
}

struct Transition {
    state: u32,
    is_conflict: bool,
}

/// What a use by `thread` makes of a word's state. `thread` comes with the current interval's
/// number, and `written` is [`WRITTEN`] or zero. It has no branch, so that it becomes vector code.
#[inline(always)]
fn next_state(state: u32, thread: u32, written: u32) -> Transition {
    let is_of_this_interval = (state ^ thread) < INTERVAL_STEP;
    let old = if is_of_this_interval { state } else { thread };
    let has_many_threads = old & !WRITTEN != thread;
    let state = old | written | if has_many_threads { MANY_THREADS } else { 0 };
    Transition { state, is_conflict: has_many_threads & (state & WRITTEN != 0) }
}
