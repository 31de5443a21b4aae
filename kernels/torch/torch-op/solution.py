from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

THREADS = 256

SOURCE = r"""
__global__ void swiglu_forward(int n, const float* gate, const float* up, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sigmoid = 1 / (1 + expf(-gate[i]));
  y[i] = gate[i] * sigmoid * up[i];
}

// Working the sigmoid out again is cheaper than reading it from memory.
__global__ void swiglu_backward(int n, const float* dy, const float* gate, const float* up,
                                float* dgate, float* dup) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sigmoid = 1 / (1 + expf(-gate[i]));
  dgate[i] = dy[i] * up[i] * sigmoid * (1 + gate[i] * (1 - sigmoid));
  dup[i] = dy[i] * gate[i] * sigmoid;
}
"""

# NVRTC takes a second, where `load_inline` spends a minute on PyTorch's headers.
forward_kernel = torch.cuda._compile_kernel(SOURCE, "swiglu_forward")
backward_kernel = torch.cuda._compile_kernel(SOURCE, "swiglu_backward")


def launch(kernel: Callable[..., None], inputs: list[Tensor], outputs: list[Tensor]) -> None:
    n = inputs[0].numel()
    # A grid of no blocks is an error.
    if n > 0:
        blocks = (n + THREADS - 1) // THREADS
        dense = [tensor.contiguous() for tensor in inputs]
        kernel(grid=(blocks, 1, 1), block=(THREADS, 1, 1), args=[n, *dense, *outputs])


def new_result(gate: Tensor, up: Tensor) -> Tensor:
    # Not `empty_like`, which would keep a transposed input's strides.
    return gate.new_empty(gate.shape)


def new_gradients(dy: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    return gate.new_empty(gate.shape), up.new_empty(up.shape)


@torch.library.custom_op("course::swiglu", mutates_args=(), device_types="cuda")
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    y = new_result(gate, up)
    launch(forward_kernel, [gate, up], [y])
    return y


# An operator too, so that the backward pass can be traced.
@torch.library.custom_op("course::swiglu_backward", mutates_args=(), device_types="cuda")
def swiglu_backward(dy: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    dgate, dup = new_gradients(dy, gate, up)
    launch(backward_kernel, [dy, gate, up], [dgate, dup])
    return dgate, dup


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def gradients(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor]:
    return swiglu_backward(dy, *ctx.saved_tensors)


swiglu.register_fake(new_result)
swiglu_backward.register_fake(new_gradients)
swiglu.register_autograd(gradients, setup_context=save_inputs)


if __name__ == "__main__":
    gate, up = torch.randn(2, 3, 4, device="cuda")
    print(swiglu(gate, up) - torch.nn.functional.silu(gate) * up)
