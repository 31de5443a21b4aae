//! Remakes, in the card's own format, the tensor maps that the emulator has made for a kernel.

use std::mem::{MaybeUninit, transmute};

use cudarc::driver::sys;
use warpcamp_emulator::tensor_map::{ELEMENT_TYPES, TensorMap};

use super::protocol::Refusal;

/// A `CUtensorMap` is aligned to this, in a structure as well.
const ALIGNMENT: usize = 64;

/// The maps in `argument` must have the card's addresses already.
pub fn encode_within(argument: &mut [u8]) -> Result<(), Refusal> {
    for start in (0..argument.len()).step_by(ALIGNMENT) {
        let Some(place) = argument.get_mut(start..start + TensorMap::BYTES) else { break };
        let map: TensorMap = bytemuck::pod_read_unaligned(place);
        if map.mark == TensorMap::MARK && map.check().is_ok() {
            place.copy_from_slice(bytemuck::cast_slice(&encode(&map)?.opaque));
        }
    }
    Ok(())
}

fn encode(map: &TensorMap) -> Result<sys::CUtensorMap, Refusal> {
    let mut encoded = MaybeUninit::zeroed();
    let (_, data_type) = ELEMENT_TYPES[map.element_type as usize];
    // SAFETY: a checked map has only values of these enumerations. The arrays have the most
    // dimensions that there can be, and the driver fills in the result.
    unsafe {
        sys::cuTensorMapEncodeTiled(
            encoded.as_mut_ptr(),
            transmute::<u32, sys::CUtensorMapDataType>(data_type),
            map.rank() as u32,
            map.address as *mut _,
            map.sizes.map(u64::from).as_ptr(),
            map.strides.as_ptr(),
            map.box_sizes.as_ptr(),
            map.steps.as_ptr(),
            transmute::<u32, sys::CUtensorMapInterleave>(map.interleave),
            transmute::<u32, sys::CUtensorMapSwizzle>(map.swizzle),
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            transmute::<u32, sys::CUtensorMapFloatOOBfill>(map.fills_with_nan),
        )
        .result()?;
        Ok(encoded.assume_init())
    }
}
