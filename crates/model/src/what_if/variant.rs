//! The model's inputs, as a what-if changes them.

use std::collections::HashSet;

use super::{Baseline, Executed, Subject};
use crate::activity::{Activity, Counts, Instruction, Traffic};
use crate::demand::Unit;
use crate::occupancy::Occupancy;
use crate::predict::{Cost, Grid, Timing};
use crate::units::Seconds;
use crate::weights::Weights;

pub(super) struct Variant {
    /// Its executions stay as they are, since the machine code's weights rest on them.
    pub activity: Activity,
    /// For each machine instruction, the share of its executions that remains.
    kept: Vec<f64>,
    /// The same work is cut up in this way.
    pub grid: Grid,
    occupancy: Occupancy,
    /// The share of the waits for global memory that remains.
    pub waiting: f64,
    /// The share of DRAM's traffic that remains.
    pub dram_traffic: f64,
    /// No warp waits for a bulk copy.
    pub has_stages_enough: bool,
    /// The FP32 pipe does the work of the FP64 pipe.
    pub is_single_precision: bool,
    /// Multiply-adds that the tensor cores take over, in FP16.
    pub tensor_multiply_adds: f64,
}

impl Variant {
    pub fn new(baseline: &Baseline) -> Self {
        Self {
            activity: baseline.subject.activity.clone(),
            kept: vec![1.0; baseline.subject.listing.code.len()],
            grid: baseline.grid,
            occupancy: baseline.subject.occupancy,
            waiting: 1.0,
            dram_traffic: 1.0,
            has_stages_enough: false,
            is_single_precision: false,
            tensor_multiply_adds: 0.0,
        }
    }

    /// Issues only a share of an instruction. What it accesses stays the same.
    pub fn keep(&mut self, executed: &Executed, share: f64) {
        self.kept[executed.pc] *= share;
    }

    /// Keeps a share of the `chosen` instructions, and of their accesses.
    pub fn thin_out(
        &mut self,
        baseline: &Baseline,
        share: f64,
        chosen: impl Fn(&Executed) -> bool,
    ) {
        let mut accessing = HashSet::new();
        for executed in baseline.executed.iter().filter(|executed| chosen(executed)) {
            self.keep(executed, share);
            if executed.sass.pipe().is_memory() {
                accessing.extend(executed.sass.ptx_line);
            }
        }
        for instruction in &mut self.activity.instructions {
            if accessing.contains(&instruction.ptx_line) {
                instruction.counts.scale_requests(share);
                instruction.counts.scale_sectors(share);
            }
        }
    }

    pub fn instructions(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.activity.instructions.iter_mut()
    }

    /// Puts the threads in blocks of this size. `remaining` is the share of them that is left.
    pub fn regroup(
        &mut self,
        baseline: &Baseline,
        threads: u32,
        remaining: f64,
        occupancy: Occupancy,
    ) {
        let all_threads = baseline.grid.blocks * f64::from(baseline.threads_per_block());
        self.grid.blocks = (remaining * all_threads / f64::from(threads)).ceil();
        self.grid.warps = threads.div_ceil(32).into();
        self.set_occupancy(occupancy);
    }

    pub fn set_occupancy(&mut self, occupancy: Occupancy) {
        self.occupancy = occupancy;
        self.grid.resident = occupancy.blocks_per_sm.into();
    }

    pub fn predict(mut self, baseline: &Baseline) -> Seconds {
        let Subject { gpu, listing, .. } = baseline.subject;
        self.settle_dram_traffic(baseline);
        let mut weights = Weights::new(listing, &self.activity, baseline.warps());
        weights.kept = self.kept;
        let mut cost = Cost::new(gpu, &self.occupancy, listing, &self.activity, &weights);
        if let Some(pipeline) = &mut cost.pipeline {
            pipeline.hides_latency = self.has_stages_enough;
            pipeline.scale_copies(baseline.counts, self.activity.total());
        }
        let total = &mut cost.demand.total;
        total.waiting *= self.waiting;
        total.cycles[Unit::Tensor] += self.tensor_multiply_adds / f64::from(gpu.tensor_fp16_macs);
        if self.is_single_precision {
            let lanes = std::mem::take(&mut total.cycles[Unit::Fp64]) * f64::from(gpu.fp64_lanes);
            total.cycles[Unit::Fp32] += lanes / f64::from(gpu.fp32_lanes);
        }
        Seconds(Timing::new(gpu, self.grid, &cost, &self.activity).total / gpu.cycles_per_second())
    }

    /// Fewer requests to the L2 still need the same data, so a larger share of them misses.
    fn settle_dram_traffic(&mut self, baseline: &Baseline) {
        let read = |counts: &Counts| counts.loads.l2_sectors + counts.atomics.l2_sectors;
        let activity = &mut self.activity;
        let missed = self.dram_traffic * activity.l2_miss_ratio * read(&baseline.counts);
        let asked_for = read(&activity.total());
        if asked_for > 0.0 {
            activity.l2_miss_ratio = (missed / asked_for).min(1.0);
            // What DRAM supplies passes through the L2, however few loads are left.
            for instruction in &mut activity.instructions {
                instruction.counts.loads.l2_sectors *= (missed / asked_for).max(1.0);
            }
        }
        activity.dram_write_bytes *= self.dram_traffic;
    }
}

impl Counts {
    /// All that a request costs within the SM, and its turns at the L2.
    pub(super) fn scale_requests(&mut self, share: f64) {
        let wavefronts = self.shared_wavefronts.iter_mut().chain(&mut self.shared_wavefronts_ideal);
        let others = [
            &mut self.shared_requests,
            &mut self.l1_wavefronts,
            &mut self.stored_lines,
            &mut self.local_requests,
            &mut self.local_sectors,
            &mut self.atomic_replays,
            &mut self.atomic_queue,
        ];
        wavefronts.chain(others).for_each(|count| *count *= share);
    }

    pub(super) fn scale_sectors(&mut self, share: f64) {
        for Traffic { sectors, ideal_sectors, l2_sectors, .. } in
            [&mut self.loads, &mut self.stores, &mut self.atomics]
        {
            *sectors *= share;
            *ideal_sectors *= share;
            *l2_sectors *= share;
        }
    }
}
