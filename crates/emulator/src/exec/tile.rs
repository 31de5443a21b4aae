//! Which bytes a bulk copy moves: a plain range, or a box of a tensor.

use warpcamp_ptx::asynchronous::{BulkCopy, Route};
use warpcamp_ptx::ir::{AlignedOperand, Inst, Op, SiteId};
use warpcamp_ptx::tensor_map::{CHUNK_BYTES, Swizzle, TensorMap};
use warpcamp_ptx::{Space, Ty};

use super::Executor;
use crate::count::Direction;
use crate::fault::{FaultCause, TensorMapFault, Trap, trap};

/// What a box's place in shared memory, and a tensor map's own, are multiples of.
const BOX_ALIGNMENT: u32 = 128;
const MAP_ALIGNMENT: u32 = 64;
/// In each two bytes of an element outside the tensor. It is a NaN in every format.
const NAN_FILL: u16 = 0x7ff7;
/// No GPU has this much shared memory, so a larger copy is surely out of bounds.
const MAX_BYTES: usize = 1 << 20;

/// A copy's data as they would lie in shared memory with no swizzle.
pub struct Tile {
    pub bytes: usize,
    /// The parts that have a place at the far end.
    pub runs: Vec<Run>,
    /// What a load gives the rest.
    pub fill: u16,
    pub swizzle: Swizzle,
    /// Of a tensor's elements.
    pub ty: Option<Ty>,
}

#[derive(Clone, Copy)]
pub struct Run {
    /// In the tile.
    pub offset: usize,
    pub address: u64,
    pub bytes: usize,
}

impl Tile {
    /// What its runs take at the far end, if that moves only aligned units of this size.
    pub fn bytes_in_whole(&self, unit: u64) -> u32 {
        let units = |run: &Run| (run.address % unit + run.bytes as u64).div_ceil(unit);
        (unit * self.runs.iter().map(units).sum::<u64>()) as u32
    }
}

impl Executor<'_> {
    pub(super) fn tile(&self, inst: &Inst<Op>, copy: BulkCopy, lane: usize) -> Result<Tile, Trap> {
        let site = inst.site;
        let require_aligned = |value: u64, bytes: u32, operand| match value % u64::from(bytes) {
            0 => Ok(()),
            _ => Err(trap(FaultCause::MisalignedOperand { operand, bytes }, site, lane)),
        };
        let chunk = CHUNK_BYTES as u32;
        let far = self.value(&inst.uses[..2], lane) as u64;
        let near = self.row(inst.uses[2])[lane].into();
        let extent: Vec<_> = inst.uses[5..].iter().map(|&slot| self.row(slot)[lane]).collect();
        if copy.dimensions.is_none() {
            let bytes = extent[0] as usize;
            require_aligned(bytes as u64, chunk, AlignedOperand::BulkCopySize)?;
            require_aligned(far | near, chunk, AlignedOperand::BulkCopyAddress)?;
            let runs = vec![Run { offset: 0, address: far, bytes }];
            return Ok(Tile { bytes, runs, fill: 0, swizzle: Swizzle::NONE, ty: None });
        }

        let map = self.tensor_map(far, site, lane)?;
        require_aligned(far, MAP_ALIGNMENT, AlignedOperand::TensorMapAddress)?;
        let corner: Vec<_> = extent.iter().map(|&word| i64::from(word as i32)).collect();
        check_use(&map, &corner, copy.route).map_err(|cause| trap(cause, site, lane))?;
        require_aligned(near, BOX_ALIGNMENT, AlignedOperand::BoxAddress)?;
        let start = corner[0] * i64::from(map.ty().bytes());
        require_aligned(start as u64, chunk, AlignedOperand::BoxStart)?;
        let bytes = map.box_bytes();
        Ok(Tile {
            bytes,
            runs: if bytes <= MAX_BYTES { runs_of_box(&map, &corner) } else { Vec::new() },
            fill: if map.fills_with_nan == 1 { NAN_FILL } else { 0 },
            swizzle: map.swizzle(),
            ty: Some(map.ty()),
        })
    }

    fn tensor_map(&self, address: u64, site: SiteId, lane: usize) -> Result<TensorMap, Trap> {
        let bytes = TensorMap::BYTES;
        let ptr = self.check_range(Space::Generic, address, bytes, Direction::Load, site, lane)?;
        let fault = |fault| trap(FaultCause::TensorMap(fault), site, lane);
        if matches!(ptr.space, Space::Local | Space::Shared) {
            return Err(fault(TensorMapFault::OnChip));
        }
        let mut map: TensorMap = bytemuck::Zeroable::zeroed();
        self.read(ptr, lane, bytemuck::bytes_of_mut(&mut map));
        map.check().map_err(|error| fault(TensorMapFault::Invalid(error)))?;
        Ok(map)
    }
}

/// Whether an instruction with these coordinates may use a map that is itself valid.
fn check_use(map: &TensorMap, corner: &[i64], route: Route) -> Result<(), FaultCause> {
    if corner.len() != map.rank() {
        let fault = TensorMapFault::OtherRank { rank: map.rank(), coordinates: corner.len() };
        return Err(FaultCause::TensorMap(fault));
    }
    if route == Route::SharedToGlobal && corner.iter().any(|&coordinate| coordinate < 0) {
        return Err(FaultCause::TensorMap(TensorMapFault::NegativeStore));
    }
    // The manual gives no layout for these.
    let lack = |what: &str| Err(FaultCause::Unsupported(format!("cp.async.bulk.tensor {what}")));
    if map.interleave != 0 {
        return lack("on an interleaved tensor");
    }
    if map.swizzle() != Swizzle::NONE && map.row_bytes() != map.swizzle().span {
        return lack("with a box whose rows are narrower than its swizzle");
    }
    Ok(())
}

/// The part of each of the box's rows that lies inside the tensor.
fn runs_of_box(map: &TensorMap, corner: &[i64]) -> Vec<Run> {
    let element_bytes = i64::from(map.ty().bytes());
    let first = corner[0].max(0);
    let end = (corner[0] + i64::from(map.box_sizes[0])).min(map.sizes[0].into());
    if first >= end {
        return Vec::new();
    }
    let mut runs = vec![Run {
        offset: ((first - corner[0]) * element_bytes) as usize,
        address: map.address.wrapping_add((first * element_bytes) as u64),
        bytes: ((end - first) * element_bytes) as usize,
    }];
    let mut slice_bytes = map.row_bytes();
    for (dimension, &start) in corner.iter().enumerate().skip(1) {
        let rows = map.rows_along(dimension);
        let mut repeated = Vec::with_capacity(runs.len() * rows);
        for row in 0..rows {
            let index = start + row as i64 * i64::from(map.steps[dimension]);
            if (0..map.sizes[dimension].into()).contains(&index) {
                let distance = (index as u64).wrapping_mul(map.strides[dimension - 1]);
                repeated.extend(runs.iter().map(|run| Run {
                    offset: run.offset + row * slice_bytes,
                    address: run.address.wrapping_add(distance),
                    bytes: run.bytes,
                }));
            }
        }
        runs = repeated;
        slice_bytes *= rows;
    }
    runs
}
