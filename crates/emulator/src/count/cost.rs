//! What one warp's access costs: sectors, cache lines and passes over the banks.
//!
//! Memory has 32 banks of 4 bytes, and a wavefront serves one word from each. An access of 8 or 16
//! bytes a lane is served a half or a quarter of the warp at a time. A shared load takes twice as
//! many lanes at a time if all its pairs (n, n^1), or all (n, n^2), share their addresses.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpcamp_model::Example;
use warpcamp_ptx::Space;

use super::{Direction, Pattern};
use crate::lanes::{LaneMask, WARP};

const TABLE_SIZE: usize = 512;
/// The cache's tag stage looks up this many lines a cycle.
const LINES_PER_WAVEFRONT: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// What it is the cost of: see [`Costs::of`].
    key: u64,
    /// The low bits of the first lane's address, which are all of it that matters.
    pub misalignment: i64,
    /// Higher for a costlier access. Ties go by the addresses, so that no order of running decides.
    pub rank: u64,
    /// For shared memory: as written, and as part of an access of 8 and of 16 bytes, into which
    /// the assembler may merge it. For global memory only the first is used.
    pub wavefronts: [u16; 3],
    /// The fewest wavefronts of shared memory, or sectors of global memory, that could do.
    pub ideal: [u16; 3],
    pub sectors: u16,
    /// How many different ones the lanes have.
    pub addresses: u16,
    pub most_on_one_address: u16,
    line_count: u16,
    /// Each line, relative to the first lane's, and one bit for each of its sectors.
    lines: [(i32, u8); WARP],
}

/// An instruction's costliest access so far.
#[derive(Clone, Default)]
pub struct WorstAccess {
    pub rank: u64,
    pub example: Option<Example>,
}

/// A direct-mapped cache of costs.
pub struct Costs(Vec<Cost>);

impl Costs {
    pub fn new() -> Self {
        Self(vec![Cost::default(); TABLE_SIZE])
    }

    #[inline(always)]
    pub fn of(
        &mut self,
        pattern: &Pattern,
        address: u64,
        space: Space,
        direction: Direction,
    ) -> &Cost {
        // Moving every address alike changes no conflict, so only this much of it matters.
        let misalignment = match space {
            Space::Shared => address & u64::from(pattern.bytes.max(16) - 1),
            _ => address % 128,
        };
        let kind = match space {
            Space::Shared => 1 + u64::from(direction == Direction::Load),
            _ => 0,
        };
        let key = pattern.serial << 9 | kind << 7 | misalignment;
        let entry =
            &mut self.0[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % TABLE_SIZE];
        if entry.key != key {
            let cost = Cost::new(pattern, misalignment as i64, space, direction);
            let fingerprint =
                FxBuildHasher.hash_one((pattern.offsets.0, pattern.lanes.0, misalignment)) >> 16;
            let rank = u64::from(cost.sectors.max(cost.wavefronts[0])) << 48 | fingerprint;
            *entry = Cost { key, misalignment: misalignment as i64, rank, ..cost };
        }
        entry
    }
}

impl Cost {
    #[inline(never)]
    fn new(pattern: &Pattern, misalignment: i64, space: Space, direction: Direction) -> Self {
        let Pattern { lanes, bytes, .. } = *pattern;
        let addresses: [i64; WARP] =
            std::array::from_fn(|lane| misalignment + pattern.offset(lane) as i64);
        let mut cost = Self::default();
        let distinct = Distinct::of(lanes, |lane| addresses[lane]);
        cost.addresses = distinct.in_bank.iter().map(|&count| u16::from(count)).sum();
        cost.most_on_one_address = distinct.most_alike.into();

        if space == Space::Shared {
            for (index, width) in [bytes, bytes.max(8), bytes.max(16)].into_iter().enumerate() {
                let merged = addresses.map(|address| address & !i64::from(width - 1));
                let passes = wavefronts(&merged, lanes, width, direction == Direction::Load);
                cost.wavefronts[index] = passes.actual;
                cost.ideal[index] = passes.ideal;
            }
            return cost;
        }
        let mut buffer = [0; WARP];
        for line in sorted(&addresses, lanes, &mut buffer).chunk_by(|a, b| a >> 7 == b >> 7) {
            let sectors = line.iter().fold(0u8, |bits, address| bits | 1 << (address >> 5 & 3));
            cost.lines[usize::from(cost.line_count)] = ((line[0] >> 7) as i32, sectors);
            cost.line_count += 1;
            cost.sectors += sectors.count_ones() as u16;
        }
        cost.ideal[0] = (cost.addresses * bytes as u16).div_ceil(32);
        let tag_lookups = cost.lines().len().div_ceil(LINES_PER_WAVEFRONT) as u16;
        cost.wavefronts[0] = wavefronts(&addresses, lanes, bytes, false).actual.max(tag_lookups);
        cost
    }

    /// Makes this access the example, if it outranks the one that is.
    #[inline(always)]
    pub fn offer(&self, pattern: &Pattern, worst: &mut WorstAccess) {
        if self.rank > worst.rank {
            *worst = WorstAccess { rank: self.rank, example: Some(self.example(pattern)) };
        }
    }

    #[cold]
    fn example(&self, pattern: &Pattern) -> Example {
        let is_shared = self.sectors == 0;
        Example {
            is_shared,
            bytes: pattern.bytes,
            addresses: pattern
                .lanes
                .iter()
                .map(|lane| self.misalignment + pattern.offset(lane) as i64)
                .collect(),
            cost: if is_shared { self.wavefronts[0] } else { self.sectors }.into(),
            ideal: self.ideal[0].into(),
        }
    }

    #[inline(always)]
    pub fn lines(&self) -> &[(i32, u8)] {
        &self.lines[..usize::from(self.line_count)]
    }
}

/// How the addresses of some lanes repeat.
struct Distinct {
    /// How many different ones each bank has.
    in_bank: [u8; WARP],
    /// The most lanes that have the same one.
    most_alike: u8,
}

impl Distinct {
    /// It is a hash table by bank, which is far quicker than sorting them.
    #[inline(always)]
    fn of(lanes: LaneMask, address: impl Fn(usize) -> i64) -> Self {
        let mut distinct = Self { in_bank: [0; WARP], most_alike: 0 };
        // For each bank, the first lane with each of its addresses. For those, how many have it.
        let mut firsts = [LaneMask::NONE; WARP];
        let mut alike = [0; WARP];
        for lane in lanes.iter() {
            let bank = (address(lane) >> 2 & 31) as usize;
            let first = firsts[bank].iter().find(|&first| address(first) == address(lane));
            if first.is_none() {
                firsts[bank] |= LaneMask::only(lane);
                distinct.in_bank[bank] += 1;
            }
            let count = &mut alike[first.unwrap_or(lane)];
            *count += 1;
            distinct.most_alike = distinct.most_alike.max(*count);
        }
        distinct
    }
}

/// The addresses of `lanes`, in order.
fn sorted<'a>(addresses: &[i64; WARP], lanes: LaneMask, buffer: &'a mut [i64; WARP]) -> &'a [i64] {
    let active = &mut buffer[..lanes.count() as usize];
    active.iter_mut().zip(lanes.iter()).for_each(|(slot, lane)| *slot = addresses[lane]);
    active.sort_unstable();
    active
}

/// Whether a warp's first lanes would conflict if each accessed `bytes` of shared memory at its one
/// of these addresses.
pub fn has_bank_conflict(addresses: &[i64], bytes: u32, direction: Direction) -> bool {
    let lanes = LaneMask(((1u64 << addresses.len().min(WARP)) - 1) as u32);
    let addresses = std::array::from_fn(|lane| addresses.get(lane).copied().unwrap_or(0));
    let passes = wavefronts(&addresses, lanes, bytes, direction == Direction::Load);
    passes.actual > passes.ideal
}

struct Wavefronts {
    actual: u16,
    /// With no bank conflict.
    ideal: u16,
}

fn wavefronts(addresses: &[i64; WARP], lanes: LaneMask, bytes: u32, may_pair: bool) -> Wavefronts {
    let words = bytes.div_ceil(4) as usize;
    let pairs = |flip: usize| {
        lanes
            .iter()
            .all(|lane| !lanes.has(lane ^ flip) || addresses[lane] == addresses[lane ^ flip])
    };
    // The warp is served in this many equal parts.
    let phases = if words > 1 && may_pair && (pairs(1) || pairs(2)) { words / 2 } else { words };
    let mut actual = 0;
    let mut ideal = 0;
    for phase in 0..phases {
        let members =
            lanes & LaneMask(u32::MAX >> (WARP - WARP / phases) << (phase * WARP / phases));
        let words = Distinct::of(members, |lane| addresses[lane] & !3);
        actual += u16::from(words.in_bank.into_iter().max().unwrap_or(0));
        ideal += u16::from(!members.is_empty());
    }
    Wavefronts { actual, ideal }
}
