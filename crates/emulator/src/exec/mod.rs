//! Execution: a grid schedules blocks, a block schedules warps, and a warp schedules its lanes.
//!
//! [`grid`] and [`round`] share the blocks out among the host's threads. In a [`block`], the warps
//! take turns. An [`Executor`] runs one warp's [`turn`], and most other modules here add one family
//! of instructions to it. [`compiled`], [`callbacks`] and [`windows`] connect it to machine code.
//! [`races`], [`flags`], [`barriers`], [`proxy`], [`definedness`] and
//! [`report`] connect it to the sanitizer.

mod access;
mod atomic;
mod barriers;
mod block;
mod builtin;
mod bulk;
mod call;
pub mod callbacks;
mod clock;
mod cluster;
mod collective;
mod compiled;
mod copy;
mod deadlock;
mod definedness;
mod descriptor;
mod fixed;
mod flags;
mod grid;
mod inline_cache;
mod lockstep;
mod mbarrier;
mod mma;
mod plan;
mod printf;
mod proxy;
mod races;
mod report;
mod round;
mod speculation;
mod stall;
mod step;
mod texture;
mod tile;
mod transfer;
mod turn;
mod waits;
mod warp;
mod warpgroup;
mod watched;
mod windows;

use std::ops::Range;

use warpcamp_ptx::fuel::Fuel;
use warpcamp_ptx::ir::{Fixed, Special};

pub use self::block::BlockState;
use self::compiled::Workspace;
use self::inline_cache::InlineCaches;
use self::speculation::{MAX_REDUCTIONS, Speculation};
pub use self::warp::Warp;
use crate::code::Code;
use crate::count::{Patterns, Profiler};
use crate::fault::{FaultCause, Thread};
use crate::kernel::Kernel;
use crate::lanes::{Row, WARP};
use crate::launch::{Launch, Options};
use crate::memory::{DevicePtr, Memory, Overlay, UndefinedWords};
use crate::module::Instance;
use crate::sanitize::Sanitizer;
use crate::touch::Tracker;
use crate::watch::Watch;

const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// What stays the same throughout a launch.
struct Plan<'a> {
    kernel: &'a Kernel,
    code: &'a Code,
    instance: &'a Instance,
    launch: &'a Launch,
    options: &'a Options<'a>,
    /// The launch's parameters, padded to whole words.
    params: Vec<u32>,
    /// Its slot, if the kernel makes calls.
    frame_pointer: Option<usize>,
    grid_workspace: DevicePtr,
    /// What earlier launches left in global memory, if this one is sanitized.
    undefined: UndefinedWords,
    /// The buffer that is watched, and what earlier launches did.
    watch: Option<(DevicePtr, Watch)>,
    /// The blocks of a cluster, and what each has of its warps and of its bytes of shared memory.
    ranks: usize,
    warps_per_block: usize,
    shared_stride: usize,
    /// For each thread at its start, if warps trade them.
    registers: Option<u32>,
    /// Whether a thread's exit matters to more than its block's barriers.
    watches_exits: bool,
    /// The cluster whose events are recorded for the time model.
    traced: Option<u64>,
    /// See [`Code::compiles_at`].
    compiles_at: Option<Fuel>,
    /// Whether its warps can run in [`lockstep`].
    may_run_in_step: bool,
    speculation: Option<Speculation>,
}

/// What a thread of the host keeps from one block to the next.
struct HostThread {
    overlay: Overlay,
    patterns: Patterns,
    caches: InlineCaches,
    workspace: Workspace,
    /// What its earlier blocks have taken.
    fuel: Fuel,
    profiler: Option<Profiler>,
    touches: Option<Tracker>,
    sanitizer: Sanitizer,
    watch: Option<Box<Watch>>,
    output: String,
    /// Room for a collective's operands and results.
    operands: Vec<Row>,
    results: Vec<Row>,
}

/// What a block did that others can see. The ranges are in its host thread's lists.
struct Effects {
    stores: Range<usize>,
    reductions: Range<usize>,
    misses: Range<usize>,
    output: String,
    /// Under [`Speculation::NoHazards`], each line that it read, with a bit for each byte.
    reads: Vec<(u64, u128)>,
    /// It makes the plan's speculation fail.
    aborts: bool,
}

/// Runs the instructions of one warp. It borrows all that they can reach.
struct Executor<'a> {
    plan: &'a Plan<'a>,
    memory: &'a Memory,
    host: &'a mut HostThread,
    block: &'a mut BlockState,
    warp: &'a mut Warp,
}

/// The x, y and z of a block in a grid, or of a thread in a block, of this size.
fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(u64::from);
    [(index % width) as u32, (index / width % height) as u32, (index / width / height) as u32]
}

impl Plan<'_> {
    fn is_cancelled(&self) -> bool {
        self.options.cancel.is_some_and(|flag| flag.load(std::sync::atomic::Ordering::Relaxed))
    }

    /// Cooperative groups trap where the grid must synchronise and has no workspace for that.
    #[cold]
    fn cause_of_trap(&self) -> FaultCause {
        let is_workspace =
            |fixed: Fixed| matches!(fixed, Fixed::Special(Special::GridWorkspace { .. }));
        if !self.launch.cooperative && self.code.fixed.iter().any(|&(_, fixed)| is_workspace(fixed))
        {
            FaultCause::NotCooperative
        } else {
            FaultCause::Trap
        }
    }

    /// The numbers, in their cluster, of one block's warps.
    fn warps_of(&self, rank: usize) -> Range<usize> {
        rank * self.warps_per_block..(rank + 1) * self.warps_per_block
    }

    /// The `blockIdx` of a cluster's block.
    fn block(&self, cluster: u64, rank: usize) -> [u32; 3] {
        let shape = &self.launch.shape;
        if self.ranks == 1 {
            return coordinates(cluster, shape.grid);
        }
        let size = shape.cluster_size();
        let corner = coordinates(cluster, shape.cluster_grid());
        let inside = coordinates(rank as u64, size);
        [0, 1, 2].map(|axis| corner[axis] * size[axis] + inside[axis])
    }

    /// `thread` counts through the cluster's warps.
    fn thread(&self, cluster: u64, thread: usize) -> Thread {
        let per_block = self.warps_per_block * WARP;
        Thread {
            block: self.block(cluster, thread / per_block),
            thread: coordinates((thread % per_block) as u64, self.launch.shape.block),
        }
    }
}

impl HostThread {
    fn new(plan: &Plan) -> Self {
        let sites = plan.kernel.sites.len();
        let labels = plan.code.labels.max(plan.kernel.code.labels);
        Self {
            overlay: Overlay::default(),
            patterns: Patterns::new(sites),
            caches: InlineCaches::new(plan.code.transfers),
            workspace: Workspace::new(plan.code, labels),
            fuel: 0,
            profiler: plan.options.counts.then(|| Profiler::new(sites, labels)),
            touches: plan.options.touches.map(|detail| Tracker::new(detail, sites)),
            sanitizer: Sanitizer::new(&plan.undefined),
            watch: plan.watch.as_ref().map(|(_, watch)| Box::new(watch.clone())),
            output: String::new(),
            operands: Vec::new(),
            results: Vec::new(),
        }
    }

    /// Sets aside what the running block has done, until it can be applied in block order.
    fn seal_effects(&mut self, plan: &Plan) -> Effects {
        let is_overfull = self.overlay.reductions.own_operands() >= MAX_REDUCTIONS;
        let [stores, reductions] = self.overlay.seal();
        let mut reads = Vec::new();
        let mut aborts = is_overfull;
        if let Some(speculation @ Speculation::NoHazards { .. }) = &plan.speculation {
            reads = self.sanitizer.take_reads();
            let mut buffers = self
                .overlay
                .sealed(stores.clone())
                .iter()
                .map(|line| Memory::index_of(line.address));
            aborts = !self.sanitizer.has_found_nothing()
                || buffers.any(|it| speculation.is_only_read(it));
        }
        Effects {
            stores,
            reductions,
            reads,
            aborts,
            misses: self.profiler.as_mut().map_or(0..0, |profiler| profiler.misses.seal()),
            output: std::mem::take(&mut self.output),
        }
    }

    /// Makes room, once all the sealed effects have been applied.
    fn clear_effects(&mut self) {
        self.overlay.clear();
        if let Some(profiler) = &mut self.profiler {
            profiler.misses.clear();
        }
    }
}

impl Executor<'_> {
    #[inline(always)]
    fn is_sanitizing(&self) -> bool {
        self.plan.options.sanitize
    }

    #[inline(always)]
    fn finds_races(&self) -> bool {
        self.plan.options.sanitize && self.plan.options.finds_races
    }

    #[inline(always)]
    fn row(&self, slot: impl Into<u32>) -> &Row {
        &self.warp.registers[slot.into() as usize]
    }

    /// One lane's value in consecutive registers, low word first.
    fn value(&self, slots: &[u32], lane: usize) -> u128 {
        slots.iter().rev().fold(0, |value, &slot| value << 32 | u128::from(self.row(slot)[lane]))
    }

    fn set_value(&mut self, slots: &[u32], lane: usize, value: u128) {
        for (index, &slot) in slots.iter().enumerate() {
            self.warp.registers[slot as usize][lane] = (value >> (32 * index)) as u32;
        }
    }
}
