"""Triton's driver, on ctypes. Triton's own is built when it is first used, by a C compiler."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from triton.backends.nvidia import driver as nvidia

from warpcamp.triton import launcher, tensor_maps, timing
from warpcamp.triton.calls import call, query

# Of CUdevice_attribute, under the names that Triton gives them.
_PROPERTIES = {
    "max_shared_mem": 97,
    "max_num_regs": 12,
    "multiprocessor_count": 16,
    "warpSize": 10,
    "sm_clock_rate": 13,
    "mem_clock_rate": 36,
    "mem_bus_width": 37,
}
_MAJOR, _MINOR = 75, 76
# Of CUfunction_attribute.
_MAX_THREADS, _LOCAL_BYTES, _REGISTERS, _MAX_DYNAMIC_SHARED_BYTES = 0, 3, 4, 8
_PRINTF_FIFO_LIMIT = 1


class Utilities:
    """What Triton's `driver.c` exports."""

    launch = staticmethod(launcher.launch)
    build_signature_metadata = staticmethod(launcher.converters_for)
    fill_tma_descriptor_tiled = staticmethod(tensor_maps.encode_tiled)

    def load_binary(
        self, name: str, ptx: bytes, shared_bytes: int, _device: int
    ) -> tuple[int, int, int, int, int]:
        """Gives the module, the function, its registers, its spills and its most threads."""
        module = query(ctypes.c_void_p, "cuModuleLoadData", ptx)
        function = query(
            ctypes.c_void_p, "cuModuleGetFunction", ctypes.c_void_p(module), name.encode()
        )
        handle = ctypes.c_void_p(function)
        call("cuFuncSetAttribute", handle, _MAX_DYNAMIC_SHARED_BYTES, shared_bytes)
        registers, local_bytes, max_threads = (
            query(ctypes.c_int, "cuFuncGetAttribute", attribute, handle)
            for attribute in (_REGISTERS, _LOCAL_BYTES, _MAX_THREADS)
        )
        return module, function, registers, local_bytes // 4, max_threads

    def unload_module(self, _module: int) -> None:
        """A module stays, since a graph may still launch its kernel."""

    def get_device_properties(self, device: int) -> dict[str, int]:
        return {name: _attribute(number, device) for name, number in _PROPERTIES.items()}

    def set_printf_fifo_size(self, size: int) -> None:
        call("cuCtxSetLimit", _PRINTF_FIFO_LIMIT, ctypes.c_size_t(size))


def _attribute(number: int, device: int) -> int:
    return query(ctypes.c_int, "cuDeviceGetAttribute", number, device)


class Driver(nvidia.CudaDriver):
    """It follows PyTorch's device and stream, if the script has imported PyTorch."""

    def __init__(self) -> None:
        launcher.install()
        self.utils = Utilities()
        self.launcher_cls = nvidia.CudaLauncher

    @staticmethod
    def is_active() -> bool:
        return True

    def get_current_device(self) -> int:
        if torch := sys.modules.get("torch"):
            return int(torch.cuda.current_device())
        return query(ctypes.c_int, "cudaGetDevice")

    def set_current_device(self, device: int) -> None:
        if torch := sys.modules.get("torch"):
            torch.cuda.set_device(device)
        else:
            call("cudaSetDevice", device)

    def get_current_stream(self, device: int | None = None) -> int:
        if torch := sys.modules.get("torch"):
            index = self.get_current_device() if device is None else device
            return int(torch._C._cuda_getCurrentRawStream(index))
        return 0

    def get_device_capability(self, device: int) -> tuple[int, int]:
        return _attribute(_MAJOR, device), _attribute(_MINOR, device)

    def get_benchmarker(self) -> Callable[..., Any]:
        return timing.try_configuration
