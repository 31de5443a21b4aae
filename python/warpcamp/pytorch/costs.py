"""The bytes that an operator moves and the operations that it does, from which warpcamp times it.

An operator reads each input once and writes each output once. Only products, convolutions and
attention have their arithmetic counted: memory sets the time of nearly all others.
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from warpcamp.pytorch.operands import Operand, Role


class Pipe(enum.IntEnum):
    """As the runtime numbers them."""

    FP32 = 0
    FP64 = 1
    TF32 = 2
    HALF = 3


class Work(NamedTuple):
    bytes: int
    operations: int
    pipe: Pipe


# Each product, with the position of its left factor among its arguments. The right one follows.
PRODUCTS = {
    "aten::mm": 0,
    "aten::bmm": 0,
    "aten::dot": 0,
    "aten::_int_mm": 0,
    "aten::_scaled_mm": 0,
    "aten::addmm": 1,
    "aten::addmv": 1,
    "aten::addbmm": 1,
    "aten::baddbmm": 1,
    "aten::_addmm_activation": 1,
}
CONVOLUTIONS = ("aten::convolution", "aten::convolution_backward")
# Each form of attention, with the positions of its query and of `is_causal`, and its products.
ATTENTION = {
    "aten::_scaled_dot_product_flash_attention": (0, 4, 2),
    "aten::_scaled_dot_product_flash_attention_backward": (1, 11, 5),
    "aten::_scaled_dot_product_efficient_attention": (0, 6, 2),
    "aten::_scaled_dot_product_efficient_attention_backward": (1, 11, 5),
}
# These use only as much of their first operand as their other operands come to.
PARTIAL = {
    "aten::gather",
    "aten::index",
    "aten::index_select",
    "aten::nll_loss_forward",
    "aten::take",
    "aten::_index_put_impl_",
}


def _pipe(dtype: torch.dtype, setting: str) -> Pipe:
    """`setting` names the one that allows TF32: `matmul` or `conv`."""
    if dtype.itemsize <= 2:
        return Pipe.HALF
    if dtype.itemsize >= 8:
        return Pipe.FP64
    allows_tf32 = torch._C._get_fp32_precision_getter("cuda", setting) == "tf32"
    return Pipe.TF32 if allows_tf32 else Pipe.FP32


def _product(name: str, args: list[Any], _: list[Operand]) -> tuple[int, Pipe]:
    left, right = args[PRODUCTS[name] :][:2]
    columns = right.size(-1) if right.dim() > 1 else 1
    return 2 * left.numel() * columns, _pipe(left.dtype, "matmul")


def _convolution(name: str, args: list[Any], operands: list[Operand]) -> tuple[int, Pipe]:
    if name == "aten::convolution":
        inputs, weight = args[:2]
        outputs = operands[-1].view
        is_transposed = args[6]
        passes = 1
    else:
        outputs, inputs, weight = args[:3]
        is_transposed = args[7]
        passes = sum(args[10][:2])
    # The whole weight is used at each position of one of the two.
    image = inputs if is_transposed else outputs
    positions = image.numel() // max(weight.size(0), 1)
    return 2 * passes * positions * weight.numel(), _pipe(weight.dtype, "conv")


def _attention(name: str, args: list[Any], _: list[Operand]) -> tuple[int, Pipe]:
    first, causal, products = ATTENTION[name]
    query, key = args[first:][:2]
    is_causal = len(args) > causal and args[causal]
    operations = 2 * products * query.numel() * key.size(-2)
    return operations // (2 if is_causal else 1), _pipe(query.dtype, "matmul")


_ARITHMETIC: dict[str, Callable[[str, list[Any], list[Operand]], tuple[int, Pipe]]] = {
    **dict.fromkeys(PRODUCTS, _product),
    **dict.fromkeys(CONVOLUTIONS, _convolution),
    **dict.fromkeys(ATTENTION, _attention),
}


def estimate(name: str, args: list[Any], operands: list[Operand], sizes: list[int]) -> Work:
    """`sizes` are the operands' bytes, where one that is broadcast counts once."""
    moved = sum(sizes)
    if name in PARTIAL:
        moved -= max(0, sizes[0] - max(sizes[1:], default=0))
    else:
        pairs = zip(operands, sizes, strict=True)
        moved += sum(size for operand, size in pairs if operand.role is Role.UPDATE)
    if name in _ARITHMETIC:
        return Work(moved, *_ARITHMETIC[name](name, args, operands))
    return Work(moved, 0, Pipe.FP32)
