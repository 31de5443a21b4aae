"""The bindings that a CUDA build has in `torch._C`, on which the stock `torch.cuda` is written."""

import ctypes
import functools
import os
import uuid
from types import SimpleNamespace
from typing import Any

import torch

from warpcamp import runtime
from warpcamp.pytorch import device, graphs, library, streams

# The names of `torch.cuda.get_device_properties`, each with its `cudaDeviceAttr`.
ATTRIBUTES = {
    "major": 75,
    "minor": 76,
    "multi_processor_count": 16,
    "max_threads_per_multi_processor": 39,
    "max_threads_per_block": 1,
    "regs_per_multiprocessor": 82,
    "warp_size": 10,
    "shared_memory_per_block": 8,
    "shared_memory_per_block_optin": 97,
    "shared_memory_per_multiprocessor": 81,
    "L2_cache_size": 38,
    "clock_rate": 13,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "is_integrated": 18,
    "is_multi_gpu_board": 84,
    "pci_bus_id": 33,
    "pci_device_id": 34,
    "pci_domain_id": 50,
}

_process = os.getpid()
_has_used_gpu = False
_memory_fractions: dict[int, float] = {}


class DeviceProperties(SimpleNamespace):
    def __repr__(self) -> str:
        return (
            f"_CudaDeviceProperties(name='{self.name}', major={self.major}, minor={self.minor}, "
            f"total_memory={self.total_memory >> 20}MB, "
            f"multi_processor_count={self.multi_processor_count}, "
            f"L2_cache_size={self.L2_cache_size >> 20}MB)"
        )


@functools.cache
def _properties(index: int) -> DeviceProperties:
    name = ctypes.create_string_buffer(256)
    runtime.call("cuDeviceGetName", name, len(name), index)
    identity = ctypes.create_string_buffer(16)
    runtime.call("cuDeviceGetUuid_v2", identity, index)
    attributes = {
        key: runtime.ask("cudaDeviceGetAttribute", ctypes.c_int, attribute, index)
        for key, attribute in ATTRIBUTES.items()
    }
    return DeviceProperties(
        name=name.value.decode(),
        gcnArchName=name.value.decode(),
        uuid=uuid.UUID(bytes=identity.raw),
        total_memory=runtime.ask("cuDeviceTotalMem_v2", ctypes.c_size_t, index),
        **attributes,
    )


@functools.cache
def _device_count() -> int:
    return runtime.ask("cudaGetDeviceCount", ctypes.c_int)


def _initialise() -> None:
    global _has_used_gpu, _process
    _has_used_gpu = True
    _process = os.getpid()
    torch.cuda._get_device_properties = _properties
    # They can be made only once PyTorch knows that it is being initialised.
    torch.cuda._queued_calls.insert(0, (_make_generators, []))


def _make_generators() -> None:
    generators = tuple(torch._C.Generator(f"cuda:{index}") for index in range(_device_count()))
    for generator in generators:
        generator.seed()
    torch.cuda.default_generators = generators


def _set_memory_fraction(fraction: float, index: int) -> None:
    device.call("warpcampTensorLimit", index, int(fraction * _properties(index).total_memory))
    _memory_fractions[index] = fraction


def _set_sync_debug_mode(mode: int) -> None:
    device.sync_debug_mode = mode


def _can_access_peer(index: int, peer: int) -> bool:
    return bool(runtime.ask("cudaDeviceCanAccessPeer", ctypes.c_int, index, peer))


def _lacking(name: str) -> Any:
    """For any other name of `torch._C`."""
    if name.startswith(("_cuda_", "_CUDA", "_MemPool", "_nccl_")):
        raise AttributeError(f"warpcamp's emulator lacks this part of PyTorch: torch._C.{name}")
    raise AttributeError(f"module 'torch._C' has no attribute {name!r}")


def _nothing(*_: Any) -> None:
    """For what only tunes NVIDIA's libraries, or tidies up after them."""


def install() -> None:
    bindings = torch._C
    library_calls = runtime.library
    vars(bindings).update(
        __getattr__=_lacking,
        _CudaDeviceProperties=DeviceProperties,
        _CudaStreamBase=streams.StreamBase,
        _CudaEventBase=streams.EventBase,
        _CUDAGraph=graphs.GraphBase,
        _graph_pool_handle=graphs.pool_handle,
        _cuda_isCurrentStreamCapturing=graphs.is_capturing,
        # Devices.
        _cuda_init=_initialise,
        _cuda_isInBadFork=lambda: _has_used_gpu and os.getpid() != _process,
        _cuda_getDeviceCount=_device_count,
        _cuda_getDevice=lambda: library.current_device(),
        _cuda_setDevice=device.exchange,
        _cuda_exchangeDevice=device.exchange,
        # Dynamo tells these two apart by their identity.
        _cuda_maybeExchangeDevice=lambda index: device.exchange(index),
        _cuda_hasPrimaryContext=lambda index: _has_used_gpu,
        _cuda_canDeviceAccessPeer=_can_access_peer,
        _cuda_getArchFlags=lambda: f"sm_{_properties(0).major}{_properties(0).minor}",
        _cuda_getCompiledVersion=lambda: runtime.ask("cudaRuntimeGetVersion", ctypes.c_int),
        # Streams.
        _cuda_getCurrentStream=streams.current,
        _cuda_getCurrentRawStream=lambda index: library.current_stream(index),
        _cuda_getDefaultStream=lambda index: (0, index, streams.CUDA),
        _cuda_getStreamFromExternal=lambda handle, index: (handle, index, streams.CUDA),
        _cuda_setStream=streams.set_current,
        _cuda_synchronize=lambda: device.call("cudaDeviceSynchronize"),
        _cuda_get_sync_debug_mode=lambda: device.sync_debug_mode,
        _cuda_set_sync_debug_mode=_set_sync_debug_mode,
        # Memory.
        _cuda_getAllocatorBackend=lambda: "native",
        _cuda_cudaCachingAllocator_is_enabled=lambda: True,
        _cuda_emptyCache=bindings._accelerator_emptyCache,
        _cuda_memoryStats=bindings._accelerator_getDeviceStats,
        _cuda_resetPeakMemoryStats=bindings._accelerator_resetPeakStats,
        _cuda_resetAccumulatedMemoryStats=bindings._accelerator_resetAccumulatedStats,
        _cuda_getMemoryFraction=lambda index: _memory_fractions.get(index, 1.0),
        _cuda_setMemoryFraction=_set_memory_fraction,
        _cuda_isHistoryEnabled=lambda: False,
        _host_emptyCache=_nothing,
        _cuda_ipc_collect=_nothing,
        _cuda_clearCublasWorkspaces=_nothing,
        _cudart=SimpleNamespace(
            cudaMemGetInfo=bindings._accelerator_getMemoryInfo,
            cudaProfilerStart=library_calls.cudaProfilerStart,
            cudaProfilerStop=library_calls.cudaProfilerStop,
            cudaError=SimpleNamespace(success=0),
        ),
        _nvtx=SimpleNamespace(
            rangePushA=lambda name: library_calls.nvtxRangePushA(name.encode()),
            rangePop=library_calls.nvtxRangePop,
            rangeStartA=lambda name: library_calls.nvtxRangeStartA(name.encode()),
            rangeEnd=lambda number: library_calls.nvtxRangeEnd(ctypes.c_uint64(number)),
            markA=lambda name: library_calls.nvtxMarkA(name.encode()),
        ),
    )
