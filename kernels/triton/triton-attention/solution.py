"""FlashAttention: a program keeps a tile of queries, and the keys and values go by in tiles."""

import torch
import triton
import triton.language as tl

DIM = tl.constexpr(64)
QUERIES = tl.constexpr(128)  # of a program
KEYS = tl.constexpr(64)  # in a tile
# 1 / sqrt(DIM), and log2(e), since the hardware's exponential is in base 2.
SCALE = tl.constexpr(0.125 * 1.4426950408889634)


@triton.jit
def attend(state, queries, tokens, k, v, step, n, start, end, ON_DIAGONAL: tl.constexpr):
    """Takes the keys from start to end into each query's maximum, sum and mix of values."""
    top, total, mix = state
    for first in range(start, end, KEYS):
        others = first + tl.arange(0, KEYS)
        offsets = others[:, None] * step + tl.arange(0, DIM)[None, :]
        if ON_DIAGONAL:
            keys = tl.load(k + offsets, mask=others[:, None] < n, other=0.0)
            values = tl.load(v + offsets, mask=others[:, None] < n, other=0.0)
        else:
            keys = tl.load(k + offsets)
            values = tl.load(v + offsets)

        scores = tl.dot(queries, tl.trans(keys))
        if ON_DIAGONAL:
            scores = tl.where(others[None, :] <= tokens[:, None], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1) * SCALE)
        shrink = tl.exp2(top - new_top)
        weights = tl.exp2(scores * SCALE - new_top[:, None])
        total = total * shrink + tl.sum(weights, axis=1)
        mix = tl.dot(weights.to(tl.bfloat16), values, mix * shrink[:, None])
        top = new_top
    return top, total, mix


@triton.jit(do_not_specialize=["n", "heads", "kv_heads"])
def attention(n, heads, kv_heads, q, k, v, out):
    head = tl.program_id(0)
    # The last queries have the most keys, so they start first.
    first = (tl.num_programs(1) - 1 - tl.program_id(1)) * QUERIES
    tokens = first + tl.arange(0, QUERIES)
    offsets = (tokens[:, None] * heads + head) * DIM + tl.arange(0, DIM)[None, :]
    queries = tl.load(q + offsets, mask=tokens[:, None] < n, other=0.0)
    k += head // (heads // kv_heads) * DIM
    v += head // (heads // kv_heads) * DIM
    step = kv_heads * DIM

    top = tl.full((QUERIES,), -float("inf"), tl.float32)
    state = top, tl.zeros_like(top), tl.zeros((QUERIES, DIM), tl.float32)
    state = attend(state, queries, tokens, k, v, step, n, 0, first, False)
    end = tl.minimum(first + QUERIES, n)
    _, total, mix = attend(state, queries, tokens, k, v, step, n, first, end, True)
    tl.store(out + offsets, mix / total[:, None], mask=tokens[:, None] < n)


def solve(
    n: int,
    heads: int,
    kv_heads: int,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    out: torch.Tensor,
) -> None:
    grid = (heads, triton.cdiv(n, QUERIES.value))
    attention[grid](n, heads, kv_heads, q, k, v, out, num_warps=4, num_stages=3)
