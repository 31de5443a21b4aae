//! Runs a launch's blocks.
//!
//! Independent blocks run in parallel, in rounds, and their effects are applied in block order.
//! Blocks that may communicate take turns on one thread, as many at once as the GPU would hold.
//! [`super::speculation`] makes more of them count as independent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::Relaxed;

use warpcamp_ptx::fuel::Fuel;

use super::block::{Block, BlockStatus};
use super::round::{FinishedBlock, Worker, ends_launch, in_order, run_round};
use super::speculation::{Abort, Journal, Speculation};
use super::{Effects, HostThread, MAX_OUTPUT_BYTES, Plan};
use crate::count::L2;
use crate::lanes::WARP;
use crate::launch::{Ending, Extent, Run};
use crate::memory::Memory;
use crate::touch::Tracker;

/// A round's size follows from the fuel that earlier blocks took, never from the thread count.
const ROUND_FUEL: Fuel = 4_000_000;
const ROUND_BLOCKS: std::ops::RangeInclusive<u64> = 64..=256;
/// Atomics that are held back take far more memory than stores do.
const LEAST_BLOCKS_WITH_ATOMICS: u64 = 16;
const TURN_FUEL: Fuel = 50_000;
/// A host thread takes small blocks several at a time, but so few that the threads end together.
const BATCH_FUEL: Fuel = 50_000;
const BATCHES_PER_WORKER: u64 = 32;
/// Of the blocks that take turns, all together. The host has less memory than a GPU.
const MAX_RESIDENT_LOCAL_BYTES: u64 = 512 << 20;

/// How many blocks take turns at once.
fn resident_blocks(plan: &Plan) -> u64 {
    let on_a_gpu =
        (u64::from(plan.options.sms * plan.options.blocks_per_sm) / plan.ranks as u64).max(1);
    // Only a cooperative launch is promised that its blocks run together.
    if plan.launch.cooperative {
        return on_a_gpu;
    }
    let threads = (plan.ranks * plan.warps_per_block * WARP) as u64;
    let local_bytes = threads * u64::from(plan.kernel.local_bytes());
    (MAX_RESIDENT_LOCAL_BYTES / local_bytes.max(1)).clamp(1, on_a_gpu)
}

pub struct Grid<'a> {
    plan: &'a Plan<'a>,
    memory: &'a mut Memory,
    l2: L2,
    run: Run,
    /// Empty unless the plan speculates.
    journal: Journal,
    /// How many blocks have ended, their work together, and the most that one did.
    blocks: u64,
    work: Fuel,
    longest: Fuel,
}

/// A resident block that waits for its turn. The least goes next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueuedBlock {
    /// The fuel that it, and the blocks that had its slot before it, have taken.
    clock: Fuel,
    index: u64,
    /// Which of the resident blocks it is.
    slot: usize,
}

impl<'a> Grid<'a> {
    pub fn new(plan: &'a Plan<'a>, memory: &'a mut Memory) -> Self {
        let options = plan.options;
        let on_a_gpu = u64::from(options.sms * options.blocks_per_sm);
        let wave = on_a_gpu.min(plan.launch.shape.blocks()) / plan.ranks as u64;
        Self {
            plan,
            memory,
            l2: L2::new(options.l2_bytes, wave as u32),
            run: Run {
                ending: Ending::Finished,
                blocks: Vec::new(),
                fuel: 0,
                output: String::new(),
                activity: None,
                hazards: Vec::new(),
                touches: Vec::new(),
            },
            journal: Journal::default(),
            blocks: 0,
            work: 0,
            longest: 0,
        }
    }

    /// If the plan's speculation fails, this leaves memory as it was.
    pub fn run(mut self) -> Result<Run, Abort> {
        let plan = self.plan;
        let hosts = match plan.options.extent {
            Extent::Whole if plan.kernel.links_blocks() && plan.speculation.is_none() => {
                Ok(self.take_turns())
            }
            Extent::Whole | Extent::Stores => self.run_in_parallel(None),
            Extent::Sample(blocks) | Extent::Paths(blocks, _) | Extent::Loads(blocks) => {
                self.run_in_parallel(Some(blocks))
            }
        };
        match hosts {
            Ok(hosts) => Ok(self.finish(hosts)),
            Err(abort) => {
                self.journal.undo(self.memory);
                Err(abort)
            }
        }
    }

    /// Whether the speculation, if there is one, still holds after this block.
    fn admits(&mut self, host: &HostThread, block: &FinishedBlock) -> bool {
        let stores = host.overlay.sealed(block.effects.stores.clone());
        !block.effects.aborts
            && match self.plan.speculation {
                None => true,
                Some(Speculation::HeldAtomics) => block.run.ending == Ending::Finished,
                Some(Speculation::NoHazards { .. }) => {
                    !self.journal.add_and_find_conflict(&block.effects.reads, stores)
                }
            }
    }

    /// Makes a block's effects visible. Gives how many bytes it was the first to write.
    fn apply(&mut self, block: u64, host: &HostThread, effects: &Effects) -> u64 {
        let stores = host.overlay.sealed(effects.stores.clone());
        if let Some(profiler) = &host.profiler {
            self.l2.feed(block, profiler.misses.sealed(effects.misses.clone()), stores);
        }
        if self.run.output.len() < MAX_OUTPUT_BYTES {
            self.run.output += &effects.output;
        }
        if !self.plan.options.commits {
            return 0;
        }
        if self.plan.speculation.is_some() {
            self.journal.save(self.memory, stores);
        }
        // A run of only the stores has no real values, and writing them would copy each buffer.
        if !matches!(self.plan.options.extent, Extent::Stores) || self.plan.kernel.links_blocks() {
            self.memory.commit(stores, host.overlay.reductions.sealed(effects.reductions.clone()));
        }
        self.memory.mark_written(stores)
    }

    fn note_ended(&mut self, work: Fuel) {
        self.blocks += 1;
        self.work += work;
        self.longest = self.longest.max(work);
    }

    fn finish(mut self, mut hosts: Vec<HostThread>) -> Run {
        self.plan.code.spent.fetch_add(self.run.fuel, Relaxed);
        for host in &mut hosts {
            host.price_cached_accesses();
            host.price_windows(self.plan);
        }
        // A launch that was taken to have no hazards may have run blocks past its end that do.
        if !matches!(self.plan.speculation, Some(Speculation::NoHazards { .. })) {
            self.run.hazards = hosts[0].sanitizer.take_hazards();
            if self.plan.options.sanitize && self.plan.options.commits {
                self.memory.undefined = hosts[0].sanitizer.undefined_words();
            }
        }
        if let Some(watch) = hosts[0].watch.take() {
            self.memory.update_watch(watch);
        }
        let trackers = hosts.iter_mut().filter_map(|host| host.touches.take());
        self.run.touches = Tracker::merge(trackers, self.plan.kernel);
        let profiler =
            hosts.into_iter().filter_map(|host| host.profiler).reduce(|mut sum, profiler| {
                sum.merge(&profiler);
                sum
            });
        let longest_over_mean = self.longest as f64 * self.blocks as f64 / self.work.max(1) as f64;
        let profiler = profiler.filter(|_| self.run.ending == Ending::Finished);
        self.run.activity = profiler.map(|profiler| {
            let blocks = self.blocks * self.plan.ranks as u64;
            profiler.into_activity(self.plan.kernel, blocks, longest_over_mean, &self.l2)
        });
        self.run
    }

    /// Runs the `listed` blocks, or else all of them.
    fn run_in_parallel(&mut self, listed: Option<&[u64]>) -> Result<Vec<HostThread>, Abort> {
        let plan = self.plan;
        let count = listed.map_or(plan.launch.shape.clusters(), |blocks| blocks.len() as u64);
        // Otherwise the sanitizer compares the accesses of all blocks, in one place and in one order.
        let checks_blocks_apart = matches!(plan.speculation, Some(Speculation::NoHazards { .. }));
        let threads = if (plan.options.sanitize && !checks_blocks_apart) || plan.watch.is_some() {
            1
        } else {
            (rayon::current_num_threads() as u64).min(count).max(1)
        };
        let mut workers: Vec<_> = (0..threads).map(|_| Worker::new(plan)).collect();

        let least_blocks = match plan.speculation {
            Some(Speculation::HeldAtomics) => LEAST_BLOCKS_WITH_ATOMICS,
            _ => *ROUND_BLOCKS.start(),
        };
        while self.blocks < count && self.run.ending == Ending::Finished {
            let fuel_per_block =
                self.run.fuel.checked_div(self.blocks).unwrap_or(ROUND_FUEL).max(1);
            let size = (ROUND_FUEL / fuel_per_block).clamp(least_blocks, *ROUND_BLOCKS.end());
            let positions = self.blocks..count.min(self.blocks + size);
            let round: Vec<_> = positions
                .map(|position| listed.map_or(position, |blocks| blocks[position as usize]))
                .collect();

            let batch =
                (BATCH_FUEL / fuel_per_block).clamp(1, 1 + size / threads / BATCHES_PER_WORKER);
            run_round(plan, self.memory, &round, batch as usize, self.run.fuel, &mut workers);
            for (host, block @ FinishedBlock { run, effects, .. }) in in_order(&workers) {
                if !self.admits(host, block) {
                    let stores = host.overlay.sealed(effects.stores.clone());
                    let written = stores.iter().map(|line| Memory::index_of(line.address));
                    return Err(Abort { written: written.collect() });
                }
                self.apply(run.index, host, effects);
                self.run.fuel += run.fuel;
                self.note_ended(run.fuel);
                if ends_launch(&run.ending, plan.options.extent) {
                    self.run.ending = run.ending.clone();
                } else if self.run.fuel > plan.options.budget.total && self.blocks < count {
                    self.run.ending = Ending::OutOfFuel { location: None, progressing: true };
                }
                if listed.is_some() {
                    self.run.blocks.push(run.clone());
                }
                if self.run.ending != Ending::Finished {
                    break;
                }
            }
        }
        Ok(workers.into_iter().map(|worker| worker.host).collect())
    }

    /// The block that has done least goes next, which keeps them in step as on a GPU.
    fn take_turns(&mut self) -> Vec<HostThread> {
        let plan = self.plan;
        let options = plan.options;
        let count = plan.launch.shape.clusters();
        let mut host = HostThread::new(plan);
        let mut started = count.min(resident_blocks(plan));
        let mut resident: Vec<_> = (0..started).map(|_| Block::new(plan)).collect();
        let mut queue = BinaryHeap::new();
        for (slot, block) in resident.iter_mut().enumerate() {
            let index = slot as u64;
            block.start(plan, index);
            queue.push(Reverse(QueuedBlock { clock: 0, index, slot }));
        }
        // The launch's fuel when a block last ended, or wrote a byte that none had.
        let mut progress_at = 0;

        while let Some(Reverse(QueuedBlock { clock, index, slot })) = queue.pop() {
            let block = &mut resident[slot];
            let before = block.fuel();
            let status = block.run(plan, self.memory, &mut host, before + TURN_FUEL, true);
            let spent = block.fuel() - before;
            self.run.fuel += spent;
            host.fuel += spent;
            let effects = host.seal_effects(plan);
            if self.apply(index, &host, &effects) > 0 || matches!(status, Ok(BlockStatus::Done)) {
                progress_at = self.run.fuel;
            }
            host.clear_effects();
            match status {
                Err(fault) => {
                    self.run.ending = Ending::Fault(fault);
                    break;
                }
                Ok(BlockStatus::Done) => {
                    self.note_ended(block.work());
                    if started < count {
                        block.start(plan, started);
                        queue.push(Reverse(QueuedBlock {
                            clock: clock + spent,
                            index: started,
                            slot,
                        }));
                        started += 1;
                    }
                }
                Ok(BlockStatus::Paused) => {
                    queue.push(Reverse(QueuedBlock { clock: clock + spent, index, slot }))
                }
                Ok(BlockStatus::Waiting) => {
                    let clock = clock + spent.max(TURN_FUEL);
                    queue.push(Reverse(QueuedBlock { clock, index, slot }))
                }
            }
            if (self.run.fuel > options.budget.total || plan.is_cancelled()) && !queue.is_empty() {
                let progressing = progress_at > self.run.fuel / 2;
                self.run.ending = Ending::OutOfFuel { location: block.location(plan), progressing };
                break;
            }
        }
        vec![host]
    }
}
