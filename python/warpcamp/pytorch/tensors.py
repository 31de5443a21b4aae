"""Where a tensor's bytes are, and the operators that only concern its storage."""

from collections.abc import Sequence
from typing import Any

import torch

from warpcamp.pytorch import library
from warpcamp.pytorch.registry import register


def span(tensor: torch.Tensor) -> int:
    """The bytes from its first element to its last."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements fill a range of bytes, each once, in whatever order."""
    if tensor.is_contiguous():
        return True
    expected = 1
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step != expected:
            return False
        expected *= size
    return True


def from_pointer(
    address: int, shape: Sequence[int], dtype: torch.dtype, device: int = 0
) -> torch.Tensor:
    """A contiguous tensor on device memory that it does not own."""
    torch.cuda.init()
    like = torch.empty(tuple(shape), dtype=dtype, device="meta")
    return library.alias(like._cdata, address, device)


def _set_to_nothing(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.set_(torch.empty(0, dtype=tensor.dtype, device=tensor.device))


def _record_stream(tensor: torch.Tensor, stream: Any) -> None:
    library.share(tensor.untyped_storage().data_ptr())


def _new_storage(cls: Any, *args: Any, **kwargs: Any) -> Any:
    """A CPU build's constructor knows no `cuda`, which `torch.load` asks it for."""
    device = kwargs.get("device")
    if device is None or torch.device(device).type != "cuda":
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    (size_or_bytes,) = args or [0]
    create = torch.empty if isinstance(size_or_bytes, int) else torch.tensor
    return create(size_or_bytes, dtype=torch.uint8, device=device).untyped_storage()


def _resize_storage(storage: Any, size: int) -> Any:
    if storage.device.type == "cuda":
        raise NotImplementedError("warpcamp's emulator cannot resize a storage; resize its tensor")
    return torch._C.StorageBase.resize_(storage, size)


def install() -> None:
    torch.UntypedStorage.resize_ = _resize_storage
    torch.UntypedStorage.__new__ = staticmethod(_new_storage)
    register("aten::set_", _set_to_nothing)
    register("aten::record_stream", _record_stream)
