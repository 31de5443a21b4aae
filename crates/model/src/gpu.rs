//! An emulated GPU's figures. Its file in `gpus/` gives the value and the source of each.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub title: String,
    /// The compute capability: 80 for 8.0.
    pub sm: u32,
    pub sms: u32,
    pub clock_mhz: f64,
    pub memory_gib: f64,
    pub l2_mib: f64,
    /// What a device-to-device copy reaches, counting both its reads and its writes.
    pub copy_gbs: f64,
    /// What cuBLAS reaches on a large FP32 matmul.
    pub cublas_fp32_tflops: f64,
    /// What it reaches in BF16 with FP32 sums, as a share of the tensor cores' peak for those.
    pub cublas_bf16_share: f64,

    pub max_warps_per_sm: u32,
    pub max_blocks_per_sm: u32,
    pub registers_per_sm: u32,
    pub register_allocation_unit: u32,
    pub shared_bytes_per_sm: u32,
    pub shared_allocation_unit: u32,
    /// What the driver adds to each block's shared memory.
    pub shared_reserved_bytes: u32,
    /// The L1 and shared memory together.
    pub data_cache_bytes: u32,

    /// Each of these is for one SM in one cycle.
    pub schedulers: u32,
    pub fp32_lanes: u32,
    pub fp16_lanes: u32,
    pub fp64_lanes: u32,
    pub integer_lanes: u32,
    pub special_lanes: u32,
    pub load_store_lanes: u32,
    pub tensor_fp16_macs: u32,
    pub l1_bytes_per_cycle: f64,
    pub l2_bytes_per_cycle: f64,
    /// How many times longer the tensor cores take when their sums are in FP32.
    pub tensor_fp32_sum_slowdown: f64,
    /// The same for one warp's `mma.sync` or WMMA, where only a warpgroup reaches their peak.
    pub tensor_warp_slowdown: f64,
    /// The same for `wgmma`, which draws so much power that the clock falls.
    pub tensor_power_slowdown: f64,

    /// In cycles.
    pub l1_latency: f64,
    pub l2_latency: f64,
    pub dram_latency: f64,
    /// From one block's end to the first instruction of the next in its place.
    pub block_start_latency: f64,
    /// Between two blocks' starts, anywhere on the GPU.
    pub block_dispatch_cycles: f64,
    pub launch_us: f64,

    pub links: Links,
}

/// What joins a GPU to the host, to other GPUs and to its memory. Only whole programs use these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Links {
    /// To or from host memory that is pinned, and that is not.
    pub pinned_gbs: f64,
    pub pageable_gbs: f64,
    /// One way, between two GPUs with peer access.
    pub peer_gbs: f64,
    /// NCCL's bus bandwidth.
    pub collective_gbs: f64,
    /// Only device queries use it, with the memory clock that gives [`Gpu::copy_gbs`] on it.
    pub memory_bus_bits: u32,
}

impl Gpu {
    pub fn l2_bytes(&self) -> u64 {
        (self.l2_mib * f64::from(1 << 20)) as u64
    }

    pub fn memory_bytes(&self) -> u64 {
        (self.memory_gib * f64::from(1 << 30)) as u64
    }

    /// For one thread. The driver sets that much aside for every thread that the GPU can hold,
    /// however few a launch has.
    pub fn max_local_bytes(&self) -> u32 {
        const ADDRESSABLE: u64 = 512 << 10;
        let threads = u64::from(self.sms * self.max_warps_per_sm * 32);
        (self.memory_bytes() / threads).min(ADDRESSABLE) as u32
    }

    pub fn cycles_per_second(&self) -> f64 {
        self.clock_mhz * 1e6
    }
}
