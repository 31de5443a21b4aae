"""The current device and stream, and waiting for them."""

import functools
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from warpcamp import runtime
from warpcamp.pytorch import library

# As `torch.cuda.set_sync_debug_mode` sets it: 0 is silent, 1 warns and 2 raises.
sync_debug_mode = 0


def call(name: str, *arguments: Any) -> None:
    """As `runtime.call`, with the exception that PyTorch would raise."""
    try:
        runtime.call(name, *arguments)
    except runtime.CudaError as error:
        raise torch.AcceleratorError(str(error)) from None


def exchange(device: int) -> int:
    """Makes a device the current one, unless its number is negative, and gives the last."""
    if device < 0:
        return -1
    last = library.current_device()
    if device != last:
        torch._C._accelerator_setDeviceIndex(device)
    return last


@contextmanager
def on(device: int) -> Iterator[None]:
    last = exchange(device)
    try:
        yield
    finally:
        exchange(last)


@functools.cache
def enable_peer_access(device: int, peer: int) -> None:
    with on(device):
        call("cudaDeviceEnablePeerAccess", peer, 0)


def current_stream() -> int:
    return library.current_stream(library.current_device())


def wait_for_stream() -> None:
    """For an operation that cannot return before the GPU has caught up."""
    message = "called a synchronizing CUDA operation"
    if sync_debug_mode == 2:
        raise RuntimeError(message)
    if sync_debug_mode == 1:
        warnings.warn(message, stacklevel=_first_outside_package())
    call("cudaStreamSynchronize", current_stream())


def _first_outside_package() -> int:
    frame: Any = sys._getframe(1)
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("warpcamp."):
        frame = frame.f_back
        level += 1
    return level
