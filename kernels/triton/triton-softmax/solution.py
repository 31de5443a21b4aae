"""A program for each row, which it reads in pieces: the online softmax."""

import torch
import triton
import triton.language as tl

BLOCK = 2048


@triton.jit
def softmax(cols, x, y, BLOCK: tl.constexpr):
    x += tl.program_id(0) * cols
    y += tl.program_id(0) * cols

    top = -float("inf")
    total = 0.0
    for first in range(0, cols, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        # The maximum ignores -inf, and its exp is 0.
        values = tl.load(x + columns, mask=columns < cols, other=-float("inf"))
        new_top = tl.maximum(top, tl.max(values, axis=0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(values - new_top), axis=0)
        top = new_top

    # The row is still in the cache.
    for first in range(0, cols, BLOCK):
        columns = first + tl.arange(0, BLOCK)
        values = tl.load(x + columns, mask=columns < cols)
        tl.store(y + columns, tl.exp(values - top) / total, mask=columns < cols)


def solve(rows: int, cols: int, x: torch.Tensor, y: torch.Tensor) -> None:
    softmax[(rows,)](cols, x, y, BLOCK=BLOCK, num_warps=8)
