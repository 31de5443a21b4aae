"""`torch.cuda.FloatTensor` and its relatives, which older scripts make their tensors with."""

from typing import Any

import torch

NAMES = ["Byte", "Char", "Short", "Int", "Long", "Bool", "Half", "BFloat16", "Float", "Double"]


class _TensorType(type):
    on_host: Any
    dtype: torch.dtype

    def __call__(cls, *args: Any, device: Any = "cuda") -> torch.Tensor:
        if all(isinstance(size, int) for size in args):
            return torch.empty(args or 0, dtype=cls.dtype, device=device)
        if isinstance(args[0], torch.Tensor):
            return args[0].to(device, cls.dtype)
        return cls.on_host(*args).to(device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_cuda and value.dtype == cls.dtype


def install() -> None:
    for name in NAMES:
        on_host = getattr(torch, f"{name}Tensor")
        members = {"on_host": on_host, "dtype": on_host.dtype, "is_cuda": True}
        # `Tensor.type` goes by the name.
        setattr(torch.cuda, f"{name}Tensor", _TensorType(f"torch.cuda.{name}Tensor", (), members))
