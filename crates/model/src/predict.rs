//! Predicts a launch's time from what it did on the emulator.
//!
//! The model is analytical: a throughput bound for each hardware unit, as in a roofline, joined
//! with a latency bound for one warp. It simulates no cycles, and knows nothing of a kernel's name.
//!
//! # The algorithm
//!
//! 1. [`Weights`] turns the emulator's counts of PTX instructions into counts of the machine
//!    instructions (SASS) that a GPU would issue.
//! 2. [`Demand`] charges each of those, and each access, to the units that it occupies: the issue
//!    slots, a pipe, the banks, the L2 and DRAM.
//! 3. [`Latency`] finds how long one warp would take with an SM to itself.
//! 4. Blocks run in waves, of as many as the GPU holds at once. A wave takes at least as long as
//!    its busiest unit needs, and at least as long as one warp would alone. Near where two such
//!    bounds cross it takes longer than either, so they are joined by a smooth maximum,
//!    `(a^p + b^p)^(1/p)`. See [`MeanBlock::wave`]. A last, partial wave is timed by itself.
//!    A kernel with bulk copies or warpgroup products has its waves timed by a [`Pipeline`] instead.
//! 5. The launch takes a fixed overhead, plus the longest of: its waves, its longest block, the
//!    dispatch of its blocks, its longest queue of atomics, and its queue for `printf` and the heap.
//! 6. [`audit`] compares what was charged with what was emulated, and any [`Doubt`] goes with the
//!    prediction.
//!
//! # Its limits
//!
//! The exponents and the other constants are fitted to published times, and are the same for every
//! GPU and kernel; `docs/accuracy.md` has the errors. The model assumes the boost clock and cold
//! caches, and that every block is the mean block, but for the longest. `docs/model.md` lists what
//! it leaves out, and what that does to a verdict.

use serde::{Deserialize, Serialize};

use crate::activity::Activity;
use crate::audit::{Doubt, audit};
use crate::class::Class;
use crate::demand::{Counters, Cycles, Demand, LineCost, LocalMisses, SECTOR_BYTES, Unit};
use crate::flops::Flops;
use crate::gpu::Gpu;
use crate::latency::Latency;
use crate::listing::Listing;
use crate::occupancy::Occupancy;
use crate::pipeline::{Overlap, Pipeline};
use crate::shape::Shape;
use crate::slow_calls::{CallCost, slow_calls};
use crate::stalls::Contention;
use crate::units::Seconds;
use crate::weights::Weights;

/// The exponents of the smooth maximum, the same for every GPU and kernel. Units overlap well;
/// so do free warps; blocks that stop at barriers tend to stop together, and overlap least.
const UNITS_OVERLAP: f64 = 4.0;
const WARPS_OVERLAP: f64 = 2.3;
const BLOCKS_OVERLAP: f64 = 1.3;
/// Each block of an SM beyond the second adds this to that exponent: many seldom all stop at once.
const OVERLAP_PER_BLOCK: f64 = 0.3;
/// Warps that wait together wait for their slowest load, and a busy DRAM has a long tail. Their
/// waits grow by this factor times the cube of DRAM's load.
const CONGESTION: f64 = 5.0;
/// The most that one SM can draw from the L2 in a cycle, however idle the others are.
pub(crate) const SM_PORT_BYTES: f64 = 2.0 * SECTOR_BYTES;
/// SMs count as idle if an even spread of the blocks would take less than this share of the time.
const EVEN_SHARE: f64 = 0.7;
/// Latency is the limiter if the units alone would take less than this share of that even time.
const BUSY_SHARE: f64 = 0.8;
/// Slow calls are the limiter if they alone would take this share of the time.
const CALLS_SHARE: f64 = 0.7;
/// Of two stages of one pipeline, only the slower counts.
const PIPELINES: [(Unit, Unit); 2] = [(Unit::LoadStore, Unit::DataCache), (Unit::L2, Unit::Dram)];
/// Each halves the error in the solution for DRAM's load.
const BISECTIONS: usize = 24;

/// What a faster kernel would have to ease first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limiter {
    InstructionIssue,
    /// Reads of constant memory, repeated for lanes whose addresses differ.
    ConstantReads,
    Fp32,
    Fp16,
    Fp64,
    Integer,
    SpecialFunctions,
    TensorCores,
    SharedMemory,
    L1Cache,
    L2Cache,
    Dram,
    /// Many atomics on one address of global memory, or on a few that lie together.
    Atomics,
    /// Calls of `printf`, `malloc` or `free`, or sleeps.
    Calls,
    /// Too few warps to cover their waits.
    Latency,
    /// Too few blocks, or too uneven, to keep every SM busy.
    IdleSms,
    /// Starting the kernel or its blocks.
    Launch,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    pub seconds: Seconds,
    pub limiter: Limiter,
    /// The busiest unit, and the share of the time for which it works.
    pub busiest: (Unit, f64),
    pub breakdown: Breakdown,
    pub waves: f64,
    pub flops: Flops,
    /// If it has bulk copies or warpgroup products.
    pub overlap: Option<Overlap>,
    pub counters: Counters,
    pub total: LineCost,
    pub lines: Vec<LineCost>,
    pub cycles: f64,
    /// The launch's cycles, times its SMs: what a line's cycles are a share of.
    pub sm_cycles: f64,
    pub slow_calls: Vec<CallCost>,
    /// With one, the time may be far off, and must decide no verdict.
    pub doubt: Option<Doubt>,
}

/// Where a launch's time goes. The shares add up to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    pub busiest_unit: f64,
    /// Other units work while that one does not.
    pub other_units: f64,
    /// Every warp of an SM waits.
    pub latency: f64,
    pub idle_sms: f64,
    /// What is left only waits for its turn at an atomic.
    pub atomics: f64,
    /// The same for `printf` or the heap, or it sleeps.
    pub calls: f64,
    /// Starting the kernel and its blocks.
    pub launch: f64,
}

/// How a launch's work is cut up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub blocks: f64,
    /// In a block.
    pub warps: f64,
    /// The blocks that an SM holds.
    pub resident: f64,
}

/// All that a launch asks of the GPU, however it is cut up.
pub(crate) struct Cost {
    pub demand: Demand,
    /// The cycles that its warps would take, each with an SM to itself, apart from their waits for
    /// global memory.
    pub working: f64,
    pub pipeline: Option<Pipeline>,
}

/// A launch's cycles, and the bounds that they are made of.
pub(crate) struct Timing<'a> {
    grid: Grid,
    block: MeanBlock<'a>,
    pub total: f64,
    overhead: f64,
    /// From the first block's start to the last one's end, if only the SMs held them up.
    running: f64,
    /// The same, if every SM had an equal share to the end.
    even: f64,
    dispatch: f64,
    queueing: f64,
    calling: f64,
    pausing: f64,
    overlap: Option<Overlap>,
    pub slow_calls: Vec<CallCost>,
}

/// What one block needs, as the mean over the launch's blocks.
#[derive(Clone, Copy)]
struct MeanBlock<'a> {
    gpu: &'a Gpu,
    cycles: Cycles,
    warps: f64,
    /// One warp's cycles with an SM to itself, apart from its waits for global memory.
    working: f64,
    /// The cycles of those waits.
    waiting: f64,
    /// The cycles for which it keeps its place on an SM, asleep or waiting for the clock.
    paused: f64,
    /// From 0 for warps that wait each on its own, to 1 for those that all wait at once.
    coupling: f64,
}

pub fn predict(
    gpu: &Gpu,
    shape: &Shape,
    occupancy: &Occupancy,
    listing: &Listing,
    activity: &Activity,
) -> Prediction {
    let grid = Grid::new(shape, occupancy);
    let weights = Weights::new(listing, activity, grid.blocks * grid.warps);
    let mut cost = Cost::new(gpu, occupancy, listing, activity, &weights);
    let timing = Timing::new(gpu, grid, &cost, activity);
    timing.contention().charge(&mut cost.demand, grid.warps);
    let demand = cost.demand;
    let busiest = timing.busiest_unit();
    let sm_cycles = timing.total * f64::from(gpu.sms);
    Prediction {
        seconds: Seconds(timing.total / gpu.cycles_per_second()),
        limiter: timing.limiter(&demand.total),
        busiest: (busiest, demand.total.cycles[busiest] / sm_cycles),
        breakdown: timing.breakdown(),
        waves: grid.waves(gpu),
        flops: Flops::new(listing, activity, &weights),
        overlap: timing.overlap,
        counters: demand.counters(),
        total: demand.total,
        lines: demand.lines.into_values().collect(),
        cycles: timing.total,
        sm_cycles,
        slow_calls: timing.slow_calls,
        doubt: audit(listing, activity, &weights),
    }
}

impl Grid {
    pub fn new(shape: &Shape, occupancy: &Occupancy) -> Self {
        Self {
            blocks: shape.blocks() as f64,
            warps: shape.warps_per_block() as f64,
            resident: occupancy.blocks_per_sm.into(),
        }
    }

    pub fn waves(&self, gpu: &Gpu) -> f64 {
        self.blocks / (f64::from(gpu.sms) * self.resident)
    }
}

impl Cost {
    pub fn new(
        gpu: &Gpu,
        occupancy: &Occupancy,
        listing: &Listing,
        activity: &Activity,
        weights: &Weights,
    ) -> Self {
        let local = LocalMisses::new(gpu, occupancy, activity);
        let mut demand = Demand::new(gpu, listing, activity, weights, local);
        let latency = Latency::new(gpu, listing, activity, weights, local);
        for (pc, count) in weights.issued(listing) {
            let for_result = latency.waiting[pc] + latency.waiting_on_chip[pc];
            demand.charge(weights.origins[pc], |cost| {
                cost.waiting += latency.waiting[pc];
                cost.stalls.add_instruction(&listing.code[pc], count, for_result);
            });
        }
        let pipeline = Pipeline::new(listing, activity, weights, &demand, &latency);
        Self { demand, working: latency.working, pipeline }
    }
}

/// The time of a launch's blocks: see the fields of [`Timing`].
struct Waves {
    running: f64,
    even: f64,
    overlap: Option<Overlap>,
}

impl Waves {
    fn of_mean_block(grid: Grid, block: &MeanBlock, activity: &Activity) -> Self {
        let Grid { blocks, resident, .. } = grid;
        let sms = f64::from(block.gpu.sms);
        let waves = grid.waves(block.gpu);
        let full_wave = block.wave(resident, sms);
        let last_wave = block.partial_wave(blocks % (sms * resident));
        let awake = MeanBlock { paused: 0.0, ..*block }.wave(1.0, 1.0);
        let longest_block = (activity.longest_block * awake).max(activity.longest_pause + awake);
        let running = (waves.floor() * full_wave + last_wave).max(longest_block);
        let even = if waves < 1.0 && blocks >= sms {
            block.wave(blocks / sms, sms)
        } else {
            waves * full_wave
        };
        Self { running, even, overlap: None }
    }

    fn replayed(
        gpu: &Gpu,
        grid: Grid,
        pipeline: &Pipeline,
        total: Cycles,
        activity: &Activity,
    ) -> Self {
        let sms = f64::from(gpu.sms);
        let waves = grid.waves(gpu);
        let wave_of = |blocks: f64, is_refilled| {
            let resident = (blocks / sms).ceil();
            pipeline.replay(gpu, total, resident as usize, blocks / resident, is_refilled)
        };
        let in_a_wave = grid.blocks.min(sms * grid.resident);
        let first = wave_of(in_a_wave, waves >= 2.0);
        let left_over = grid.blocks % in_a_wave;
        let last = if left_over > 0.0 { wave_of(left_over, false).cycles } else { 0.0 };
        let all_waves = (grid.blocks / in_a_wave).floor() * first.cycles + last;
        // A block that outlasts those beside it has its SM to itself.
        let longest_block = activity.longest_block * first.cycles / (in_a_wave / sms).ceil();
        let even = first.cycles * grid.blocks / sms / (in_a_wave / sms).ceil();
        Self { running: all_waves.max(longest_block), even, overlap: Some(first.overlap) }
    }
}

impl<'a> Timing<'a> {
    pub fn new(gpu: &'a Gpu, grid: Grid, cost: &Cost, activity: &Activity) -> Self {
        let blocks = grid.blocks;
        let demand = &cost.demand;
        let warps = blocks * grid.warps;
        let mut cycles = demand.total.cycles;
        for unit in Unit::ALL {
            cycles[unit] /= blocks;
        }
        let block = MeanBlock {
            gpu,
            cycles,
            warps: grid.warps,
            working: cost.working / warps,
            waiting: demand.total.waiting / warps,
            paused: demand.total.counts.paused_cycles / blocks,
            coupling: coupling(activity, &demand.total),
        };

        let waves = grid.waves(gpu);
        let Waves { running, even, overlap } = match &cost.pipeline {
            Some(pipeline) => Waves::replayed(gpu, grid, pipeline, demand.total.cycles, activity),
            None => Waves::of_mean_block(grid, &block, activity),
        };
        let dispatch = blocks * gpu.block_dispatch_cycles;
        let overhead = gpu.launch_us * gpu.clock_mhz;
        let queueing = demand.total.queueing;
        let pausing = (waves.ceil() * block.paused).max(activity.longest_pause);
        let slow_calls = slow_calls(gpu, activity, pausing);
        let serial_calls = slow_calls.iter().filter(|cost| cost.call.is_serial());
        let calling: f64 = serial_calls.map(|cost| cost.cycles).sum();
        let total = overhead + running.max(dispatch).max(queueing).max(calling);
        Self {
            grid,
            block,
            total,
            overhead,
            running,
            even: even.min(running),
            dispatch,
            queueing,
            calling,
            pausing,
            overlap,
            slow_calls,
        }
    }

    fn busiest_unit(&self) -> Unit {
        let cycles = self.block.cycles;
        Unit::ALL
            .into_iter()
            .max_by(|&a, &b| cycles[a].total_cmp(&cycles[b]))
            .unwrap_or(Unit::Issue)
    }

    fn blocks_per_sm(&self) -> f64 {
        self.grid.blocks / f64::from(self.block.gpu.sms)
    }

    /// The cycles that the units would take if warps never waited, and no SM were idle.
    fn throughput_bound(&self) -> f64 {
        let cycles = self.block.cycles_with(self.block.gpu.sms.into());
        self.block.demand_per_warp(cycles) * self.grid.warps * self.blocks_per_sm()
    }

    fn limiter(&self, total: &LineCost) -> Limiter {
        let Self { running, dispatch, overhead, even, .. } = *self;
        if self.calling.max(self.pausing) > CALLS_SHARE * self.total {
            Limiter::Calls
        } else if self.queueing > running.max(dispatch).max(overhead) {
            Limiter::Atomics
        } else if overhead.max(dispatch) > running {
            Limiter::Launch
        } else if even < EVEN_SHARE * running {
            Limiter::IdleSms
        } else if self.throughput_bound() < BUSY_SHARE * even {
            Limiter::Latency
        } else {
            limiter_of(self.busiest_unit(), total)
        }
    }

    /// Each share is what one more bound adds to those before it.
    fn breakdown(&self) -> Breakdown {
        let mut reached = 0.0;
        let mut up_to = |bound: f64| {
            let added = (bound.min(self.total - self.overhead) - reached).max(0.0);
            reached += added;
            added / self.total
        };
        let busiest_unit = up_to(self.block.cycles[self.busiest_unit()] * self.blocks_per_sm());
        let other_units = up_to(self.throughput_bound());
        let sleeping = up_to(self.pausing);
        let latency = up_to(self.even);
        let idle_sms = up_to(self.running);
        let dispatch = up_to(self.dispatch);
        let atomics = up_to(self.queueing);
        let calls = sleeping + up_to(self.calling);
        let launch = dispatch + self.overhead / self.total;
        Breakdown { busiest_unit, other_units, latency, idle_sms, atomics, calls, launch }
    }

    /// What a warp's life in a typical wave has, beyond its cycles with an SM to itself.
    fn contention(&self) -> Contention {
        let block = &self.block;
        let resident = self.grid.resident.min(self.blocks_per_sm().ceil());
        let active_sms = (self.grid.blocks / resident).min(block.gpu.sms.into());
        let cycles = block.cycles_with(active_sms);
        let alone = block.gpu.block_start_latency + block.paused + block.working + block.waiting;
        let independent = MeanBlock { coupling: 0.0, ..*block }.wave(resident, active_sms);
        let wave = block.wave(resident, active_sms);
        let load = resident * cycles[Unit::Dram] / wave;
        let for_dram = (block.waiting * CONGESTION * load * load * load).min(wave - independent);

        let powers = Unit::ALL.map(|unit| libm::pow(cycles[unit], UNITS_OVERLAP));
        let all_powers = powers.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let mut unit_parts = powers.map(|power| power / all_powers);
        for (first, second) in PIPELINES {
            if block.cycles[first] > block.cycles[second] {
                unit_parts.swap(first as usize, second as usize);
            }
        }
        let warps = self.grid.blocks * self.grid.warps;
        Contention {
            for_units: warps * (independent - alone).max(0.0),
            unit_parts,
            for_dram: warps * for_dram,
            together: warps * (wave - independent - for_dram),
            for_atomics: warps * wave * (self.queueing / self.running - 1.0).max(0.0),
        }
    }
}

/// How far a block's warps wait together: wholly if it has barriers, and otherwise as often as one
/// waits for another's cache miss.
fn coupling(activity: &Activity, total: &LineCost) -> f64 {
    if activity.executes(|class| matches!(class, Class::Barrier { .. } | Class::Mbarrier)) {
        return 1.0;
    }
    total.counts.following_requests / total.counts.delayed_requests.max(1.0)
}

impl MeanBlock<'_> {
    /// The cycles for too few blocks to fill the GPU.
    fn partial_wave(&self, blocks: f64) -> f64 {
        if blocks > 0.0 {
            let resident = (blocks / f64::from(self.gpu.sms)).ceil();
            self.wave(resident, blocks / resident)
        } else {
            0.0
        }
    }

    /// The cycles for `resident` blocks on each of `active_sms` SMs.
    ///
    /// There are two estimates, and `coupling` interpolates between them. In the first, any warp of
    /// an SM hides another's latency. In the second, a block's warps all wait at once, so only
    /// other blocks hide it.
    fn wave(&self, resident: f64, active_sms: f64) -> f64 {
        let cycles = self.cycles_with(active_sms);
        let start = self.gpu.block_start_latency + self.paused;
        let resident_warps = resident * self.warps;

        let demand = self.demand_per_warp(cycles);
        let warp_alone = start + self.working + self.waiting;
        let independent = overlapped(resident_warps, demand, warp_alone, WARPS_OVERLAP);

        let mut on_chip = cycles;
        on_chip[Unit::L2] = 0.0;
        on_chip[Unit::Dram] = 0.0;
        let on_chip_demand = self.demand_per_warp(on_chip);
        let working_time = |warps| overlapped(warps, on_chip_demand, self.working, WARPS_OVERLAP);
        let block_demand = working_time(resident_warps) / resident;
        let block_alone = start + working_time(self.warps);
        let overlap = BLOCKS_OVERLAP + OVERLAP_PER_BLOCK * (resident - 2.0).max(0.0);
        // The time sets DRAM's load, and the load the time.
        fixed_point(independent, |time| {
            let load = resident * cycles[Unit::Dram] / time;
            let waiting = self.waiting * (1.0 + CONGESTION * load * load * load);
            let coupled = overlapped(resident, block_demand, block_alone + waiting, overlap);
            independent + self.coupling * (coupled - independent).max(0.0)
        })
    }

    /// Its cycles of each unit, while this many SMs have work.
    fn cycles_with(&self, active_sms: f64) -> Cycles {
        // Idle SMs leave their share of the L2 and DRAM to the others.
        let active_share = active_sms / f64::from(self.gpu.sms);
        let mut cycles = self.cycles;
        cycles[Unit::L2] *= active_share.max(self.gpu.l2_bytes_per_cycle / SM_PORT_BYTES).min(1.0);
        cycles[Unit::Dram] *= active_share;
        for (first, second) in PIPELINES {
            cycles[second] = cycles[second].max(cycles[first]);
            cycles[first] = 0.0;
        }
        cycles
    }

    /// One warp's share of the time for which the units, taken together, are busy.
    fn demand_per_warp(&self, cycles: Cycles) -> f64 {
        smooth_max(Unit::ALL.map(|unit| cycles[unit]), UNITS_OVERLAP) / self.warps
    }
}

/// Solves `function(x) = x` by bisection, for a function that falls but never below `least`.
fn fixed_point(least: f64, function: impl Fn(f64) -> f64) -> f64 {
    let mut low = least;
    let mut high = function(least);
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(low, high);
        if function(middle) > middle {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// The time for `count` like tasks, each of which needs `demand` of a unit that they share and
/// would take `alone`. While one is idle, the others' demand fills in.
fn overlapped(count: f64, demand: f64, alone: f64, exponent: f64) -> f64 {
    let others = (count - 1.0) * demand;
    let idle = (alone - demand).max(0.0);
    demand + smooth_max([others, idle], exponent)
}

/// The `libm` crate gives the same bits on every host.
fn smooth_max<const N: usize>(values: [f64; N], exponent: f64) -> f64 {
    libm::pow(values.iter().map(|&value| libm::pow(value, exponent)).sum(), 1.0 / exponent)
}

fn limiter_of(unit: Unit, total: &LineCost) -> Limiter {
    match unit {
        Unit::Issue if total.is_mostly_constant_reads() => Limiter::ConstantReads,
        Unit::Issue => Limiter::InstructionIssue,
        Unit::Fp32 => Limiter::Fp32,
        Unit::Fp16 => Limiter::Fp16,
        Unit::Fp64 => Limiter::Fp64,
        Unit::Integer => Limiter::Integer,
        Unit::Special => Limiter::SpecialFunctions,
        Unit::Tensor => Limiter::TensorCores,
        Unit::LoadStore | Unit::DataCache
            if total.shared_wavefronts > total.counts.l1_wavefronts =>
        {
            Limiter::SharedMemory
        }
        Unit::LoadStore | Unit::DataCache => Limiter::L1Cache,
        Unit::L2 => Limiter::L2Cache,
        Unit::Dram => Limiter::Dram,
    }
}
