//! A timing loop calls a routine on the same data many times, and computing it once is enough.

use std::collections::VecDeque;

use warpcamp_emulator::{BufferState, Touch};

use super::{Finished, QueuedRoutine};
use crate::state::heap::Heap;
use crate::state::layout::overlap;

const CAPACITY: usize = 16;
/// A batch of scattered matrices may have thousands, which are compared in pairs.
const MAX_TOUCHES: usize = 64;

/// The last routines that would change nothing if they ran again.
#[derive(Default)]
pub struct RecentRoutines(VecDeque<Entry>);

struct Entry {
    queued: QueuedRoutine,
    device: usize,
    finished: Finished,
    /// Of each touch's buffer, once the routine has been booked.
    versions: Vec<u64>,
}

fn start_of(touch: &Touch) -> u64 {
    touch.ranges[0].start
}

fn versions_after(touches: &[Touch], heap: &Heap) -> Vec<u64> {
    let version_after = |touch: &Touch| {
        let is_write_to_it =
            |it: &&Touch| it.usage.writes() && heap.base_of(it) == heap.base_of(touch);
        heap.version(start_of(touch)) + touches.iter().filter(is_write_to_it).count() as u64
    };
    touches.iter().map(version_after).collect()
}

impl RecentRoutines {
    pub(super) fn find(
        &mut self,
        queued: &QueuedRoutine,
        device: usize,
        heap: &Heap,
    ) -> Option<Finished> {
        let is_unchanged = |(touch, &version): (&Touch, &u64)| {
            let start = start_of(touch);
            heap.state(start) == BufferState::Live && heap.version(start) == version
        };
        let entry = self.0.iter_mut().find(|entry| {
            entry.device == device
                && entry.queued.routine.equals(&*queued.routine)
                && entry.finished.touches.iter().zip(&entry.versions).all(is_unchanged)
        })?;
        entry.versions = versions_after(&entry.finished.touches, heap);
        Some(entry.finished.clone())
    }

    pub(super) fn add(
        &mut self,
        queued: &QueuedRoutine,
        device: usize,
        finished: &Finished,
        heap: &Heap,
    ) {
        let touches = &finished.touches;
        let writes = || touches.iter().filter(|touch| touch.usage.writes());
        let is_overwritten =
            |touch: &Touch| touch.usage.reads() && writes().any(|write| overlap(touch, write));
        // The host writes the other kinds of memory unseen.
        let is_on_gpu = |touch: &Touch| heap.kind(start_of(touch)).is_device();
        if touches.len() > MAX_TOUCHES
            || touches.iter().any(is_overwritten)
            || !touches.iter().all(is_on_gpu)
        {
            return;
        }
        let versions = versions_after(touches, heap);
        self.0.truncate(CAPACITY - 1);
        self.0.push_front(Entry {
            queued: queued.clone(),
            device,
            finished: finished.clone(),
            versions,
        });
    }
}
