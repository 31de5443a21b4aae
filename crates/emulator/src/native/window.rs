//! The inline caches through which machine code loads words, and stores them to shared memory.
//!
//! In most accesses, each eight lanes keep within eight consecutive words: a *window*. A load is then
//! one vector load, and perhaps one permutation, for each. The code only has to see that the addresses lie as
//! they did before, and that the first is in a range. It counts that as a hit, to be priced later. It
//! also logs each load from global memory, for the L1.

use std::ops::Range;

use warpcamp_ptx::Space;
use warpcamp_ptx::fuel::Fuel;

use crate::alu::Slot;
use crate::code::Transfer;
use crate::count::{Direction, Pattern, Replacement};
use crate::lanes::{LaneMask, Row};

/// The lanes in a quarter, and the words in its window. Shared memory has this many to spare.
pub const WINDOW_WORDS: usize = 8;

/// Accesses whose addresses differ only by constants, and so can be checked as one.
pub struct AccessGroup {
    /// The registers that have the addresses. Those in shared memory have no high word.
    pub low: Slot,
    pub high: Option<Slot>,
    pub members: Vec<Transfer>,
    pub direction: Direction,
    pub layout: Layout,
    /// Its first member's number among the loads that its code logs.
    pub first_load: usize,
}

/// Which word of its window each lane may have. The code for a load is made for one of these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    /// The first, which is then all of the window.
    Broadcast,
    /// Its own, as it must in a store.
    Straight,
    Permuted,
}

#[derive(Clone, Default)]
pub struct Window {
    /// Of each lane's address from the first lane's.
    pub offsets: Row,
    /// Each lane's word in its window.
    pub picks: Row,
    /// A quarter's window is at the host's address of the memory, plus the first lane's low word, plus
    /// its start. Each start is padded to 32 bytes, so that a quarter's offset in a row indexes it.
    pub starts: [[i64; 4]; 4],
    /// By bits 2 and 3 of the first lane's address, on which the cost in shared memory depends.
    pub hits: [u64; 4],
    pub lanes: LaneMask,
    /// The first lane's low word is in bounds at this many words from `least` on.
    pub least: u32,
    pub words: u32,
    pub replacement: Replacement,
    /// If the addresses are in a fixed register, one bit for each warp whose have been seen to fit.
    pub fitting_warps: u64,
    /// For a group that has no register to keep its pointer in.
    pub pointer: usize,
    pub global: GlobalWindow,
}

/// What only a window into global memory has.
#[derive(Clone, Default)]
pub struct GlobalWindow {
    pub high: u32,
    /// The buffer's index, the host's address of its words, and its bit in the overlay's set.
    pub buffer: usize,
    pub host_address: usize,
    pub overlay_bit: u64,
    /// Of the whole group, beyond that of its instructions.
    pub fuel: Fuel,
}

/// A load from global memory that machine code has made.
#[derive(Clone, Copy, Default)]
pub struct LoggedLoad {
    /// Of the first lane's address, without the load's offset.
    pub low: u32,
    /// See [`AccessGroup::first_load`].
    pub number: u32,
}

/// The array or the buffer that a group accesses, in terms of its addresses' low words.
pub struct Target {
    pub bounds: Range<i64>,
    /// What the host has there, which a window must not leave.
    pub backing: Range<i64>,
}

impl Layout {
    /// The cheapest that suits `pattern`, if any does.
    pub fn of(pattern: &Pattern) -> Option<Self> {
        let all = [Self::Broadcast, Self::Straight, Self::Permuted];
        all.into_iter().find(|layout| layout.starts(pattern).is_some())
    }

    /// Of each quarter's window, as an offset from the first lane's address.
    fn starts(self, pattern: &Pattern) -> Option<[i64; 4]> {
        let offset = |lane| pattern.offset(lane) as i64;
        let place = |lane| (lane % WINDOW_WORDS) as i64;
        let mut starts = [0; 4];
        for (quarter, start) in starts.iter_mut().enumerate() {
            let lanes = pattern.lanes & LaneMask(0xff << (WINDOW_WORDS * quarter));
            let start_for =
                |lane| offset(lane) - if self == Self::Straight { 4 * place(lane) } else { 0 };
            *start = lanes.iter().map(start_for).min().unwrap_or(0);
            let room = if self == Self::Permuted { 4 * WINDOW_WORDS as i64 } else { 4 };
            if lanes.iter().any(|lane| start_for(lane) - *start >= room) {
                return None;
            }
        }
        pattern.keeps_alignment.then_some(starts)
    }
}

impl AccessGroup {
    /// Of this access alone, if it can go through a window.
    pub fn of(transfer: &Transfer, direction: Direction, layout: Layout) -> Option<Self> {
        let Transfer { access, address: [low, high], .. } = *transfer;
        let high = match access.space {
            Space::Shared => None,
            Space::Global | Space::Const if direction == Direction::Load => Some(high),
            _ => return None,
        };
        let is_plain = high.is_none() || access.scope.is_none();
        let is_word = access.bytes == 4 && i32::try_from(access.offset).is_ok_and(|it| it % 4 == 0);
        (is_plain && is_word).then(|| Self {
            low,
            high,
            members: vec![*transfer],
            direction,
            layout,
            first_load: 0,
        })
    }
}

impl Window {
    /// For a `group` whose low words have this `pattern`. `None` if its lanes are too far apart.
    pub fn new(group: &AccessGroup, pattern: &Pattern, target: &Target) -> Option<Self> {
        let mut window = Self { offsets: pattern.offsets, lanes: pattern.lanes, ..Self::default() };
        let starts = group.layout.starts(pattern)?;
        for lane in pattern.lanes.iter() {
            window.picks[lane] =
                (pattern.offset(lane) as i64 - starts[lane / WINDOW_WORDS]) as u32 / 4;
        }
        window.starts = starts.map(|start| [start - target.backing.start, 0, 0, 0]);

        // The first access and the last, as the addresses of their first lanes.
        let [lowest, highest] = [pattern.lowest, pattern.highest].map(i64::from);
        let window_bytes =
            if group.layout == Layout::Broadcast { 4 } else { 4 * WINDOW_WORDS as i64 };
        let first_in_bounds = target.bounds.start - lowest;
        let last_in_bounds = target.bounds.end - highest - 4;
        let first_backed = target.backing.start - starts.into_iter().min()?;
        let last_backed = target.backing.end - starts.into_iter().max()? - window_bytes;

        // Every member must lie between those, and no lane's low word may wrap.
        let offsets = group.members.iter().map(|member| member.access.offset);
        let least_offset = offsets.clone().min()?;
        let greatest_offset = offsets.max()?;
        let least = (first_in_bounds.max(first_backed) - least_offset).max(-lowest);
        let most =
            (last_in_bounds.min(last_backed) - greatest_offset).min(i64::from(u32::MAX) - highest);
        window.least = u32::try_from(least).ok()?.checked_next_multiple_of(4)?;
        window.words = u32::try_from(most).ok()?.checked_sub(window.least)? / 4 + 1;
        Some(window)
    }

    /// Whether the first lane may have this low word. The rotation makes a misaligned one too large.
    pub fn admits(&self, low: u32) -> bool {
        low.wrapping_sub(self.least).rotate_right(2) < self.words
    }
}
