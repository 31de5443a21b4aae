"""Completes the device, once PyTorch has been imported."""

import contextlib
import os

import torch

from warpcamp.pytorch import (
    copies,
    kernel_sources,
    legacy_types,
    loader,
    operators,
    parallel,
    profiler,
    tensors,
)

# As `cudaRuntimeGetVersion` gives it.
CUDA_VERSION = "13.2"


def install() -> None:
    """It makes no CUDA call, so a process can still fork before it uses the GPU."""
    torch.version.cuda = CUDA_VERSION
    torch._C._has_cuda = True
    # NVML would count the machine's own GPUs.
    torch.cuda._device_count_nvml = lambda: -1
    # There is no cuDNN, and no need to warn of that.
    torch.backends.cudnn.m.is_acceptable = lambda tensor: False
    # On the calling thread, a backward pass has a line of the script, and a fixed order.
    torch.autograd.set_multithreading_enabled(False)
    # That path needs nested tensors, which the device lacks.
    torch.backends.mha.set_fastpath_enabled(False)

    # OpenMP's note that it is loaded, which a crash or a kill would leave behind.
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")

    for part in [
        copies,
        tensors,
        operators,
        kernel_sources,
        legacy_types,
        loader,
        parallel,
        profiler,
    ]:
        part.install()
