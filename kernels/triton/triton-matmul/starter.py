"""A program for each tile of c, row by row."""

import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"TILE_M": 32, "TILE_N": 32, "TILE_K": 16}, num_warps=2, num_stages=1),
]


@triton.autotune(CONFIGS, key=["m", "n", "k"])
@triton.jit
def matmul(m, n, k, a, b, c, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
    tile_row = tl.program_id(0) // tl.cdiv(n, TILE_N)
    tile_col = tl.program_id(0) % tl.cdiv(n, TILE_N)

    rows = tile_row * TILE_M + tl.arange(0, TILE_M)[:, None]
    cols = tile_col * TILE_N + tl.arange(0, TILE_N)[None, :]
    depths = tl.arange(0, TILE_K)
    a += rows * k + depths[None, :]
    b += depths[:, None] * n + cols

    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for first in range(0, k, TILE_K):
        # Zeros past an edge add nothing to the sums.
        a_tile = tl.load(a, mask=(rows < m) & (depths[None, :] < k - first), other=0.0)
        b_tile = tl.load(b, mask=(cols < n) & (depths[:, None] < k - first), other=0.0)
        sums = tl.dot(a_tile, b_tile, sums)
        a += TILE_K
        b += TILE_K * n
    tl.store(c + rows * n + cols, sums, mask=(rows < m) & (cols < n))


def solve(m: int, n: int, k: int, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    def grid(tiles: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(m, tiles["TILE_M"]) * triton.cdiv(n, tiles["TILE_N"]),)

    matmul[grid](m, n, k, a, b, c)
