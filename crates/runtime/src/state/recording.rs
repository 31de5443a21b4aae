//! A launch's buffers before and after it, with which it can be repeated without being emulated.
//!
//! The emulator is deterministic, so the same launch on the same bytes leaves the same bytes. That
//! covers a timing loop of several kernels that undo each other, or of a `cudaMemset` and a reduction.
//! A snapshot shares its buffer's memory until that is written.

use std::sync::Arc;

use warpcamp_emulator::{DevicePtr, Memory, Touch};

use super::heap::Heap;

/// The contents of whole buffers.
pub struct Snapshot(Vec<(DevicePtr, Arc<Vec<u32>>)>);

pub struct Recording {
    before: Snapshot,
    /// Only those that it wrote.
    after: Snapshot,
}

impl Snapshot {
    /// Of the buffers that `touches` are in, which must be device memory.
    pub fn of<'a>(heap: &Heap, touches: impl IntoIterator<Item = &'a Touch>) -> Self {
        let mut bases: Vec<_> = touches.into_iter().map(|touch| heap.base_of(touch)).collect();
        bases.dedup();
        let words = |base| Some((base, heap.buffers.buffer(base)?.words.snapshot()));
        Self(bases.into_iter().map(DevicePtr).filter_map(words).collect())
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|(_, words)| 4 * words.len() as u64).sum()
    }

    fn is_current(&self, memory: &Memory) -> bool {
        self.0.iter().all(|(base, then)| {
            memory.buffer(*base).is_some_and(|buffer| {
                std::ptr::eq(&*buffer.words, &then[..]) || *buffer.words == then[..]
            })
        })
    }
}

impl Recording {
    /// For a launch that has just made `touches`. `None` if it used a buffer that `before` lacks.
    pub fn finish(before: Snapshot, heap: &Heap, touches: &[Touch]) -> Option<Self> {
        let is_known = |touch| before.0.iter().any(|(base, _)| base.0 == heap.base_of(touch));
        if !touches.iter().all(is_known) {
            return None;
        }
        let after = Snapshot::of(heap, touches.iter().filter(|touch| touch.usage.writes()));
        Some(Self { before, after })
    }

    pub fn bytes(&self) -> u64 {
        self.before.bytes() + self.after.bytes()
    }

    /// Leaves memory as the launch did, and gives true, if its buffers are as they were before it.
    pub fn replay(&self, heap: &mut Heap) -> bool {
        let applies = self.before.is_current(&heap.buffers);
        if applies {
            for (base, words) in &self.after.0 {
                heap.restore(*base, words);
            }
        }
        applies
    }
}
