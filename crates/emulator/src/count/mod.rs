//! The counters: what each instruction did, and what reached each level of the memory system.

mod cost;
mod l1;
mod l2;
mod pattern;
mod queue;
mod replacement;
mod tally;

pub use cost::has_bank_conflict;
pub use l1::L1;
pub use l2::{L2, Misses};
pub use pattern::{LineUse, Pattern, Patterns, Spread};
pub use replacement::Replacement;
pub use tally::Tally;

use std::ops::Range;
use std::sync::Arc;

use warpcamp_model::trace::Trace;
use warpcamp_model::{Activity, Counts, Instruction};
use warpcamp_ptx::Space;
use warpcamp_ptx::ir::{Access, SiteId};

use self::cost::{Costs, WorstAccess};
use self::l1::Fetches;
use self::queue::Queues;
use crate::kernel::Kernel;
use crate::lanes::LaneMask;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Load,
    Store,
    Atomic,
}

/// How often a basic block ran.
#[derive(Clone, Copy, Default)]
pub struct Visits {
    pub warps: u64,
    pub lanes: u64,
    /// How often it ended an iteration of a loop that had only waited.
    pub idle_iterations: u64,
}

/// One host thread's counts. They are whole numbers, so the order of adding them does not matter.
pub struct Profiler {
    pub sites: Vec<Counts>,
    /// By label.
    pub visits: Vec<Visits>,
    pub misses: Misses,
    /// What the warps that have ended used.
    pub local_bytes: u64,
    /// One host thread has it, if the launch is traced.
    pub trace: Option<Arc<Trace>>,
    /// Of one block, in cycles.
    longest_pause: u64,
    /// For each site.
    worst: Vec<WorstAccess>,
    costs: Costs,
    queues: Queues,
}

impl Profiler {
    pub fn new(sites: usize, labels: usize) -> Self {
        Self {
            sites: vec![Counts::default(); sites],
            visits: vec![Visits::default(); labels],
            worst: vec![WorstAccess::default(); sites],
            misses: Misses::default(),
            local_bytes: 0,
            trace: None,
            longest_pause: 0,
            costs: Costs::new(),
            queues: Queues::default(),
        }
    }

    #[inline(always)]
    pub fn visit(&mut self, label: usize, lanes: LaneMask) {
        let visits = &mut self.visits[label];
        visits.warps += 1;
        visits.lanes += u64::from(lanes.count());
    }

    /// This many `times` the same access to shared memory.
    #[inline(always)]
    pub fn shared(
        &mut self,
        site: SiteId,
        direction: Direction,
        address: u64,
        pattern: &Pattern,
        times: u64,
    ) {
        let times = times as f64;
        let cost = self.costs.of(pattern, address, Space::Shared, direction);
        let counts = &mut self.sites[site];
        cost.offer(pattern, &mut self.worst[site]);
        counts.shared_requests += times;
        for width in 0..3 {
            counts.shared_wavefronts[width] += times * f64::from(cost.wavefronts[width]);
            counts.shared_wavefronts_ideal[width] += times * f64::from(cost.ideal[width]);
        }
        if direction == Direction::Atomic {
            counts.atomic_replays += times * f64::from(cost.most_on_one_address - 1);
        }
    }

    #[inline(always)]
    pub fn global(
        &mut self,
        site: SiteId,
        direction: Direction,
        access: &Access,
        address: u64,
        pattern: &Pattern,
        l1: &mut L1,
    ) {
        self.requests(site, direction, access, address, pattern, 1);
        if direction == Direction::Atomic {
            self.queues.join(site, address, pattern);
        }
        if direction != Direction::Store && access.space != Space::Const {
            let lines = self.costs.of(pattern, address, Space::Global, direction).lines();
            let lines = lines.iter().map(|&(offset, sectors)| (offset, sectors, 0));
            let mut fetches = Fetches::default();
            fetches.add(l1.fetch(address, lines, access.skips_l1, &mut self.misses));
            fetches.count(direction, &mut self.sites[site]);
        }
    }

    /// This many `times` the same access to global memory, but for what depends on the L1.
    #[inline(always)]
    pub fn requests(
        &mut self,
        site: SiteId,
        direction: Direction,
        access: &Access,
        address: u64,
        pattern: &Pattern,
        times: u64,
    ) {
        let times = times as f64;
        let cost = self.costs.of(pattern, address, Space::Global, direction);
        let counts = &mut self.sites[site];
        if access.space == Space::Const {
            counts.constant_replays += times * f64::from(cost.addresses - 1);
            return;
        }
        cost.offer(pattern, &mut self.worst[site]);
        let traffic = match direction {
            Direction::Load => &mut counts.loads,
            Direction::Store => {
                counts.stores.l2_sectors += times * f64::from(cost.sectors);
                counts.stored_lines += times * cost.lines().len() as f64;
                &mut counts.stores
            }
            Direction::Atomic => {
                counts.atomic_replays += times * f64::from(cost.most_on_one_address - 1);
                &mut counts.atomics
            }
        };
        traffic.requests += times;
        traffic.sectors += times * f64::from(cost.sectors);
        traffic.ideal_sectors += times * f64::from(cost.ideal[0]);
        counts.l1_wavefronts += times * f64::from(cost.wavefronts[0]);
    }

    /// One run of a bulk copy, which goes between the L2 and shared memory and past the L1.
    pub fn bulk_copy(&mut self, site: SiteId, direction: Direction, addresses: Range<u64>) {
        let sectors = addresses.start / 32..addresses.end.div_ceil(32);
        let lines = sectors.start / 4..sectors.end.div_ceil(4);
        let counts = &mut self.sites[site];
        let traffic = match direction {
            Direction::Load => &mut counts.loads,
            Direction::Store => &mut counts.stores,
            Direction::Atomic => &mut counts.atomics,
        };
        let count = (sectors.end - sectors.start) as f64;
        traffic.sectors += count;
        traffic.ideal_sectors += count;
        traffic.l2_sectors += count;
        if direction == Direction::Store {
            counts.stored_lines += (lines.end - lines.start) as f64;
            return;
        }
        for line in lines {
            let is_read = |sector: u64| u8::from(sectors.contains(&(4 * line + sector))) << sector;
            self.misses.push(line, (0..4).map(is_read).sum());
        }
    }

    /// An access to another block's shared memory, which crosses the network between SMs in sectors.
    pub fn remote(&mut self, site: SiteId, address: u64, pattern: &Pattern) {
        let cost = self.costs.of(pattern, address, Space::Global, Direction::Load);
        self.sites[site].remote_sectors += f64::from(cost.sectors);
    }

    /// A GPU interleaves its threads' local memory, so lanes at the same offset share a line.
    pub fn local(&mut self, site: SiteId, pattern: &Pattern) {
        let cost = self.costs.of(pattern, 0, Space::Global, Direction::Load);
        let words = pattern.bytes.div_ceil(4);
        let counts = &mut self.sites[site];
        counts.local_requests += 1.0;
        counts.l1_wavefronts += f64::from(words * u32::from(cost.addresses.div_ceil(4)));
        let sectors = pattern.lanes.count().div_ceil(8).max(cost.addresses.into());
        counts.local_sectors += f64::from(words * sectors);
    }

    /// The cycles for which a block has paused grow from the start of this range to its end.
    pub fn pause(&mut self, site: SiteId, cycles: Range<u64>) {
        self.sites[site].paused_cycles += (cycles.end - cycles.start) as f64;
        self.longest_pause = self.longest_pause.max(cycles.end);
    }

    /// Adds another host thread's counts.
    pub fn merge(&mut self, other: &Self) {
        self.local_bytes += other.local_bytes;
        self.queues.merge(&other.queues);
        self.trace = self.trace.take().or_else(|| other.trace.clone());
        self.longest_pause = self.longest_pause.max(other.longest_pause);
        for (own, other) in self.sites.iter_mut().zip(&other.sites) {
            own.add(other, 1.0);
        }
        for (own, other) in self.worst.iter_mut().zip(&other.worst) {
            if other.rank > own.rank {
                own.clone_from(other);
            }
        }
        for (own, other) in self.visits.iter_mut().zip(&other.visits) {
            own.warps += other.warps;
            own.lanes += other.lanes;
            own.idle_iterations += other.idle_iterations;
        }
    }

    pub fn into_activity(
        mut self,
        kernel: &Kernel,
        blocks: u64,
        longest_block: f64,
        l2: &L2,
    ) -> Activity {
        if let Some(queue) = self.queues.longest() {
            self.sites[queue.site].atomic_queue = queue.turns as f64;
        }
        let charged = self.charged_shares(kernel);
        let mut instructions = Vec::new();
        for (id, site) in kernel.sites.iter().enumerate().filter(|(_, site)| site.ptx_line > 0) {
            let Visits { warps, lanes, .. } = self.visits[site.block];
            let all =
                Counts { executions: warps as f64, active_lanes: lanes as f64, ..self.sites[id] };
            let mut counts = Counts::default();
            counts.add(&all, charged[site.block]);
            counts.paused_cycles = all.paused_cycles;
            instructions.push(Instruction {
                ptx_line: site.ptx_line,
                class: site.class,
                block: site.block,
                loop_depth: kernel.loop_depths[site.block],
                location: kernel.location(id),
                counts,
                example: self.worst[id].example.take(),
            });
        }
        Activity {
            instructions,
            blocks: blocks as f64,
            longest_block,
            longest_pause: self.longest_pause as f64,
            local_bytes: self.local_bytes as f64,
            l2_miss_ratio: l2.miss_ratio(),
            dram_write_bytes: l2.written_bytes(),
            trace: self.trace,
        }
    }

    /// For each basic block, the share of its visits that counts. How long a thread spins depends
    /// on our schedule, so only its last try is charged.
    fn charged_shares(&self, kernel: &Kernel) -> Vec<f64> {
        let mut shares = vec![1.0; self.visits.len()];
        for range in &kernel.code.spin_loops {
            let blocks = &kernel.code.blocks[range.clone()];
            let iterations = self.visits[blocks[0].label].warps.max(1);
            let idle = self.visits[blocks[blocks.len() - 1].label].idle_iterations;
            for block in blocks {
                shares[block.label] *= 1.0 - idle as f64 / iterations as f64;
            }
        }
        shares
    }
}
