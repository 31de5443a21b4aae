"""Each program adds a few elements, whether or not they exist."""

import torch
import triton
import triton.language as tl

BLOCK = 32


@triton.jit
def add(n, a, b, c, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(a + offsets) + tl.load(b + offsets)
    tl.store(c + offsets, total)


def solve(n: int, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    add[(triton.cdiv(n, BLOCK),)](n, a, b, c, BLOCK=BLOCK)
