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

// TODO: a kernel for the gradients of `gate` and `up`.
"""

# NVRTC takes a second, where `load_inline` spends a minute on PyTorch's headers.
forward_kernel = torch.cuda._compile_kernel(SOURCE, "swiglu_forward")


@torch.library.custom_op("course::swiglu", mutates_args=(), device_types="cuda")
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    n = gate.numel()
    y = gate.new_empty(gate.shape)
    blocks = (n + THREADS - 1) // THREADS
    forward_kernel(grid=(blocks, 1, 1), block=(THREADS, 1, 1), args=[n, gate, up, y])
    return y


# TODO: tell tracing the result's shape, and autograd its gradients.


if __name__ == "__main__":
    gate, up = torch.randn(2, 3, 4, device="cuda")
    print(swiglu(gate, up) - torch.nn.functional.silu(gate) * up)
