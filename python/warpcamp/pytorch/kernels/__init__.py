"""What computes each operator on the host: PyTorch's CPU kernel, unless that will not do."""

from collections.abc import Callable
from typing import Any

import torch

from warpcamp.pytorch import costs
from warpcamp.pytorch.kernels import attention, precision, recurrent

Kernel = Callable[..., Any]

# For the operators that only a GPU has, or that take more there.
OWN: dict[str, Kernel] = {
    "aten::_scaled_dot_product_flash_attention": attention.flash,
    "aten::_scaled_dot_product_flash_attention_backward": attention.flash_backward,
    "aten::_scaled_dot_product_efficient_attention": attention.efficient,
    "aten::_scaled_dot_product_efficient_attention_backward": attention.efficient_backward,
    "aten::_thnn_fused_lstm_cell": recurrent.lstm_cell,
    "aten::_thnn_fused_lstm_cell_backward_impl": recurrent.lstm_cell_backward,
    "aten::_thnn_fused_gru_cell": recurrent.gru_cell,
    "aten::_thnn_fused_gru_cell_backward": recurrent.gru_cell_backward,
    "aten::_softmax.out": precision.softmax(torch.softmax),
    "aten::_log_softmax.out": precision.softmax(torch.log_softmax),
    "aten::_softmax_backward_data.out": precision.softmax_backward(torch._softmax_backward_data),
    "aten::_log_softmax_backward_data.out": precision.softmax_backward(
        torch._log_softmax_backward_data
    ),
    "aten::mm.dtype": precision.product(torch.mm),
    "aten::bmm.dtype": precision.product(torch.bmm),
    "aten::addmm.dtype": precision.product(torch.addmm),
    "aten::baddbmm.dtype": precision.product(torch.baddbmm),
}


def for_host(name: str, cpu_kernel: Kernel) -> Kernel:
    """`name` has its overload, as in `aten::add.out`."""
    if name in OWN:
        return OWN[name]
    base_name = name.partition(".")[0]
    if base_name in costs.PRODUCTS or base_name in costs.CONVOLUTIONS:
        return precision.in_float32(cpu_kernel)
    return precision.in_float32_if_lacking(cpu_kernel)
