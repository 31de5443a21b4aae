"""A CUDA kernel as an operator of PyTorch's. The first run spends a while compiling it."""

import torch
from torch.autograd.function import FunctionCtx
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
// ANCHOR: cpp
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

__global__ void square_kernel(int64_t n, const float* x, float* y) {
  int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * x[i];
}

at::Tensor square(at::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.scalar_type() == at::kFloat, "needs a CUDA float tensor");
  c10::cuda::CUDAGuard guard(x.device());
  x = x.contiguous();
  at::Tensor y = at::empty_like(x);
  int64_t n = x.numel();
  if (n == 0) return y;
  square_kernel<<<(n + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
      n, x.data_ptr<float>(), y.data_ptr<float>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

TORCH_LIBRARY(course, m) {
  m.def("square(Tensor x) -> Tensor");
  m.impl("square", c10::kCUDA, square);
}
// ANCHOR_END: cpp
"""

# ANCHOR: python
load_inline("square", "", SOURCE, is_python_module=False, no_implicit_headers=True)
square = torch.ops.course.square.default


@torch.library.register_fake("course::square")
def new_result(x: torch.Tensor) -> torch.Tensor:
    return x.new_empty(x.shape)  # the result's shape, for tracing


def keep(ctx: FunctionCtx, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs)


def backward(ctx: FunctionCtx, gradient: torch.Tensor) -> torch.Tensor:
    return 2 * ctx.saved_tensors[0] * gradient


torch.library.register_autograd("course::square", backward, setup_context=keep)
# ANCHOR_END: python

x = torch.arange(6.0, device="cuda").view(2, 3).t().requires_grad_()
y = square(x)
y.sum().backward()
print("squares  ", y.tolist())
print("gradients", x.grad.tolist())
print("opcheck  ", *set(torch.library.opcheck(square, (x,)).values()))
