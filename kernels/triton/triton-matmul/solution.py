"""A program for each tile of c, in an order that keeps a wave's tiles in the L2."""

import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"TILE_M": 64, "TILE_N": 64, "TILE_K": 32}, num_warps=4, num_stages=4),
    triton.Config({"TILE_M": 128, "TILE_N": 128, "TILE_K": 32}, num_warps=4, num_stages=4),
]
BAND = tl.constexpr(8)  # rows of tiles


@triton.autotune(CONFIGS, key=["m", "n", "k"])
@triton.jit
def matmul(m, n, k, a, b, c, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
    # Programs go down a band's rows before they move on a column. The last band may be short.
    band_tiles = BAND * tl.cdiv(n, TILE_N)
    first_row = tl.program_id(0) // band_tiles * BAND
    band_rows = tl.minimum(tl.cdiv(m, TILE_M) - first_row, BAND)
    tile_row = first_row + tl.program_id(0) % band_tiles % band_rows
    tile_col = tl.program_id(0) % band_tiles // band_rows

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
