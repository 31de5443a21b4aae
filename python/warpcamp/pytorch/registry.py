"""Registers Python functions as the device's kernels."""

from collections.abc import Callable
from typing import Any

import torch
from torch._C._dynamo import eval_frame

_library = torch._C._dispatch_library("IMPL", "aten", "CUDA")


def leave_uncompiled(function: Callable[..., Any]) -> None:
    """`torch.compile` sees every Python function that runs under it, even those that C++ calls."""
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))


def register(name: str, kernel: Callable[..., Any]) -> None:
    """`name` is such as `aten::add.out`."""
    leave_uncompiled(kernel)
    _library.impl(name, "CUDA", kernel, False)


def registered(dispatch_key: str) -> set[str]:
    """The names of ATen's operators that have a kernel for this key."""
    names = torch._C._dispatch_get_registrations_for_dispatch_key(dispatch_key)
    return {name for name in names if name.startswith("aten::")}
