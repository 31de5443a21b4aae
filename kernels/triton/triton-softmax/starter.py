"""A program for each row, which it holds in one block."""

import torch
import triton
import triton.language as tl

BLOCK = 4096


@triton.jit
def softmax(cols, x, y, BLOCK: tl.constexpr):
    x += tl.program_id(0) * cols
    y += tl.program_id(0) * cols
    columns = tl.arange(0, BLOCK)
    values = tl.load(x + columns, mask=columns < cols, other=0.0)
    powers = tl.exp(values - tl.max(values, axis=0))
    tl.store(y + columns, powers / tl.sum(powers, axis=0), mask=columns < cols)


def solve(rows: int, cols: int, x: torch.Tensor, y: torch.Tensor) -> None:
    softmax[(rows,)](cols, x, y, BLOCK=BLOCK, num_warps=8)
