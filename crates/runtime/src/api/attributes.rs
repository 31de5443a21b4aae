//! What an emulated device says that it is like.

use crate::session::Setup;
use crate::state::modules::DEFAULT_SHARED_BYTES;

/// All of `cudaDeviceAttr` are below this.
pub const DEVICE_ATTRIBUTES: usize = 160;
pub const PCI_BUS_ID: u32 = 33;
/// The share of its pins' rate that a copy reaches on the cards in the catalogue.
const COPY_EFFICIENCY: f64 = 0.89;

/// By the numbers of `cudaDeviceAttr`, which are also the driver's. A feature that we lack is 0.
pub fn device_attribute(setup: &Setup, number: u32, device: usize) -> i32 {
    let gpu = &setup.gpu;
    let bus_bits = setup.figures.memory_bus_bits;
    let value = match number {
        // Threads in a block, and the sizes of a block and a grid.
        1..=3 => 1024,
        4 => 64,
        5 | 11 => i32::MAX as u32,
        6 | 7 => 65_535,
        8 => DEFAULT_SHARED_BYTES,
        9 => 64 << 10,
        10 => 32,
        12 | 82 => gpu.registers_per_sm,
        13 => (1e3 * gpu.clock_mhz) as u32,
        16 => gpu.sms,
        PCI_BUS_ID => device as u32 + 1,
        36 => (1e6 * gpu.copy_gbs / COPY_EFFICIENCY / f64::from(bus_bits / 4)) as u32,
        37 => bus_bits,
        38 => gpu.l2_bytes() as u32,
        39 => 32 * gpu.max_warps_per_sm,
        // Copy engines: to the GPU, from it, and to its peers.
        40 => 3,
        75 => gpu.sm / 10,
        76 => gpu.sm % 10,
        81 => gpu.shared_bytes_per_sm,
        87 => gpu.fp32_lanes / gpu.fp64_lanes,
        97 => gpu.shared_bytes_per_sm.saturating_sub(gpu.shared_reserved_bytes),
        106 => gpu.max_blocks_per_sm,
        // The L2's persisting part and its window, as on an A100.
        108 if gpu.sm >= 80 => (gpu.l2_bytes() * 3 / 4) as u32,
        109 if gpu.sm >= 80 => (128 << 20) - 4096,
        111 => gpu.shared_reserved_bytes,
        // Clusters and tensor maps.
        120 | 127 if gpu.sm >= 90 => 1,
        // The alignments and sizes of textures and surfaces.
        14 | 30 => 512,
        51 => 32,
        21 | 22 | 56 | 70 => 131_072,
        23 | 57 | 71 => 65_536,
        24..=26 | 58..=60 => 16_384,
        27 | 28 | 42 | 52 | 53 | 55 => 32_768,
        29 | 43 => 2048,
        54 => 2046,
        69 => 1 << 28,
        72 => 2_097_120,
        // Overlap, mapped, managed and registered memory, priorities, caches, cooperative
        // launches, virtual memory and stream-ordered allocation.
        15 | 19 | 31 | 41 | 78..=80 | 83 | 89 | 90 | 95 | 99 | 102 | 115 => 1,
        _ => 0,
    };
    value as i32
}
