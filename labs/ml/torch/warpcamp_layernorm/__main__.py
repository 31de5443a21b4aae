"""`python -m warpcamp_layernorm` compares the operator with PyTorch's: results, and then time."""

import os
import sys
from collections.abc import Callable

import torch
from torch import Tensor

from . import layer_norm

LayerNormFunction = Callable[[Tensor, list[int], Tensor, Tensor], Tensor]

# One comes twice, to show a kernel that leaves something behind in a __device__ variable.
SHAPES = [(1, 5), (7, 33), (3, 5, 768), (3, 5, 768), (9, 4100)]
TOLERANCE = 1e-4
# Under `warpcamp run` the GPU is emulated: slow to run, and its clock is exact.
IS_EMULATED = "WARPCAMP_EMULATOR_SOCKET" in os.environ
TIMED_SHAPE = (512, 1024) if IS_EMULATED else (16384, 1024)
ROUNDS = 1 if IS_EMULATED else 50
BASIS = "predicted" if IS_EMULATED else "measured"


def inputs(shape: tuple[int, ...], device: str) -> list[Tensor]:
    """x, weight, bias and dy."""
    return [torch.randn(size, device=device) for size in [shape, shape[-1:], shape[-1:], shape]]


def both_passes(function: LayerNormFunction, tensors: list[Tensor]) -> list[Tensor]:
    """y, dx, dweight and dbias."""
    x, weight, bias = (tensor.detach().requires_grad_() for tensor in tensors[:3])
    y = function(x, [x.shape[-1]], weight, bias)
    return [y.detach(), *torch.autograd.grad(y, [x, weight, bias], tensors[3])]


def agrees(shape: tuple[int, ...], device: str) -> bool:
    """Prints each result's largest error, relative to its largest value, against float64."""
    tensors = inputs(shape, device)
    ours = both_passes(layer_norm, tensors)
    right = both_passes(torch.nn.functional.layer_norm, [tensor.double() for tensor in tensors])
    errors = [
        float((one - other).abs().max() / other.abs().max().clamp(min=1))
        for one, other in zip(ours, right, strict=True)
    ]
    is_right = all(error <= TOLERANCE for error in errors)
    figures = "".join(f"{error:10.1e}" for error in errors)
    print(f"{shape!s:14}{figures}  {'right' if is_right else 'WRONG'}")
    return is_right


def milliseconds(function: LayerNormFunction, tensors: list[Tensor]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    both_passes(function, tensors)
    start.record()
    for _ in range(ROUNDS):
        both_passes(function, tensors)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / ROUNDS


def main() -> int:
    if not torch.cuda.is_available():
        print("PyTorch finds no GPU. `warpcamp run -m` emulates one for a module.", file=sys.stderr)
        return 2
    torch.manual_seed(0)
    print(f"{'error':14}" + "".join(f"{name:>10}" for name in ["y", "dx", "dweight", "dbias"]))
    verdicts = [agrees(shape, "cuda") for shape in SHAPES]
    if not all(verdicts):
        return 1

    tensors = inputs(TIMED_SHAPE, "cuda")
    print(f"\nBoth passes of {TIMED_SHAPE} on {torch.cuda.get_device_name()}, Python included:")
    print(f"  yours      {milliseconds(layer_norm, tensors):.3f} ms, {BASIS}")
    print(f"  PyTorch's  {milliseconds(torch.nn.functional.layer_norm, tensors):.3f} ms, {BASIS}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
