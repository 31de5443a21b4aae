//! Whether a launch is possible, and how many of its blocks an SM holds at once.
//!
//! An SM's warps, blocks, registers and shared memory each allow some number of blocks, and the
//! least of those decides. Registers and shared memory are allocated in units, so a block's needs
//! are rounded up first. All the shared memory that an SM can have is taken to be on offer.

use serde::{Deserialize, Serialize};

use crate::gpu::Gpu;
use crate::shape::Shape;

/// The limits that every compute capability from 3.0 on shares.
const MAX_THREADS: u64 = 1024;
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// Clusters begin with this compute capability. Only 8 blocks are promised on every GPU that has them.
const FIRST_WITH_CLUSTERS: u32 = 90;
pub const PORTABLE_CLUSTER: u64 = 8;
pub const MAX_CLUSTER: u64 = 16;

/// What a kernel needs, whatever its launch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub registers: u32,
    pub static_shared_bytes: u32,
    /// From `__launch_bounds__`.
    pub max_threads: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    #[error("{part}.{axis} is {size}, and must be from 1 to {limit}")]
    Dimension { part: &'static str, axis: char, size: u32, limit: u32 },
    #[error("a block has {0} threads, and the limit is {MAX_THREADS}")]
    Threads(u64),
    #[error("a block has {threads} threads, but the kernel's __launch_bounds__ allows {limit}")]
    Bounds { threads: u64, limit: u32 },
    #[error("a block needs {bytes} bytes of shared memory, and this GPU allows {limit}")]
    Shared { bytes: u64, limit: u32 },
    #[error(
        "{threads} threads with {registers} registers each need more than an SM's {limit} registers"
    )]
    Registers { threads: u64, registers: u32, limit: u32 },
    #[error("a block has {warps} warps, and an SM of this GPU holds {limit}")]
    Warps { warps: u32, limit: u32 },
    #[error("each thread needs {bytes} bytes of local memory, and this GPU has room for {limit}")]
    Local { bytes: u32, limit: u32 },
    #[error("this GPU has no thread block clusters, which begin with the H100")]
    NoClusters,
    #[error("a cluster has {blocks} blocks, and may have from 1 to {limit}")]
    ClusterSize { blocks: u64, limit: u64 },
    #[error("grid.{axis} is {size}, which is not a multiple of the cluster's {cluster}")]
    PartialCluster { axis: char, size: u32, cluster: u32 },
    #[error("its clusters are {given:?}, but the kernel's __cluster_dims__ are {required:?}")]
    OtherCluster { given: [u32; 3], required: [u32; 3] },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Resource {
    Warps,
    Blocks,
    Registers,
    SharedMemory,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    pub blocks_per_sm: u32,
    /// Of the warps that an SM can hold.
    pub fraction: f64,
    pub limited_by: Resource,
    /// What these blocks' shared memory leaves of the data cache.
    pub l1_bytes: u32,
}

impl Occupancy {
    pub fn of(gpu: &Gpu, kernel: Footprint, shape: &Shape) -> Result<Self, LaunchError> {
        check_dimensions(shape)?;
        check_clusters(gpu, shape)?;
        let threads = shape.threads_per_block();
        let warps = shape.warps_per_block() as u32;
        if let Some(limit) = kernel.max_threads.filter(|&limit| threads > limit.into()) {
            return Err(LaunchError::Bounds { threads, limit });
        }
        let bytes = u64::from(kernel.static_shared_bytes) + u64::from(shape.shared_bytes);
        let allocated_bytes = (bytes + u64::from(gpu.shared_reserved_bytes))
            .next_multiple_of(gpu.shared_allocation_unit.into());
        let blocks_by_shared = u64::from(gpu.shared_bytes_per_sm) / allocated_bytes.max(1);
        // Each scheduler has a share of the registers, and a warp's must fit within one share.
        let registers_per_warp =
            (32 * kernel.registers.max(1)).next_multiple_of(gpu.register_allocation_unit);
        let warps_per_scheduler = gpu.registers_per_sm / gpu.schedulers / registers_per_warp;
        let limits = [
            (Resource::Warps, gpu.max_warps_per_sm / warps),
            (Resource::Blocks, gpu.max_blocks_per_sm),
            (Resource::Registers, warps_per_scheduler * gpu.schedulers / warps),
            (Resource::SharedMemory, blocks_by_shared as u32),
        ];
        let (limited_by, blocks_per_sm) =
            limits.into_iter().min_by_key(|&(_, blocks)| blocks).expect("there are four");
        if blocks_per_sm == 0 {
            return Err(match limited_by {
                Resource::Registers => LaunchError::Registers {
                    threads,
                    registers: kernel.registers,
                    limit: gpu.registers_per_sm,
                },
                Resource::SharedMemory => LaunchError::Shared {
                    bytes,
                    limit: gpu.shared_bytes_per_sm.saturating_sub(gpu.shared_reserved_bytes),
                },
                Resource::Warps | Resource::Blocks => {
                    LaunchError::Warps { warps, limit: gpu.max_warps_per_sm }
                }
            });
        }
        Ok(Self {
            blocks_per_sm,
            fraction: f64::from(blocks_per_sm * warps) / f64::from(gpu.max_warps_per_sm),
            limited_by,
            l1_bytes: gpu.data_cache_bytes.saturating_sub(blocks_per_sm * allocated_bytes as u32),
        })
    }
}

fn check_dimensions(shape: &Shape) -> Result<(), LaunchError> {
    for (part, sizes, limits) in [("block", shape.block, MAX_BLOCK), ("grid", shape.grid, MAX_GRID)]
    {
        for ((axis, size), limit) in ['x', 'y', 'z'].into_iter().zip(sizes).zip(limits) {
            if !(1..=limit).contains(&size) {
                return Err(LaunchError::Dimension { part, axis, size, limit });
            }
        }
    }
    match shape.threads_per_block() {
        ..=MAX_THREADS => Ok(()),
        threads => Err(LaunchError::Threads(threads)),
    }
}

fn check_clusters(gpu: &Gpu, shape: &Shape) -> Result<(), LaunchError> {
    let blocks = shape.blocks_per_cluster();
    if blocks > 1 && gpu.sm < FIRST_WITH_CLUSTERS {
        return Err(LaunchError::NoClusters);
    }
    if !(1..=MAX_CLUSTER).contains(&blocks) {
        return Err(LaunchError::ClusterSize { blocks, limit: MAX_CLUSTER });
    }
    let axes = ['x', 'y', 'z'].into_iter().zip(shape.grid).zip(shape.cluster_size());
    for ((axis, size), cluster) in axes {
        if size % cluster != 0 {
            return Err(LaunchError::PartialCluster { axis, size, cluster });
        }
    }
    Ok(())
}
