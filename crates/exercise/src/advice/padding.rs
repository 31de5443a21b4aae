//! Whether a padding would end a bank conflict, found by trying it on the lanes' own addresses.
//!
//! PTX does not say how long an array's rows are. So a padding is stated by what it does to the
//! distance between the lanes, which is right however the array is declared.

use warpcamp_launch::{Direction, has_bank_conflict};
use warpcamp_model::Conflict;

const WORD_BYTES: i64 = 4;
const BANKS: i64 = 32;
/// Lanes that are closer than this are taken to be in one row, where padding the rows moves nothing.
const SHORTEST_ROW_WORDS: i64 = 16;

/// In words.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// The lanes lie a `stride` apart, and would not conflict at `stride + padding`.
    Paddable { stride: i64, padding: i64 },
    /// Each lane has a run of this length, and takes a part of it at a time.
    Runs { stride: i64, part: i64 },
    /// No padding that keeps the kernel's accesses aligned ends the conflict.
    Other,
}

pub(super) fn layout_of(conflict: &Conflict) -> Layout {
    let bytes = i64::from(conflict.bytes).max(WORD_BYTES);
    let addresses: Vec<_> =
        conflict.example.addresses.iter().map(|address| address & !(bytes - 1)).collect();
    let mut starts = addresses.clone();
    starts.retain(|address| !addresses.contains(&(address - bytes)));
    starts.sort_unstable();
    starts.dedup();
    let gaps = || starts.windows(2).map(|pair| pair[1] - pair[0]);
    let Some(gap) = gaps().min().filter(|least| gaps().all(|gap| gap % least == 0)) else {
        return Layout::Other;
    };
    let stride = gap / WORD_BYTES;
    if stride < SHORTEST_ROW_WORDS {
        return Layout::Runs { stride, part: bytes / WORD_BYTES };
    }

    let direction = if conflict.is_load { Direction::Load } else { Direction::Store };
    let works = |padding: &i64| {
        let moved = |address: &i64| address + (address - starts[0]) / gap * padding * WORD_BYTES;
        let padded: Vec<_> = addresses.iter().map(moved).collect();
        !has_bank_conflict(&padded, bytes as u32, direction)
    };
    let alignment = (i64::from(conflict.widest_bytes) / WORD_BYTES).max(1);
    match (alignment..BANKS).step_by(alignment as usize).find(works) {
        Some(padding) => Layout::Paddable { stride, padding },
        None => Layout::Other,
    }
}

#[cfg(test)]
mod tests {
    use warpcamp_model::Example;

    use super::*;

    /// Each lane reads `bytes` from this word on.
    fn layout(bytes: u32, widest_bytes: u32, word: impl Fn(i64) -> i64) -> Layout {
        let addresses = (0..32).map(|lane| 4 * word(lane)).collect();
        let example = Example { is_shared: true, bytes, addresses, cost: 2, ideal: 1 };
        layout_of(&Conflict { example, bytes, is_load: true, widest_bytes })
    }

    #[test]
    fn a_column_gets_the_least_padding_that_ends_its_conflict() {
        let padded = |stride, padding| Layout::Paddable { stride, padding };
        assert_eq!(layout(4, 4, |lane| 32 * lane), padded(32, 1));
        // One word would put the second column's last lane in the first column's first bank.
        assert_eq!(layout(4, 4, |lane| 16 * (lane % 16) + lane / 16), padded(16, 2));
        assert_eq!(layout(16, 16, |lane| 64 * lane), padded(64, 4));
    }

    #[test]
    fn a_padding_keeps_wide_reads_aligned() {
        let transposing = |lane| 128 * (lane % 8) + lane / 8;
        assert_eq!(layout(4, 16, transposing), Layout::Paddable { stride: 128, padding: 4 });
        // Only an odd padding spreads 32 lanes over 32 banks.
        assert_eq!(layout(4, 16, |lane| 32 * lane), Layout::Other);
    }

    #[test]
    fn lanes_within_a_row_and_scattered_ones_get_none() {
        assert_eq!(layout(16, 16, |lane| 8 * (lane % 16)), Layout::Runs { stride: 8, part: 4 });
        assert_eq!(layout(4, 4, |lane| 2 * lane), Layout::Runs { stride: 2, part: 1 });
        assert_eq!(layout(4, 4, |lane| 19 * lane * lane + 64 * lane), Layout::Other);
    }
}
