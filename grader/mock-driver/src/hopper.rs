//! libcuda's calls for tensor maps and clusters.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use bytemuck::Zeroable;
use warpcamp_emulator::tensor_map::{ELEMENT_TYPES, TensorMap};
use warpcamp_model::Shape;

use crate::Error;
use crate::driver::launch;

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;

/// `CUlaunchConfig`
#[repr(C)]
pub struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: usize,
    attributes: *const Attribute,
    count: u32,
}

/// `CUlaunchAttribute`
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

calls! {
    // Its maps lack the emulator's mark, and a launch refuses one that has it.
    cuTensorMapEncodeTiled(
        out: *mut TensorMap, data_type: u32, rank: u32, address: u64, sizes: *const u64,
        strides: *const u64, box_sizes: *const u32, steps: *const u32, interleave: u32, swizzle: u32,
        _promotion: u32, fills_with_nan: u32
    ) {
        let element_type = ELEMENT_TYPES.iter().position(|&(_, number)| number == data_type);
        let mut map = TensorMap {
            address,
            last_dimension: rank - 1,
            element_type: element_type.ok_or(Error::InvalidValue)? as u32,
            interleave,
            swizzle,
            fills_with_nan,
            ..TensorMap::zeroed()
        };
        for dimension in 0..rank as usize {
            map.sizes[dimension] = *sizes.add(dimension) as u32;
            map.box_sizes[dimension] = *box_sizes.add(dimension);
            map.steps[dimension] = *steps.add(dimension);
            if dimension > 0 {
                map.strides[dimension - 1] = *strides.add(dimension - 1);
            }
        }
        map.check().map_err(|_| Error::InvalidValue)?;
        *out = map
    }
    cuLaunchKernelEx(
        configuration: *const Configuration, function: usize, arguments: *const *const u8,
        _extra: *const c_void
    ) {
        let Configuration { grid, block, shared_bytes, stream, attributes, count } = *configuration;
        let attributes = from_raw_parts(attributes, count as usize);
        let value = |id| attributes.iter().find(|one| one.id == id).map(|one| one.value);
        let cluster = value(CLUSTER_DIMENSION).map(|[x, y, z, ..]| [x, y, z]);
        let is_cooperative = value(COOPERATIVE).is_some_and(|value| value[0] != 0);
        let shape = Shape { grid, block, shared_bytes, cluster };
        launch(function, shape, stream, arguments, is_cooperative)?
    }
}
