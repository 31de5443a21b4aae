"""A program for each query of each head. The keys and values go by in tiles."""

import torch
import triton
import triton.language as tl

DIM = tl.constexpr(64)
KEYS = tl.constexpr(64)  # in a tile


@triton.jit
def attention(heads, kv_heads, q, k, v, out):
    head = tl.program_id(0)
    token = tl.program_id(1)
    kv_head = head // (heads // kv_heads)
    dims = tl.arange(0, DIM)
    query = tl.load(q + (token * heads + head) * DIM + dims).to(tl.float32) / 8

    top = -float("inf")
    total = 0.0
    mix = tl.zeros((DIM,), tl.float32)
    for first in range(0, token + 1, KEYS):
        others = first + tl.arange(0, KEYS)
        is_seen = others <= token
        offsets = (others[:, None] * kv_heads + kv_head) * DIM + dims[None, :]
        keys = tl.load(k + offsets, mask=is_seen[:, None], other=0.0)
        values = tl.load(v + offsets, mask=is_seen[:, None], other=0.0)

        scores = tl.where(is_seen, tl.sum(keys * query[None, :], axis=1), -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=0))
        shrink = tl.exp(top - new_top)
        weights = tl.exp(scores - new_top)
        total = total * shrink + tl.sum(weights, axis=0)
        mix = mix * shrink + tl.sum(weights[:, None] * values, axis=0)
        top = new_top

    tl.store(out + (token * heads + head) * DIM + dims, mix / total)


def solve(
    n: int,
    heads: int,
    kv_heads: int,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    out: torch.Tensor,
) -> None:
    attention[(heads, n)](heads, kv_heads, q, k, v, out)
