"""Several GPUs. One process can use them all; several processes cannot share them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

WHY = (
    "each process has emulated GPUs of its own, so they cannot exchange tensors. One process can "
    "use several, with `--gpus N`; and processes can exchange CPU tensors, with the gloo backend"
)


def _refusing_nccl(initialise: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialise)
    def init_process_group(backend: str | None = None, *args: Any, **kwargs: Any) -> None:
        if backend is None or "nccl" in backend.lower():
            raise NotImplementedError(
                "warpcamp does not support DistributedDataParallel, FSDP or torch.distributed's "
                f"nccl backend: {WHY}"
            )
        initialise(backend, *args, **kwargs)

    return init_process_group


def _refusing_gpu_modules(initialise: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialise)
    def init(self: Any, module: torch.nn.Module, *args: Any, **kwargs: Any) -> None:
        if any(parameter.is_cuda for parameter in module.parameters()):
            raise NotImplementedError(f"warpcamp does not support DistributedDataParallel: {WHY}")
        initialise(self, module, *args, **kwargs)

    return init


def _broadcast(tensor: Tensor, devices: Sequence[int]) -> list[Tensor]:
    return [tensor.to(index, non_blocking=True) for index in devices]


def _broadcast_all(tensors: Sequence[Tensor], devices: Sequence[int], _: int) -> list[list[Tensor]]:
    return [[tensor.to(index, non_blocking=True) for tensor in tensors] for index in devices]


def _scatter(
    tensor: Tensor, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, _: Any
) -> list[Tensor]:
    chunks = tensor.split(list(sizes), dim) if sizes else tensor.chunk(len(devices), dim)
    return [chunk.to(index) for chunk, index in zip(chunks, devices, strict=False)]


def _gather(tensors: Sequence[Tensor], dim: int, destination: int | None) -> Tensor:
    target = "cpu" if destination == -1 else torch.device("cuda", destination)
    return torch.cat([tensor.to(target) for tensor in tensors], dim)


def install() -> None:
    # What `torch.nn.DataParallel` is written on.
    vars(torch._C).update(
        _broadcast=_broadcast,
        _broadcast_coalesced=_broadcast_all,
        _scatter=_scatter,
        _gather=_gather,
    )
    torch.cuda.nccl.is_available = lambda tensors: False

    wrapper = torch.nn.parallel.DistributedDataParallel
    wrapper.__init__ = _refusing_gpu_modules(wrapper.__init__)
    if torch.distributed.is_available():
        c10d = torch.distributed.distributed_c10d
        c10d.init_process_group = _refusing_nccl(c10d.init_process_group)
        torch.distributed.init_process_group = c10d.init_process_group
