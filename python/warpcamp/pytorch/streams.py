"""The classes that `torch.cuda.Stream` and `torch.cuda.Event` are derived from."""

import ctypes
from typing import Any

import torch

from warpcamp.pytorch import device, library

# `c10::DeviceType::CUDA`
CUDA = 1


class StreamBase(torch._C.Stream):
    def __new__(
        cls,
        priority: int = 0,
        stream_id: int = 0,
        device_index: int = 0,
        device_type: int = 0,
        stream_ptr: int | None = None,
    ) -> Any:
        if stream_ptr is not None:
            return super().__new__(cls, stream_ptr, library.current_device(), CUDA)
        if device_type:
            return super().__new__(cls, stream_id, device_index, device_type)
        torch.cuda.init()
        return super().__new__(cls, torch.device("cuda"), priority=priority)

    @property
    def cuda_stream(self) -> int:
        return self.stream_id

    @property
    def priority(self) -> int:
        priority = ctypes.c_int()
        device.call("cudaStreamGetPriority", self.stream_id, ctypes.byref(priority))
        return priority.value

    @staticmethod
    def priority_range() -> tuple[int, int]:
        least = ctypes.c_int()
        greatest = ctypes.c_int()
        device.call("cudaDeviceGetStreamPriorityRange", ctypes.byref(least), ctypes.byref(greatest))
        return least.value, greatest.value


class EventBase(torch._C.Event):
    def __new__(
        cls,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> Any:
        if interprocess:
            raise NotImplementedError("warpcamp's emulator has no events between processes")
        return super().__new__(cls, torch.device("cuda"), enable_timing=enable_timing)

    @property
    def cuda_event(self) -> int:
        return self.event_id

    def elapsed_time(self, end: Any) -> float:
        """The base class's refuses any class that is derived from it."""
        if not (self.event_id and end.event_id):
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        milliseconds = ctypes.c_float()
        device.call("cudaEventElapsedTime", ctypes.byref(milliseconds), self.event_id, end.event_id)
        return milliseconds.value


def current(index: int) -> tuple[int, int, int]:
    return library.current_stream(index), index, CUDA


def set_current(stream_id: int, device_index: int, device_type: int) -> None:
    device.exchange(device_index)
    library.set_stream(device_index, stream_id)
