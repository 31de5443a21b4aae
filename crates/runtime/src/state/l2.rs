//! What a GPU's L2 still holds of the data that earlier work used.
//!
//! The cache is taken to be LRU, and each piece of work to sweep once over each of its buffers. So
//! a byte is still there if no more than the cache holds has been used since: the rest of the work
//! that used it, all the work in between, and the start of the work that wants it. Only each
//! buffer's extent is known, so the bytes that were moved say how densely that was used.

use std::ops::Range;

use warpcamp_emulator::{Touch, Usage};
use warpcamp_launch::Cached;

use super::layout::{extent_of, merge};

/// Work further back than this is forgotten, however little it used.
const MAX_USERS: usize = 64;

#[derive(Default)]
pub struct L2Contents {
    /// The latest last.
    users: Vec<User>,
}

/// One piece of work.
struct User {
    /// What it used, and no later work has. They are in order and apart.
    ranges: Vec<Range<u64>>,
    /// The share of their bytes that it used.
    density: f64,
    /// All the bytes that it used.
    bytes: f64,
    /// Only a kernel is taken to leave its data behind. Other work only displaces them.
    is_kernel: bool,
}

fn extents<'a>(
    touches: impl IntoIterator<Item = &'a Touch>,
    is_wanted: impl Fn(Usage) -> bool,
) -> Vec<Range<u64>> {
    let wanted = touches.into_iter().filter(|touch| is_wanted(touch.usage));
    let mut ranges: Vec<_> = wanted.map(extent_of).collect();
    ranges.sort_by_key(|range| range.start);
    merge(ranges)
}

fn length(ranges: &[Range<u64>]) -> f64 {
    ranges.iter().map(|range| (range.end - range.start) as f64).sum()
}

fn without(ranges: &[Range<u64>], removed: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut left = Vec::new();
    for range in ranges {
        let mut start = range.start;
        for hole in removed.iter().filter(|hole| hole.start < range.end && range.start < hole.end) {
            left.push(start..hole.start);
            start = hole.end;
        }
        left.push(start..range.end);
    }
    left.retain(|range| !range.is_empty());
    left
}

/// The bytes that a launch would move to and from DRAM if it moved each once.
pub fn distinct_bytes(touches: &[Touch]) -> f64 {
    length(&extents(touches, Usage::reads)) + length(&extents(touches, Usage::writes))
}

impl User {
    fn new<'a>(touches: impl IntoIterator<Item = &'a Touch>, moved_bytes: Option<f64>) -> Self {
        let ranges = extents(touches, |_| true);
        let bytes = length(&ranges).min(moved_bytes.unwrap_or(f64::INFINITY));
        let density = bytes / length(&ranges).max(1.0);
        Self { ranges, density, bytes, is_kernel: moved_bytes.is_some() }
    }
}

impl L2Contents {
    /// What a launch would find. `moved_bytes` is its traffic to the L2.
    pub fn look_up(&self, touches: &[Touch], moved_bytes: f64, capacity: u64) -> Cached {
        let launch = User::new(touches, Some(moved_bytes));
        let share_found = |wanted: Vec<Range<u64>>| {
            let mut found = 0.0;
            let mut in_between = 0.0;
            for user in self.users.iter().rev() {
                if user.is_kernel && in_between + user.bytes.max(launch.bytes) <= capacity as f64 {
                    found +=
                        user.density * (length(&wanted) - length(&without(&wanted, &user.ranges)));
                }
                in_between += user.density * length(&without(&user.ranges, &launch.ranges));
            }
            found / length(&wanted).max(1.0)
        };
        Cached {
            read: share_found(extents(touches, Usage::reads)),
            written: share_found(extents(touches, Usage::writes)),
        }
    }

    /// `moved_bytes` is a kernel's traffic to the L2, and `None` for other work.
    pub fn record<'a>(
        &mut self,
        touches: impl IntoIterator<Item = &'a Touch>,
        moved_bytes: Option<f64>,
    ) {
        let new = User::new(touches, moved_bytes);
        for user in &mut self.users {
            user.ranges = without(&user.ranges, &new.ranges);
        }
        self.users.push(new);
        self.users.retain(|user| !user.ranges.is_empty());
        if self.users.len() > MAX_USERS {
            self.users.remove(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::layout::touch_of_range;

    const CAPACITY: u64 = 1000;

    /// From one buffer to another, each of so many bytes.
    fn copy(from: u64, to: u64, bytes: u64) -> [Touch; 2] {
        [(Usage::Read, from), (Usage::Write, to)]
            .map(|(usage, buffer)| touch_of_range(usage, buffer << 32, bytes))
    }

    /// The shares of its reads and its writes that it finds.
    fn launch(l2: &mut L2Contents, touches: &[Touch]) -> [f64; 2] {
        let moved = distinct_bytes(touches);
        let Cached { read, written } = l2.look_up(touches, moved, CAPACITY);
        l2.record(touches, Some(moved));
        [read, written]
    }

    #[test]
    fn a_launch_finds_what_the_one_before_used_if_that_fits() {
        let mut l2 = L2Contents::default();
        assert_eq!(launch(&mut l2, &copy(1, 2, 400)), [0.0, 0.0]);
        assert_eq!(launch(&mut l2, &copy(2, 3, 400)), [1.0, 0.0]);
        assert_eq!(launch(&mut l2, &copy(2, 3, 500)), [0.8, 0.8]);
        assert_eq!(launch(&mut l2, &copy(2, 3, 600)), [0.0, 0.0]);
        assert_eq!(launch(&mut l2, &copy(2, 3, 100)), [0.0, 0.0]);
    }

    #[test]
    fn work_in_between_displaces_it() {
        for (bytes, found) in [(100, [1.0, 1.0]), (400, [0.0, 0.0])] {
            let mut l2 = L2Contents::default();
            launch(&mut l2, &copy(1, 2, 200));
            l2.record(&copy(3, 4, bytes), None);
            assert_eq!(launch(&mut l2, &copy(1, 2, 200)), found);
        }
    }

    #[test]
    fn what_a_copy_has_replaced_or_a_kernel_has_skipped_is_not_there() {
        let mut l2 = L2Contents::default();
        launch(&mut l2, &copy(1, 2, 200));
        l2.record(&[touch_of_range(Usage::Write, 1 << 32, 150)], None);
        assert_eq!(launch(&mut l2, &copy(1, 2, 200)), [0.25, 1.0]);

        l2.record(&copy(5, 6, 200), Some(100.0));
        assert_eq!(launch(&mut l2, &copy(5, 6, 200)), [0.25, 0.25]);
    }
}
