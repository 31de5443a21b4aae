"""How an exercise's script gets its inputs from the grader, and hands in its results."""

from collections.abc import Sequence

import torch
from torch.utils.data import Dataset

from warpcamp import clock, runtime
from warpcamp.pytorch import loader

__all__ = ["Samples", "input", "output", "size"]


def size(name: str) -> int:
    """One of the sizes that the task names."""
    return runtime.library.warpcampSize(name.encode())


def input(name: str, shape: Sequence[int], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """An input, on the host. Its elements are float32 or int32."""
    if dtype not in (torch.float32, torch.int32):
        raise TypeError(f"an input's elements are float32 or int32, not {dtype}")
    tensor = torch.empty(tuple(shape), dtype=dtype, device="cpu")
    runtime.call("warpcampInput", name.encode(), tensor.data_ptr(), tensor.numel(), 0)
    return tensor


def output(name: str, tensor: torch.Tensor) -> None:
    """Hands in a result, from the host or from the GPU."""
    values = tensor.detach().float().cpu().contiguous()
    runtime.call("warpcampOutput", name.encode(), values.data_ptr(), values.numel(), 0)


class Samples(Dataset[tuple[torch.Tensor, int]]):
    """The inputs `features` and `labels`, as if each sample were read from a disk."""

    def __init__(self, features: int) -> None:
        count = size("samples")
        self._seconds = 1e-9 * size("read_nanoseconds")
        self._features = input("features", [count, features])
        self._labels = input("labels", [count], torch.int32).tolist()

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[torch.Tensor, int]]:
        clock.sleep(len(indices) * self._seconds)
        return [(self._features[index], self._labels[index]) for index in indices]


# A script that is being graded has no shared memory for workers to use. It is
# the same under `warpcamp run`.
loader.keep_workers_in_process()
