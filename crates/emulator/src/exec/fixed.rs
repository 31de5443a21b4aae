//! The registers that the emulator supplies: constants, parameters and special registers.

use warpcamp_ptx::ir::{Fixed, Special};

use super::{Plan, coordinates};
use crate::lanes::{Row, WARP};

/// The value of a register that the emulator supplies, for one warp of one cluster.
pub(super) fn fixed_row(plan: &Plan, fixed: Fixed, cluster: u64, warp: usize) -> Row {
    let shape = &plan.launch.shape;
    let rank = warp / plan.warps_per_block;
    let warp = warp % plan.warps_per_block;
    let word = |address: u64, high: bool| (address >> (32 * u32::from(high))) as u32;
    Row::splat(match fixed {
        Fixed::Constant(value) => value,
        Fixed::Param(index) => plan.params.get(index as usize).copied().unwrap_or(Row::POISON[0]),
        Fixed::Variable { index, high } => word(plan.instance.addresses[index].0, high),
        Fixed::DynamicShared => plan.kernel.shared.dynamic_address(),
        Fixed::FramePointer | Fixed::Derived => 0,
        Fixed::Special(special) => match special {
            Special::Thread(axis) => {
                return Row::from_fn(|lane| {
                    coordinates((warp * WARP + lane) as u64, shape.block)[axis]
                });
            }
            Special::Lane => return Row::from_fn(|lane| lane as u32),
            Special::Lanes { below, own, above } => {
                let part = |wanted: bool, bits: u32| if wanted { bits } else { 0 };
                return Row::from_fn(|lane| {
                    part(below, (1 << lane) - 1) | part(own, 1 << lane) | part(above, !1 << lane)
                });
            }
            Special::Block(axis) => plan.block(cluster, rank)[axis],
            Special::Cluster(axis) => coordinates(cluster, shape.cluster_grid())[axis],
            Special::Clusters(axis) => shape.cluster_grid()[axis],
            Special::BlockInCluster(axis) => coordinates(rank as u64, shape.cluster_size())[axis],
            Special::ClusterSize(axis) => shape.cluster_size()[axis],
            Special::Rank => rank as u32,
            Special::Ranks => plan.ranks as u32,
            Special::IsInClusters => u32::from(shape.cluster.is_some()).wrapping_neg(),
            Special::BlockSize(axis) => shape.block[axis],
            Special::GridSize(axis) => shape.grid[axis],
            Special::Warp => warp as u32,
            Special::Sm => {
                let block = cluster * plan.ranks as u64 + rank as u64;
                (block % u64::from(plan.options.sms.max(1))) as u32
            }
            Special::Sms => plan.options.sms,
            Special::DynamicSharedBytes => shape.shared_bytes,
            Special::TotalSharedBytes => plan.kernel.shared.dynamic_offset() + shape.shared_bytes,
            Special::GridWorkspace { high } => word(plan.grid_workspace.0, high),
        },
    })
}
