//! Making tensor maps on the host.

use bytemuck::Zeroable;
use warpcamp_emulator::tensor_map::{ELEMENT_TYPES, MAX_RANK, TensorMap, TensorMapError};

use super::prelude::*;

const FIRST_WITH_TMA: u32 = 90;
/// How many values `CUtensorMapL2promotion` has. It is only a hint.
const L2_PROMOTIONS: u32 = 4;

pub fn declare(table: &mut Table) {
    table.add(encode_tiled, &[driver("cuTensorMapEncodeTiled", 12000)]);
    table.add(replace_address, &[driver("cuTensorMapReplaceAddress", 12000)]);
}

fn encode_tiled(
    session: &mut Session,
    out: Out<TensorMap>,
    [data_type, rank]: [u32; 2],
    DevicePtr(address): DevicePtr,
    [sizes, strides]: [In<u64>; 2],
    [box_sizes, steps]: [In<u32>; 2],
    [interleave, swizzle, promotion, fills_with_nan]: [u32; 4],
) -> CallResult {
    let has_tma = session.setup.gpu.sm >= FIRST_WITH_TMA;
    Status::NotSupported.unless(has_tma, "this GPU has no TMA, which begins with the H100")?;
    let rank = rank as usize;
    if !(1..=MAX_RANK).contains(&rank) {
        return Err(invalid(TensorMapError::Rank(rank as u64)));
    }
    if promotion >= L2_PROMOTIONS {
        return Err(invalid(TensorMapError::Mode("L2 promotion")));
    }
    let element_type = ELEMENT_TYPES.iter().position(|&(_, number)| number == data_type);
    let mut map = TensorMap {
        address,
        mark: TensorMap::MARK,
        last_dimension: rank as u32 - 1,
        element_type: element_type.unwrap_or(ELEMENT_TYPES.len()) as u32,
        interleave,
        swizzle,
        fills_with_nan,
        ..TensorMap::zeroed()
    };
    let memory = &mut session.memory;
    for (to, size) in map.sizes.iter_mut().zip(memory.read_array(sizes, rank)?) {
        Status::InvalidValue.unless(size <= 1 << 32, "a tensor's size may be 2^32 at most")?;
        // Coordinates are signed words, so the last element is out of their reach anyway.
        *to = u32::try_from(size).unwrap_or(u32::MAX);
    }
    if rank > 1 {
        map.strides[..rank - 1].copy_from_slice(&memory.read_array(strides, rank - 1)?);
    }
    map.box_sizes[..rank].copy_from_slice(&memory.read_array(box_sizes, rank)?);
    map.steps[..rank].copy_from_slice(&memory.read_array(steps, rank)?);
    store(session, out, map)
}

fn replace_address(session: &mut Session, at: u64, DevicePtr(address): DevicePtr) -> CallResult {
    let map = session.memory.read(In::<TensorMap>::new(at))?;
    store(session, Out::new(at), TensorMap { address, ..map })
}

/// The manual asks that `out` be aligned to 64 bytes. But GCC does not align a map that a function
/// returns, and published programs that do that run.
fn store(session: &mut Session, out: Out<TensorMap>, map: TensorMap) -> CallResult {
    map.check().map_err(invalid)?;
    session.memory.write(out, map)
}

fn invalid(error: TensorMapError) -> CallError {
    Status::InvalidValue.because(format!("the tensor map is invalid: {error}"))
}
