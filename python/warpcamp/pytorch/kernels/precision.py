"""Operators on 16-bit values. A GPU computes them in 32 bits and rounds once, and so do these.

On most CPUs that is also many times faster than PyTorch's own 16-bit products.
"""

from collections.abc import Callable
from typing import Any

import torch

HALVES = (torch.float16, torch.bfloat16)

Kernel = Callable[..., Any]


def _half_type(values: list[Any]) -> torch.dtype | None:
    """The type of all the floating-point tensors, if they share a 16-bit one."""
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    types = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
    return types.pop() if len(types) == 1 and types.issubset(HALVES) else None


def _cast(value: Any, old: torch.dtype, new: torch.dtype) -> Any:
    if isinstance(value, tuple):
        return tuple(_cast(element, old, new) for element in value)
    return value.to(new) if isinstance(value, torch.Tensor) and value.dtype == old else value


def in_float32(kernel: Kernel) -> Kernel:
    def widened(*args: Any, **kwargs: Any) -> Any:
        half = _half_type([*args, *kwargs.values()])
        if half is None:
            return kernel(*args, **kwargs)
        wide_args = _cast(args, half, torch.float32)
        wide_kwargs = {key: _cast(value, half, torch.float32) for key, value in kwargs.items()}
        results = kernel(*wide_args, **wide_kwargs)
        # An operator gives back the arguments that it has written.
        returned = results if isinstance(results, tuple) else (results,)
        pairs = zip([*args, *kwargs.values()], [*wide_args, *wide_kwargs.values()], strict=True)
        written = [pair for pair in pairs if any(pair[1] is result for result in returned)]
        written = [(narrow, wide) for narrow, wide in written if narrow is not wide]
        for narrow, wide in written:
            narrow.resize_(wide.shape).copy_(wide)
        return None if written else _cast(results, torch.float32, half)

    return widened


def in_float32_if_lacking(kernel: Kernel) -> Kernel:
    """Some of the CPU's kernels do not take 16-bit values."""
    widened = in_float32(kernel)

    def tolerant(*args: Any, **kwargs: Any) -> Any:
        try:
            return kernel(*args, **kwargs)
        except NotImplementedError:
            if _half_type([*args, *kwargs.values()]) is None:
                raise
        return widened(*args, **kwargs)

    return tolerant


def softmax(function: Kernel) -> Kernel:
    """Under autocast, a GPU's takes 16-bit values and gives 32-bit ones."""

    def kernel(values: torch.Tensor, dim: int, half_to_float: bool, *, out: torch.Tensor) -> None:
        values = values.to(out.dtype)
        if out.is_contiguous():
            function(values, dim, out=out)
        else:
            out.copy_(function(values, dim))

    return kernel


def softmax_backward(function: Kernel) -> Kernel:
    def kernel(grad: torch.Tensor, output: torch.Tensor, dim: int, _: Any, **out: Any) -> None:
        (target,) = out.values()
        target.copy_(function(grad, output, dim, grad.dtype))

    return kernel


def product(function: Kernel) -> Kernel:
    """For the forms with `out_dtype`, which comes last."""

    def kernel(*args: Any, **kwargs: Any) -> torch.Tensor:
        *factors, out_dtype = args
        return function(*[factor.float() for factor in factors], **kwargs).to(out_dtype)

    return kernel
