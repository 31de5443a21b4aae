//! What a launch did, as the emulator counts it.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use warpcamp_diagnostics::Location;

use crate::class::Class;
use crate::demand::SECTOR_BYTES;
use crate::trace::Trace;

/// Accesses of one kind to global memory. A request is one warp's; a sector is 32 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Traffic {
    pub requests: f64,
    pub sectors: f64,
    /// What the same bytes would take if they lay side by side.
    pub ideal_sectors: f64,
    /// Those that went on to the L2.
    pub l2_sectors: f64,
}

/// One PTX instruction's counts. They are fractions once a sample has been scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Counts {
    pub shared_requests: f64,
    /// As written, and if the assembler merges it into an access of 8 or of 16 bytes.
    pub shared_wavefronts: [f64; 3],
    pub shared_wavefronts_ideal: [f64; 3],
    /// Passes through the L1 for global and local memory.
    pub l1_wavefronts: f64,
    /// Requests that wait for the L2, and those of them that wait for another warp's miss.
    pub delayed_requests: f64,
    pub following_requests: f64,
    pub loads: Traffic,
    pub stores: Traffic,
    pub atomics: Traffic,
    /// The 128-byte lines that its stores touch, counted for each request.
    pub stored_lines: f64,
    /// By warps.
    pub executions: f64,
    pub active_lanes: f64,
    pub divergent_branches: f64,
    pub local_requests: f64,
    pub local_sectors: f64,
    /// The cycles that it adds to blocks, by sleeping or by waiting for the clock.
    pub paused_cycles: f64,
    /// Extra passes for lanes that read different constants, or update the same address.
    pub constant_replays: f64,
    pub atomic_replays: f64,
    /// The turns in the launch's longest queue of global atomics, if it was the last to join that.
    pub atomic_queue: f64,
    /// The sectors of other blocks' shared memory that it uses, counted for each request.
    pub remote_sectors: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub ptx_line: u32,
    pub class: Class,
    /// The label of its basic block.
    pub block: usize,
    /// How many of its function's loops are around it.
    pub loop_depth: u32,
    pub location: Option<Location>,
    pub counts: Counts,
    /// Its costliest access, if it accesses global or shared memory.
    pub example: Option<Example>,
}

/// One warp's access.
#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub is_shared: bool,
    /// For each lane.
    pub bytes: u32,
    /// Of the active lanes, moved alike to lie near zero.
    pub addresses: Vec<i64>,
    /// In wavefronts of shared memory, or in sectors.
    pub cost: u32,
    /// What it would cost at best.
    pub ideal: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    pub instructions: Vec<Instruction>,
    pub blocks: f64,
    /// The work of the busiest block, as a multiple of the mean.
    pub longest_block: f64,
    /// The most cycles for which one block sleeps, or waits for the clock.
    pub longest_pause: f64,
    /// What all its warps together use of local memory.
    pub local_bytes: f64,
    /// The share of the sectors read from the L2 that it had to fetch.
    pub l2_miss_ratio: f64,
    pub dram_write_bytes: f64,
    /// Of its first cluster, if the kernel has bulk copies or warpgroup products.
    pub trace: Option<Arc<Trace>>,
}

impl Counts {
    /// What passes between the SMs and the L2.
    pub fn l2_bytes(&self) -> f64 {
        SECTOR_BYTES * (self.loads.l2_sectors + self.stores.l2_sectors + self.atomics.l2_sectors)
    }

    pub fn add(&mut self, other: &Self, times: f64) {
        let own: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(self));
        let other: &[f64] = bytemuck::cast_slice(std::slice::from_ref(other));
        own.iter_mut().zip(other).for_each(|(own, other)| *own += other * times);
    }
}

impl Instruction {
    /// The lanes that it uses on average, of 32.
    pub(crate) fn lanes(&self) -> f64 {
        let Counts { executions, active_lanes, .. } = self.counts;
        if executions > 0.0 { active_lanes / executions } else { 32.0 }
    }
}

impl Activity {
    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.instructions.iter().for_each(|instruction| total.add(&instruction.counts, 1.0));
        total
    }

    pub fn dram_read_bytes(&self) -> f64 {
        let Counts { loads, atomics, .. } = self.total();
        SECTOR_BYTES * self.l2_miss_ratio * (loads.l2_sectors + atomics.l2_sectors)
    }

    /// Whether some warp ran an instruction whose class is `wanted`.
    pub fn executes(&self, wanted: impl Fn(Class) -> bool) -> bool {
        self.instructions.iter().any(|one| wanted(one.class) && one.counts.executions > 0.0)
    }

    /// Adds `times` the work of `other`, a run of the same kernel.
    pub fn add(&mut self, other: &Self, times: f64) {
        for (own, other) in self.instructions.iter_mut().zip(&other.instructions) {
            own.counts.add(&other.counts, times);
        }
        self.blocks += other.blocks * times;
        self.longest_pause = self.longest_pause.max(other.longest_pause);
        self.local_bytes += other.local_bytes * times;
        self.dram_write_bytes += other.dram_write_bytes * times;
    }

    pub fn scaled(&self, times: f64) -> Self {
        let mut scaled = self.clone();
        scaled.add(self, times - 1.0);
        scaled
    }
}
