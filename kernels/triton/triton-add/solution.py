"""Each program adds 1024 elements, and a mask keeps the last one within the vectors."""

import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def add(n, a, b, c, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    total = tl.load(a + offsets, mask=inside) + tl.load(b + offsets, mask=inside)
    tl.store(c + offsets, total, mask=inside)


def solve(n: int, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    add[(triton.cdiv(n, BLOCK),)](n, a, b, c, BLOCK=BLOCK)
