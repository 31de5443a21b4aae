//! How long one warp takes with an SM to itself.
//!
//! The assembler has already worked out each instruction's dependences: it says how many cycles to
//! stall, and which earlier loads to wait for. Walking the code once adds those up. Each basic
//! block's cycles count as often as it runs, but the walk takes the blocks in the order in which
//! they are listed, whatever path the warps took.
//!
//! A loop that waits for asynchronous copies is walked round many times instead, since a copy may
//! be waited for several iterations after it began.

use std::ops::RangeInclusive;

use crate::activity::Activity;
use crate::class::Class;
use crate::copy_queue::{Arrival, CopyQueue, groups_left};
use crate::demand::{LocalMisses, SECTOR_BYTES};
use crate::gpu::Gpu;
use crate::listing::{Listing, SCOREBOARDS, Sass};
use crate::pipe::Pipe;
use crate::predict::SM_PORT_BYTES;
use crate::weights::Weights;

/// Cycles until the result of a shuffle, a transcendental or a special register is there.
const SHORT_LATENCY: f64 = 24.0;
/// Cycles that a taken branch or a barrier holds a warp up.
pub(crate) const CONTROL_LATENCY: f64 = 12.0;
/// A pipeline's first iterations fill it. As many again stand for all the rest.
const FILLING_ITERATIONS: usize = 12;
/// A wait for copies that runs in under this share of a loop's iterations is for its last ones.
const DRAINING_SHARE: f64 = 1.0 / 3.0;

/// A result that has been asked for.
#[derive(Clone, Copy, Default)]
struct Pending {
    ready_at: f64,
    /// The instruction, if it reads global memory.
    load: Option<usize>,
    /// The instruction, whatever it does.
    source: usize,
}

pub(crate) struct Latency {
    /// For all the launch's warps together, not counting waits for global memory.
    pub working: f64,
    /// For each machine instruction, the cycles for which warps wait for what it loads.
    pub waiting: Vec<f64>,
    /// The same for its other results. These cycles are a part of `working`.
    pub waiting_on_chip: Vec<f64>,
}

/// One warp's way through the code.
struct Walk<'a> {
    gpu: &'a Gpu,
    listing: &'a Listing,
    weights: &'a Weights<'a>,
    l2_miss_ratio: f64,
    local: LocalMisses,
    /// In a block.
    warps: f64,
    /// In cycles.
    now: f64,
    scoreboards: [Pending; SCOREBOARDS],
    copies: CopyQueue,
    result: Latency,
}

impl Latency {
    pub fn new(
        gpu: &Gpu,
        listing: &Listing,
        activity: &Activity,
        weights: &Weights,
        local: LocalMisses,
    ) -> Self {
        let mut walk = Walk {
            gpu,
            listing,
            weights,
            l2_miss_ratio: activity.l2_miss_ratio,
            local,
            warps: weights.blocks.get(listing.entry).map_or(1.0, |all| all / activity.blocks),
            now: 0.0,
            scoreboards: Default::default(),
            copies: CopyQueue::default(),
            result: Self {
                working: 0.0,
                waiting: vec![0.0; listing.code.len()],
                waiting_on_chip: vec![0.0; listing.code.len()],
            },
        };
        // The last block of the longest loop that starts at each block.
        let mut loop_ends = vec![None; listing.blocks.len()];
        for blocks in listing.loops() {
            loop_ends[*blocks.start()] = Some(*blocks.end());
        }
        let mut index = 0;
        while let Some(&loop_end) = loop_ends.get(index) {
            if let Some(end) = loop_end
                && walk.is_pipeline(index..=end)
            {
                walk.pipeline(index..=end);
                index = end + 1;
                continue;
            }
            // An iteration that is not counted comes first, so that what it prefetches is in flight.
            if let Some(end) = loop_end {
                for block in index..=end {
                    walk.block(block, 0.0);
                }
            }
            walk.block(index, weights.blocks[index]);
            index += 1;
        }
        walk.result
    }
}

impl Walk<'_> {
    /// Whether a loop waits for copies, and no loop inside it does.
    fn is_pipeline(&self, blocks: RangeInclusive<usize>) -> bool {
        let depth = &self.listing.flow.depth;
        let own_depth = depth[*blocks.end()];
        let waits = |&block: &usize| {
            let mut code = self.listing.blocks[block].code.clone();
            self.weights.blocks[block] > 0.0 && code.any(|pc| self.is_copy_wait(pc))
        };
        blocks.filter(waits).map(|block| depth[block]).max() == Some(own_depth)
    }

    fn is_copy_wait(&self, pc: usize) -> bool {
        groups_left(&self.listing.code[pc]).is_some()
            && self.weights.origins[pc].is_some_and(|origin| origin.class == Class::CopyWait)
    }

    /// Walks a loop's first iterations, and counts the later of them for those that follow too.
    fn pipeline(&mut self, blocks: RangeInclusive<usize>) {
        let flow = &self.listing.flow;
        let counts = &self.weights.blocks;
        let header = flow.header[*blocks.end()].unwrap_or(*blocks.start());
        let iterations = counts[header].max(f64::MIN_POSITIVE);
        let entries = flow.parent[header].map_or(iterations, |outside| counts[outside]);
        let trips = (iterations / entries.max(1.0)).max(1.0);
        let walked = (trips.round() as usize).min(2 * FILLING_ITERATIONS);
        let filling = walked / 2;
        let steady_share = (1.0 - filling as f64 / trips) / (walked - filling) as f64;
        for trip in 0..walked {
            let share = if trip < filling { 1.0 / trips } else { steady_share };
            for block in blocks.clone().filter(|&block| counts[block] > 0.0) {
                let start = self.now;
                for pc in self.listing.blocks[block].code.clone() {
                    let executions = self.weights.shares[pc];
                    if !self.is_copy_wait(pc) || executions >= DRAINING_SHARE * iterations {
                        self.wait_for_operands(pc, share * counts[block]);
                    }
                    self.issue(pc, share * counts[block]);
                }
                // The copies go on during an inner loop's other iterations.
                let repeats = (counts[block] / iterations - 1.0).max(0.0);
                self.copies.advance(repeats * (self.now - start));
            }
        }
    }

    /// Walks a basic block, and counts its cycles `times` times.
    fn block(&mut self, block: usize, times: f64) {
        if self.weights.blocks[block] == 0.0 {
            return;
        }
        for pc in self.listing.blocks[block].code.clone() {
            self.wait_for_operands(pc, times);
            self.issue(pc, times);
        }
    }

    fn wait_for_operands(&mut self, pc: usize, times: f64) {
        let sass = &self.listing.code[pc];
        let awaited = (0..SCOREBOARDS)
            .filter(|scoreboard| sass.schedule.waits >> scoreboard & 1 == 1)
            .map(|scoreboard| self.scoreboards[scoreboard])
            .chain(self.awaited_copies(sass));
        let last = awaited.max_by(|a, b| a.ready_at.total_cmp(&b.ready_at)).unwrap_or_default();
        let wait = (last.ready_at - self.now).max(0.0) * self.weights.kept[last.source];
        match last.load {
            Some(load) => self.result.waiting[load] += wait * times,
            None => {
                self.result.working += wait * times;
                self.result.waiting_on_chip[last.source] += wait * times;
            }
        }
        self.now += wait;
    }

    fn issue(&mut self, pc: usize, times: f64) {
        let sass = &self.listing.code[pc];
        let pending = Pending {
            ready_at: self.now + self.latency(pc),
            load: (sass.pipe() == Pipe::Global).then_some(pc),
            source: pc,
        };
        match sass.name() {
            // These are `cp.async` and `cp.async.commit_group`.
            "LDGSTS" => self.copies.start(pc, self.now, self.transfer(pc), self.latency(pc)),
            "LDGDEPBAR" => self.copies.commit(),
            _ => {
                if let Some(scoreboard) = sass.schedule.sets
                    && pending.ready_at > self.scoreboards[scoreboard].ready_at
                {
                    self.scoreboards[scoreboard] = pending;
                }
            }
        }
        let control = if matches!(sass.name(), "BRA" | "BAR") { CONTROL_LATENCY } else { 0.0 };
        let cycles = (f64::from(sass.schedule.stall.max(1)) + control) * self.weights.kept[pc];
        self.result.working += cycles * times;
        self.now += cycles;
        // Waits for a `wgmma` are timed elsewhere, but loads go on while it runs.
        let running = self.warpgroup_product(sass).unwrap_or(0.0);
        for pending in self.scoreboards.iter_mut().filter(|pending| pending.load.is_some()) {
            pending.ready_at -= running;
        }
        // The warps of one scheduler take turns at its tensor core.
        let others = (self.warps / f64::from(self.gpu.schedulers) - 1.0).max(0.0);
        let turn = if sass.pipe() == Pipe::Tensor { cycles } else { running };
        self.copies.advance(others * turn + running);
    }

    /// The cycles of one such as `HGMMA.64x128x16.F32`. Its depth is 32 bytes, whatever its type.
    fn warpgroup_product(&self, sass: &Sass) -> Option<f64> {
        let (_, shape) = sass.opcode.split_once("GMMA.64x")?;
        let columns: f64 = shape.split('x').next()?.parse().ok()?;
        let multiply_adds = 64.0 * columns * 16.0;
        Some(multiply_adds / f64::from(self.gpu.tensor_fp16_macs) * self.gpu.tensor_power_slowdown)
    }

    fn awaited_copies(&self, sass: &Sass) -> Option<Pending> {
        let Arrival { at, instruction } = self.copies.awaited_by(sass)?;
        Some(Pending { ready_at: at, load: Some(instruction), source: instruction })
    }

    /// The cycles for which a copy takes the SM's port, when every warp of a block makes it.
    fn transfer(&self, pc: usize) -> f64 {
        let counts = self.weights.origins[pc].map(|origin| origin.counts).unwrap_or_default();
        let bytes = SECTOR_BYTES * counts.loads.l2_sectors / counts.executions.max(1e-9);
        self.warps * bytes / SM_PORT_BYTES
    }

    /// The mean cycles from an instruction's issue to its result.
    fn latency(&self, pc: usize) -> f64 {
        let gpu = self.gpu;
        let sass = &self.listing.code[pc];
        let counts = self.weights.origins[pc].map(|origin| origin.counts).unwrap_or_default();
        let mean = |total: f64| total / counts.executions.max(1e-9);
        match sass.pipe() {
            Pipe::Global => {
                let beyond_l1 = mean(counts.delayed_requests).min(1.0);
                // Blocks that want the same line wait for the same miss, so they wait more often
                // than they miss: hence the square root.
                let from_l2 = gpu.l2_latency
                    + self.l2_miss_ratio.sqrt() * (gpu.dram_latency - gpu.l2_latency);
                gpu.l1_latency + mean(counts.l1_wavefronts) + beyond_l1 * (from_l2 - gpu.l1_latency)
            }
            Pipe::Shared => {
                SHORT_LATENCY + mean(counts.shared_wavefronts[sass.words().ilog2() as usize])
            }
            // A spill has no PTX instruction, and is taken to stay in the L1.
            Pipe::Local if counts.local_requests > 0.0 => {
                gpu.l1_latency
                    + self.local.l1 * (gpu.l2_latency - gpu.l1_latency)
                    + self.local.l2 * (gpu.dram_latency - gpu.l2_latency)
            }
            Pipe::Local | Pipe::Tensor => gpu.l1_latency,
            _ => SHORT_LATENCY,
        }
    }
}
