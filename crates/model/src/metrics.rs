//! The counters under their plain names, and under Nsight Compute's.

use serde::{Deserialize, Serialize};

use crate::activity::Counts;
use crate::demand::{LineCost, SECTOR_BYTES, Unit};
use crate::gpu::Gpu;
use crate::predict::Prediction;
use crate::stalls::Stall;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// `None` where Nsight Compute has no one metric for it.
    pub nsight: Option<String>,
    pub value: f64,
}

impl LineCost {
    /// The lanes that an instruction uses on average, of 32.
    pub fn lanes(&self) -> f64 {
        if self.counts.executions > 0.0 {
            self.counts.active_lanes / self.counts.executions
        } else {
            32.0
        }
    }

    /// Whether repeated reads of constant memory take more issue slots than the instructions do.
    pub(crate) fn is_mostly_constant_reads(&self) -> bool {
        self.counts.constant_replays > self.instructions
    }

    /// Those that are not zero. Hit rates count reads only.
    pub fn metrics(&self, gpu: &Gpu) -> Vec<Metric> {
        let counts = &self.counts;
        let Counts { loads, stores, .. } = counts;
        let executed_by = |unit, lanes: u32| self.cycles[unit] * f64::from(lanes) / 32.0;
        let hit_rate =
            |missed: f64, all: f64| if all > 0.0 { 100.0 * (1.0 - missed / all) } else { 0.0 };
        // The plain name, Nsight Compute's if it has one, and the value.
        let table = [
            ("instructions", "smsp__inst_executed.sum", self.instructions),
            (
                "active lanes an instruction",
                "smsp__thread_inst_executed_per_inst_executed.ratio",
                self.lanes(),
            ),
            (
                "divergent branches",
                "smsp__branch_targets_threads_divergent",
                counts.divergent_branches,
            ),
            (
                "FP32 pipe instructions",
                "sm__inst_executed_pipe_fma.sum",
                executed_by(Unit::Fp32, gpu.fp32_lanes),
            ),
            (
                "FP16 pipe instructions",
                "sm__inst_executed_pipe_fp16.sum",
                executed_by(Unit::Fp16, gpu.fp16_lanes),
            ),
            (
                "FP64 pipe instructions",
                "sm__inst_executed_pipe_fp64.sum",
                executed_by(Unit::Fp64, gpu.fp64_lanes),
            ),
            (
                "integer pipe instructions",
                "sm__inst_executed_pipe_alu.sum",
                executed_by(Unit::Integer, gpu.integer_lanes),
            ),
            (
                "special-function instructions",
                "sm__inst_executed_pipe_xu.sum",
                executed_by(Unit::Special, gpu.special_lanes),
            ),
            (
                "tensor pipe instructions",
                "sm__inst_executed_pipe_tensor.sum",
                self.tensor_instructions,
            ),
            (
                "load and store instructions",
                "sm__inst_executed_pipe_lsu.sum",
                executed_by(Unit::LoadStore, gpu.load_store_lanes),
            ),
            (
                "global load requests",
                "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
                loads.requests,
            ),
            (
                "global load sectors",
                "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
                loads.sectors,
            ),
            (
                "global store requests",
                "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
                stores.requests,
            ),
            (
                "global store sectors",
                "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
                stores.sectors,
            ),
            ("shared wavefronts", "memory_l1_wavefronts_shared", self.shared_wavefronts),
            (
                "ideal shared wavefronts",
                "memory_l1_wavefronts_shared_ideal",
                self.shared_wavefronts_ideal,
            ),
            ("L1 wavefronts for global and local memory", "", counts.l1_wavefronts),
            ("repeats of constant reads whose lanes differ", "", counts.constant_replays),
            ("local accesses and spills", "", self.local_accesses),
            ("atomics that queue behind another lane's", "", counts.atomic_replays),
            (
                "L1 read hit rate, %",
                "l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct",
                hit_rate(loads.l2_sectors, loads.sectors),
            ),
            (
                "L2 read hit rate, %",
                "lts__t_sector_op_read_hit_rate.pct",
                hit_rate(
                    self.dram_read_bytes / SECTOR_BYTES,
                    loads.l2_sectors + counts.atomics.l2_sectors,
                ),
            ),
            ("DRAM bytes read", "dram__bytes_read.sum", self.dram_read_bytes),
            ("DRAM bytes written", "dram__bytes_write.sum", self.dram_write_bytes),
        ];
        let counters =
            table.into_iter().map(|(name, nsight, value)| Metric::new(name, nsight, value));
        let stalls =
            Stall::ALL.into_iter().filter(|&stall| stall != Stall::Selected).map(|stall| {
                let name = format!("predicted stall: {}, cycles an instruction", stall.name());
                Metric::new(&name, &stall.metric(), self.stalls[stall] / self.instructions.max(1.0))
            });
        counters.chain(stalls).filter(|metric| metric.value != 0.0).collect()
    }
}

impl Prediction {
    /// The share of the time for which a unit works.
    pub fn busy(&self, unit: Unit) -> f64 {
        self.total.cycles[unit] / self.sm_cycles
    }

    /// The counters of all the lines together, and how busy each unit is.
    pub fn metrics(&self, gpu: &Gpu) -> Vec<Metric> {
        let busy = Unit::ALL.into_iter().map(|unit| {
            let name = format!("predicted use of {}, %", unit.name());
            let nsight = unit.counter().map(|it| format!("{it}.avg.pct_of_peak_sustained_elapsed"));
            Metric::new(&name, &nsight.unwrap_or_default(), 100.0 * self.busy(unit))
        });
        let mut metrics = self.total.metrics(gpu);
        metrics.extend(busy.filter(|metric| metric.value != 0.0));
        metrics
    }
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Issue => "issue slots",
            Self::Fp32 => "FP32 pipe",
            Self::Fp16 => "FP16 pipe",
            Self::Fp64 => "FP64 pipe",
            Self::Integer => "integer pipe",
            Self::Special => "special-function pipe",
            Self::Tensor => "tensor pipe",
            Self::LoadStore => "load/store pipe",
            Self::DataCache => "shared memory and L1",
            Self::L2 => "L2",
            Self::Dram => "DRAM",
        }
    }

    /// Nsight Compute's. It has none for the share of the rates that the L2 and DRAM reach in
    /// practice, which is what the model gives.
    fn counter(self) -> Option<&'static str> {
        match self {
            Self::Issue => Some("sm__issue_active"),
            Self::Fp32 => Some("sm__pipe_fma_cycles_active"),
            Self::Fp16 => Some("sm__inst_executed_pipe_fp16"),
            Self::Fp64 => Some("sm__pipe_fp64_cycles_active"),
            Self::Integer => Some("sm__pipe_alu_cycles_active"),
            Self::Special => Some("sm__inst_executed_pipe_xu"),
            Self::Tensor => Some("sm__pipe_tensor_cycles_active"),
            Self::LoadStore => Some("sm__inst_executed_pipe_lsu"),
            Self::DataCache => Some("l1tex__data_pipe_lsu_wavefronts"),
            Self::L2 | Self::Dram => None,
        }
    }
}

impl Metric {
    /// `nsight` is empty where there is no such metric.
    fn new(name: &str, nsight: &str, value: f64) -> Self {
        Self {
            name: name.into(),
            nsight: (!nsight.is_empty()).then(|| nsight.into()),
            value: (100.0 * value).round() / 100.0,
        }
    }
}
