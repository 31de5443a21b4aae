"""`torch.compile` on the emulator. Inductor's kernels are Triton's, and go the same way."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch


def _empty_strided(size: Sequence[int], stride: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def install() -> None:
    """For before Dynamo and Inductor read their settings."""
    # A pool of compiling processes would each get GPUs of their own.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # That launcher is in the CUDA build's C++.
    os.environ["TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER"] = "0"
    if "TORCHINDUCTOR_CACHE_DIR" not in os.environ and "WARPCAMP_CACHE" in os.environ:
        # It remembers the autotuner's choices, which are not for a real GPU's runs.
        folder = Path(os.environ["WARPCAMP_CACHE"], "python", "inductor")
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    torch._C._dynamo.guards._empty_strided_cuda = _empty_strided
