"""A `TensorDescriptor` from the host, as Hopper's TMA takes it."""

import ctypes
from collections.abc import Sequence

from warpcamp.triton.calls import call

_BYTES = 128
_ALIGNMENT = 128
_NOT_INTERLEAVED = 0
# CU_TENSOR_MAP_L2_PROMOTION_L2_128B
_L2_PROMOTION = 2


def encode_tiled(
    address: int,
    swizzle: int,
    element_bytes: int,
    element_type: int,
    box: Sequence[int],
    shape: Sequence[int],
    strides: Sequence[int],
    pads_with_nan: int,
) -> "ctypes.Array[ctypes.c_char]":
    """Triton lists the axes from the slowest, and the driver from the fastest."""
    room = ctypes.create_string_buffer(_BYTES + _ALIGNMENT)
    tensor_map = (ctypes.c_char * _BYTES).from_buffer(room, -ctypes.addressof(room) % _ALIGNMENT)
    rank = len(box)
    stride_bytes = [element_bytes * stride for stride in reversed(strides[:-1])]
    call(
        "cuTensorMapEncodeTiled",
        tensor_map,
        element_type,
        rank,
        ctypes.c_void_p(address),
        (ctypes.c_uint64 * rank)(*reversed(shape)),
        (ctypes.c_uint64 * rank)(*stride_bytes),
        (ctypes.c_uint32 * rank)(*reversed(box)),
        (ctypes.c_uint32 * rank)(*[1] * rank),
        _NOT_INTERLEAVED,
        swizzle,
        _L2_PROMOTION,
        pads_with_nan,
    )
    return tensor_map
