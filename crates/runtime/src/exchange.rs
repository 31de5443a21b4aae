//! What an exercise gives a program and wants from it, and how the results came about.
//!
//! The host's time is free on the virtual clock, so a program could work the results out there.
//! The ledger therefore follows values across the bus. Every result must have come from a GPU, and
//! few values may go to one that are neither inputs nor came from one.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet as HashSet;
use warpcamp_emulator::{DevicePtr, Touch, Usage};

use crate::figures::Nanos;
use crate::state::heap::Heap;
use crate::state::layout::extent_of;
use crate::timeline::Span;

/// Where an array is handed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    Host,
    /// In this GPU's memory.
    Gpu(usize),
    /// An equal part in each GPU's.
    EachGpu,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub name: &'static str,
    pub words: Arc<Vec<u32>>,
    pub handover: Handover,
    /// The clock starts when the first of these is read.
    pub is_timed: bool,
}

#[derive(Clone, Debug)]
pub struct Wanted {
    pub name: &'static str,
    pub count: usize,
    pub handover: Handover,
}

/// The timed input and the first result are this many requests, of which only some may be open.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub requests: usize,
    pub open: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub sizes: Vec<(&'static str, usize)>,
    pub inputs: Vec<Input>,
    pub wanted: Vec<Wanted>,
    pub queue: Option<Queue>,
}

/// One piece of work on a GPU.
struct Step {
    span: usize,
    reads: Vec<Range<u64>>,
    writes: Vec<Range<u64>>,
    /// What it brought to the host.
    delivered: Vec<u32>,
}

pub struct Ledger {
    pub brief: Arc<Brief>,
    /// For each wanted array, the elements that have been handed in.
    pub results: Vec<Vec<Option<u32>>>,
    /// From the first timed input to the last result.
    pub window: Option<Range<Nanos>>,
    /// How many results, handed in on the host, never came from a GPU.
    pub homemade_results: usize,
    pub downloaded_bytes: u64,
    inputs: HashSet<u32>,
    downloaded: HashSet<u32>,
    /// Values that went to a GPU and are not inputs: those that had come from one, and the rest.
    returned: HashSet<u32>,
    homemade: HashSet<u32>,
    /// How many of the rest were sent in buffers, not counting one that repeats the one before it.
    homemade_words: usize,
    steps: Vec<Step>,
    steps_before_last_result: usize,
    /// What the work that is not yet booked has delivered.
    delivering: Vec<u32>,
    /// The shared buffers that a kernel was given, as they were before it ran.
    snapshots: HashMap<u64, Vec<u8>>,
    /// Results that were handed in on a GPU, after how many steps.
    on_gpus: Vec<(usize, Range<u64>)>,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

impl Ledger {
    pub(crate) fn new(brief: Arc<Brief>) -> Self {
        Self {
            results: brief.wanted.iter().map(|wanted| vec![None; wanted.count]).collect(),
            window: None,
            homemade_results: 0,
            downloaded_bytes: 0,
            inputs: brief.inputs.iter().flat_map(|input| input.words.iter().copied()).collect(),
            downloaded: HashSet::from_iter([0]),
            returned: HashSet::default(),
            homemade: HashSet::default(),
            homemade_words: 0,
            steps: Vec::new(),
            steps_before_last_result: 0,
            delivering: Vec::new(),
            snapshots: HashMap::new(),
            on_gpus: Vec::new(),
            brief,
        }
    }

    /// How many different values the host made itself and sent to a GPU.
    pub fn homemade_values(&self) -> usize {
        self.homemade.len()
    }

    /// How many it sent in all. A few different ones could spell any result.
    pub fn homemade_words(&self) -> usize {
        self.homemade_words
    }

    pub(crate) fn upload(&mut self, bytes: &[u8]) {
        self.note_values(bytes);
        let changes = words(bytes).zip(words(bytes).skip(1)).filter(|(last, word)| last != word);
        self.homemade_words += changes.filter(|(_, word)| self.homemade.contains(word)).count();
    }

    /// For what goes to a GPU as an argument.
    pub(crate) fn note_values(&mut self, bytes: &[u8]) {
        for word in words(bytes).filter(|word| !self.inputs.contains(word)) {
            if self.downloaded.contains(&word) {
                self.returned.insert(word);
            } else {
                self.homemade.insert(word);
            }
        }
    }

    pub(crate) fn download(&mut self, bytes: &[u8]) {
        self.downloaded_bytes += bytes.len() as u64;
        self.downloaded.extend(words(bytes));
        self.delivering.extend(words(bytes));
    }

    pub(crate) fn before_kernel(&mut self, params: &[u8], heap: &Heap) {
        for chunk in params.chunks(8) {
            let address = chunk.try_into().map_or(0, u64::from_le_bytes);
            let buffer = heap.buffers.buffer(DevicePtr(address)).filter(|buffer| buffer.bytes > 0);
            match buffer {
                Some(buffer) if heap.kind(address).is_shared() => {
                    self.snapshots.insert(heap.base(address), buffer.as_bytes().into());
                }
                Some(_) => {}
                None => self.note_values(chunk),
            }
        }
    }

    /// What a kernel reads or writes in the host's memory crosses the bus too.
    pub(crate) fn after_kernel(&mut self, touches: &[Touch], heap: &Heap) {
        let snapshots = std::mem::take(&mut self.snapshots);
        for touch in touches.iter().filter(|touch| heap.kind(touch.ranges[0].start).is_shared()) {
            let base = heap.base_of(touch);
            let now = heap.buffers.buffer(DevicePtr(base)).expect("it was touched").as_bytes();
            for range in &touch.ranges {
                let start = (range.start - base) as usize / 4 * 4;
                let part = start..((range.end - base) as usize).next_multiple_of(4).min(now.len());
                if touch.usage.reads() {
                    self.upload(&snapshots.get(&base).map_or(now, Vec::as_slice)[part.clone()]);
                }
                if touch.usage.writes() {
                    self.download(&now[part]);
                }
            }
        }
    }

    pub(crate) fn note_work<'a>(
        &mut self,
        span: usize,
        touches: impl Iterator<Item = &'a Touch> + Clone,
    ) {
        let extents = |is_wanted: fn(Usage) -> bool| {
            touches.clone().filter(|touch| is_wanted(touch.usage)).map(extent_of).collect()
        };
        self.steps.push(Step {
            span,
            reads: extents(Usage::reads),
            writes: extents(Usage::writes),
            delivered: std::mem::take(&mut self.delivering),
        });
    }

    /// The last `count` steps are one operation, in which each depends on what all of them read.
    pub(crate) fn pool_reads(&mut self, count: usize) {
        let first = self.steps.len() - count;
        let reads: Vec<_> =
            self.steps[first..].iter().flat_map(|step| step.reads.clone()).collect();
        self.steps[first..].iter_mut().for_each(|step| step.reads.clone_from(&reads));
    }

    /// `on_gpu` is their address, if they are handed in there.
    pub(crate) fn hand_in(
        &mut self,
        array: usize,
        offset: usize,
        bytes: &[u8],
        on_gpu: Option<u64>,
    ) {
        let results = self.results[array][offset..].iter_mut().zip(words(bytes));
        results.for_each(|(result, word)| *result = Some(word));
        self.steps_before_last_result = self.steps.len();
        match on_gpu {
            Some(start) => self.on_gpus.push((self.steps.len(), start..start + bytes.len() as u64)),
            None => {
                self.homemade_results +=
                    words(bytes).filter(|word| !self.downloaded.contains(word)).count();
            }
        }
    }

    /// Marks the work that no result depends on. Gives the end of the work that brought results.
    pub(crate) fn strike_idle_work(&self, spans: &mut [Span]) -> Nanos {
        let results: HashSet<u32> = self.results.iter().flatten().flatten().copied().collect();
        let is_used =
            |word: &u32| *word != 0 && (results.contains(word) || self.returned.contains(word));
        let mut needed: HashSet<Range<u64>> = HashSet::default();
        let mut end = 0;
        for (index, step) in self.steps.iter().enumerate().rev() {
            let handed_in = self.on_gpus.iter().filter(|(after, _)| *after == index + 1);
            needed.extend(handed_in.map(|(_, range)| range.clone()));
            let is_needed =
                |own: &Range<u64>| needed.iter().any(|it| it.start < own.end && own.start < it.end);
            if step.delivered.iter().any(is_used) || step.writes.iter().any(is_needed) {
                needed.extend(step.reads.iter().cloned());
                if index < self.steps_before_last_result {
                    end = end.max(spans[step.span].end);
                }
            } else {
                spans[step.span].is_work = false;
            }
        }
        end
    }
}
