//! How long one warp takes with an SM to itself.
//!
//! The assembler has already worked out each instruction's dependences: it says how many cycles to
//! stall, and which earlier loads to wait for. Walking the code once adds those up. Each basic
//! block's cycles count as often as it runs, but the walk takes the blocks in the order in which
//! they are listed, whatever path the warps took.

use crate::activity::Activity;
use crate::demand::LocalMisses;
use crate::gpu::Gpu;
use crate::listing::{Listing, SCOREBOARDS, Sass};
use crate::pipe::Pipe;
use crate::weights::Weights;

/// Cycles until the result of a shuffle, a transcendental or a special register is there.
const SHORT_LATENCY: f64 = 24.0;
/// Cycles that a taken branch or a barrier holds a warp up.
pub(crate) const CONTROL_LATENCY: f64 = 12.0;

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
    /// In cycles.
    now: f64,
    scoreboards: [Pending; SCOREBOARDS],
    /// The asynchronous copies not yet committed, and the groups that are.
    open_copies: Pending,
    copy_groups: Vec<Pending>,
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
            now: 0.0,
            scoreboards: Default::default(),
            open_copies: Pending::default(),
            copy_groups: Vec::new(),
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
        for (index, loop_end) in loop_ends.into_iter().enumerate() {
            // An iteration that is not counted comes first, so that what it prefetches is in flight.
            if let Some(end) = loop_end {
                for block in index..=end {
                    walk.block(block, 0.0);
                }
            }
            walk.block(index, weights.blocks[index]);
        }
        walk.result
    }
}

impl Walk<'_> {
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
            "LDGSTS" => self.open_copies = pending,
            "LDGDEPBAR" => self.copy_groups.push(std::mem::take(&mut self.open_copies)),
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
    }

    /// The latest group of copies that it waits for. `DEPBAR.LE SB0, 0x1` waits until one is left.
    fn awaited_copies(&self, sass: &Sass) -> Option<Pending> {
        if sass.name() != "DEPBAR" {
            return None;
        }
        let (_, rest) = sass.operands.split_once(", 0x")?;
        let digits = rest.split(',').next()?.trim();
        let groups_left = usize::from_str_radix(digits, 16).ok()?;
        self.copy_groups.iter().rev().nth(groups_left).copied()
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
