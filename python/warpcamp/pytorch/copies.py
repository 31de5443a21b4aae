"""Copies to, from and between GPUs, and some fills. They are CUDA's own calls."""

from typing import Any

import torch

from warpcamp import clock
from warpcamp.pytorch import device, library
from warpcamp.pytorch.operands import as_tensor
from warpcamp.pytorch.operators import Operator, unobserved
from warpcamp.pytorch.registry import register
from warpcamp.pytorch.tensors import is_dense

# `cudaMemcpyDefault`
ANY_DIRECTION = 4

# For what `cudaMemcpy` cannot do: changing the type or the layout.
_convert = Operator("aten::copy_")
_fill_on_host = Operator("aten::fill_.Scalar")

# By an element's size, with the type that holds its bits.
MEMSETS = {
    1: ("cuMemsetD8Async", torch.uint8),
    2: ("cuMemsetD16Async", torch.uint16),
    4: ("cuMemsetD32Async", torch.uint32),
}
# From this size on, zeros are made by a memset, which takes none of this machine's memory.
LAZY_ZERO_BYTES = 256 << 20


def _is_plain(tensor: torch.Tensor) -> bool:
    return is_dense(tensor) and not tensor.is_conj() and not tensor.is_neg()


def _have_same_bytes(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether a copy of one's bytes is a copy of its elements for the other."""
    if a.dtype != b.dtype or a.shape != b.shape or not (_is_plain(a) and _is_plain(b)):
        return False
    return a.stride() == b.stride() or (a.is_contiguous() and b.is_contiguous())


def _memcpy(target: torch.Tensor, source: torch.Tensor, waits: bool) -> None:
    with device.on((source if source.is_cuda else target).device.index):
        arguments = target.data_ptr(), source.data_ptr(), source.nbytes, ANY_DIRECTION
        device.call("cudaMemcpyAsync", *arguments, device.current_stream())
        if waits:
            device.wait_for_stream()


def _memcpy_to_peer(target: torch.Tensor, source: torch.Tensor) -> None:
    """It goes in the source's stream, and is in order with the target's."""
    sending = torch.cuda.current_stream(source.device)
    receiving = torch.cuda.current_stream(target.device)
    device.enable_peer_access(source.device.index, target.device.index)
    sending.wait_stream(receiving)
    _memcpy(target, source, waits=False)
    receiving.wait_stream(sending)


def _copy_across(target: torch.Tensor, source: torch.Tensor, non_blocking: bool) -> None:
    leaving = source
    if source.is_cuda and not _have_same_bytes(target, source):
        leaving = torch.empty_like(target, device=source.device).copy_(source)
    elif not _is_plain(source):
        leaving = torch.empty_like(source).copy_(source)
    arriving = target
    if not _have_same_bytes(target, leaving):
        arriving = torch.empty_like(leaving, device=target.device)

    if source.is_cuda and target.is_cuda:
        _memcpy_to_peer(arriving, leaving)
    else:
        is_read_by_host = arriving is not target and not target.is_cuda
        _memcpy(arriving, leaving, waits=is_read_by_host or not non_blocking)
    if arriving is not target:
        target.copy_(arriving)


def _copy(target: torch.Tensor, source: Any, non_blocking: bool = False) -> torch.Tensor:
    with clock.hidden(), unobserved():
        source = as_tensor(source)
        if source.shape != target.shape:
            # It raises if they do not fit.
            source.expand(target.shape)
        if target.numel() == 0 or target is source:
            pass
        elif target.device != source.device:
            _copy_across(target, source, non_blocking)
        elif not _have_same_bytes(target, source):
            _convert(target, source)
        elif target.data_ptr() != source.data_ptr():
            _memcpy(target, source, waits=False)
    return target


def _item(tensor: torch.Tensor) -> Any:
    with clock.hidden(), unobserved():
        on_host = torch.empty((), dtype=tensor.dtype, device="cpu")
        _memcpy(on_host, tensor.as_strided((), ()), waits=True)
        return on_host.item()


def _fill(tensor: torch.Tensor, value: Any = 0) -> torch.Tensor:
    with clock.hidden(), unobserved():
        is_unreachable = library.host_view(tensor._cdata) is None
        if not ((is_unreachable or tensor.nbytes >= LAZY_ZERO_BYTES) and _is_plain(tensor)):
            return _fill_on_host(tensor, value)
        element = torch.full((1,), value, dtype=tensor.dtype, device="cpu")
        if not element.view(torch.uint8).any():
            arguments = "cudaMemsetAsync", tensor.data_ptr(), 0, tensor.nbytes
        elif is_unreachable and tensor.itemsize in MEMSETS:
            memset, bits = MEMSETS[tensor.itemsize]
            arguments = memset, tensor.data_ptr(), element.view(bits).item(), tensor.numel()
        else:
            return _fill_on_host(tensor, value)
        with device.on(tensor.device.index):
            device.call(*arguments, device.current_stream())
    return tensor


def install() -> None:
    register("aten::fill_.Scalar", _fill)
    register("aten::zero_", _fill)
    register("aten::copy_", _copy)
    register("aten::_local_scalar_dense", _item)
