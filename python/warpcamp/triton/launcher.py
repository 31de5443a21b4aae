"""From a Triton kernel's arguments to a call of `cuLaunchKernelEx`."""

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from triton.backends.nvidia import driver as nvidia

from warpcamp.runtime import library
from warpcamp.triton.calls import call

# Gives an argument as the kernel takes it: a ctypes object.
Converter = Callable[[Any], Any]

_CONSTEXPR, _PLAIN, _TUPLE = range(3)
# CU_POINTER_ATTRIBUTE_DEVICE_POINTER
_DEVICE_POINTER = 3
# Of CUlaunchAttributeID.
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4


class Parameter(NamedTuple):
    """Triton makes these itself, by these names."""

    nested_tuple: Sequence["Parameter"] | None
    type: int


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("value", ctypes.c_uint * 16))


class _Config(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", ctypes.c_uint),
    )


def _pointer(argument: Any) -> ctypes.c_uint64:
    if argument is None or isinstance(argument, int):
        return ctypes.c_uint64(argument or 0)
    if not hasattr(argument, "data_ptr"):
        raise TypeError(f"A pointer argument must be a tensor or an address, not {type(argument)}")
    address = ctypes.c_uint64(argument.data_ptr())
    if address and library.cuPointerGetAttribute(ctypes.byref(address), _DEVICE_POINTER, address):
        raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
    return address


def _half(value: float) -> ctypes.c_uint16:
    return ctypes.c_uint16.from_buffer_copy(struct.pack("e", value))


def _bfloat(value: float) -> ctypes.c_uint16:
    """Triton truncates it."""
    return ctypes.c_uint16.from_buffer_copy(bytes(ctypes.c_float(value))[2:])


_CONVERTERS: dict[str, Converter] = {
    "i1": ctypes.c_int8,
    "i8": ctypes.c_int8,
    "i16": ctypes.c_int16,
    "i32": ctypes.c_int32,
    "i64": ctypes.c_int64,
    "u1": ctypes.c_uint8,
    "u8": ctypes.c_uint8,
    "u16": ctypes.c_uint16,
    "u32": ctypes.c_uint32,
    "u64": ctypes.c_uint64,
    "fp16": _half,
    "bf16": _bfloat,
    "f32": ctypes.c_float,
    "fp32": ctypes.c_float,
    "fp64": ctypes.c_double,
    "nvTmaDesc": lambda tensor_map: tensor_map,
}


def converters_for(types: Sequence[str]) -> list[Converter]:
    return [_pointer if name.startswith("*") else _CONVERTERS[name] for name in types]


def _flatten(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> Iterator[Any]:
    """The arguments that reach the kernel: no constexpr, and a tuple's members one by one."""
    for parameter, argument in zip(parameters, arguments, strict=False):
        if parameter.nested_tuple is not None:
            yield from _flatten(parameter.nested_tuple, argument)
        elif parameter.type == _PLAIN:
            yield argument


def launch(
    grid_x: int,
    grid_y: int,
    grid_z: int,
    stream: int,
    function: int,
    is_cooperative: bool,
    _may_overlap: bool,
    resources: tuple[int, int, int],
    description: object,
    before: Callable[[object], None] | None,
    after: Callable[[object], None] | None,
    global_scratch: object,
    profile_scratch: object,
    parameters: Sequence[Parameter],
    converters: Sequence[Converter],
    arguments: Sequence[Any],
) -> None:
    """Its parameters are those that Triton's `CudaLauncher` passes."""
    warps, cluster_blocks, shared_bytes = resources
    given = zip(converters, _flatten(parameters, arguments), strict=True)
    values = [convert(argument) for convert, argument in given]
    values += [_pointer(global_scratch), _pointer(profile_scratch)]
    addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))

    attributes = [_Attribute(_COOPERATIVE, (is_cooperative,))]
    if cluster_blocks > 1:
        attributes.append(_Attribute(_CLUSTER_DIMENSION, (cluster_blocks, 1, 1)))
    config = _Config(
        grid=(grid_x * cluster_blocks, grid_y, grid_z),
        block=(32 * warps, 1, 1),
        shared_bytes=shared_bytes,
        stream=stream,
        attributes=(_Attribute * len(attributes))(*attributes),
        attribute_count=len(attributes),
    )
    if before:
        before(description)
    if grid_x * grid_y * grid_z > 0:
        call("cuLaunchKernelEx", ctypes.byref(config), ctypes.c_void_p(function), addresses, None)
    if after:
        after(description)


def install() -> None:
    nvidia.PyKernelArg = Parameter
    nvidia.ARG_CONSTEXPR = _CONSTEXPR
    nvidia.ARG_KERNEL = _PLAIN
    nvidia.ARG_TUPLE = _TUPLE
