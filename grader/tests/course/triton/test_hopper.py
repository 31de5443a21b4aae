"""Triton's output for an H100, which is known to be right on hardware, against the CPU."""

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

# Rows, columns and depth of a tile, and warps.
TILES = [(64, 64, 32, 4), (128, 128, 64, 4), (128, 256, 64, 8), (64, 32, 128, 4)]
TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn, torch.int8]


@triton.jit
def by_pointers(x, w, y, k, n, w_strides, tile: tl.constexpr, sum_type: tl.constexpr):
    rows = tl.program_id(0) * tile[0] + tl.arange(0, tile[0])[:, None]
    cols = tl.program_id(1) * tile[1] + tl.arange(0, tile[1])[None, :]
    sums = tl.zeros((tile[0], tile[1]), sum_type)
    for first in range(0, k, tile[2]):
        along = first + tl.arange(0, tile[2])
        left = tl.load(x + rows * k + along[None, :])
        right = tl.load(w + along[:, None] * w_strides[0] + cols * w_strides[1])
        sums = tl.dot(left, right, sums, out_dtype=sum_type)
    tl.store(y + rows * n + cols, sums)


@triton.jit
def by_descriptors(x, w, y, k):
    height: tl.constexpr = y.block_shape[0]
    width: tl.constexpr = y.block_shape[1]
    row = tl.program_id(0) * height
    col = tl.program_id(1) * width
    sums = tl.zeros((height, width), y.dtype)
    for along in range(0, k, x.block_shape[1]):
        sums = tl.dot(x.load([row, along]), w.load([col, along]).T, sums, out_dtype=y.dtype)
    y.store([row, col], sums)


@triton.jit
def by_own_descriptors(x, w, y, m, n, k):
    x_tiles = tl.make_tensor_descriptor(x, [m, k], [k, 1], [64, 64])
    w_tiles = tl.make_tensor_descriptor(w, [n, k], [k, 1], [64, 64])
    y_tiles = tl.make_tensor_descriptor(y, [m, n], [n, 1], [64, 64])
    by_descriptors(x_tiles, w_tiles, y_tiles, k)


@triton.jit
def rows_of(matrix, first, count: tl.constexpr, width: tl.constexpr, is_mapped: tl.constexpr):
    if is_mapped:
        rows = matrix.load([first, 0])
    else:
        starts = (first + tl.arange(0, count)) * width
        rows = tl.load(matrix + starts[:, None] + tl.arange(0, width)[None, :])
    return rows


@triton.jit
def attend(q, k, v, out, length, tile: tl.constexpr, is_mapped: tl.constexpr):
    first = tl.program_id(0) * tile[0]
    queries = rows_of(q, first, tile[0], tile[2], is_mapped)
    peak = tl.full((tile[0],), -1e30, tl.float32)
    weight = tl.zeros((tile[0],), tl.float32)
    mixed = tl.zeros((tile[0], tile[2]), tl.float32)
    for start in range(0, length, tile[1]):
        scores = tl.dot(queries, rows_of(k, start, tile[1], tile[2], is_mapped).T)
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares = tl.exp(scores - higher[:, None])
        fading = tl.exp(peak - higher)
        values = rows_of(v, start, tile[1], tile[2], is_mapped)
        mixed = tl.dot(shares.to(values.dtype), values, mixed * fading[:, None])
        weight = weight * fading + tl.sum(shares, 1)
        peak = higher
    places = (first + tl.arange(0, tile[0]))[:, None] * tile[2] + tl.arange(0, tile[2])[None, :]
    tl.store(out + places, mixed / weight[:, None])


def operands(m, n, k, dtype):
    """Small whole numbers, whose products are exact in every type."""
    torch.manual_seed(0)
    x, w = torch.randint(-3, 4, (m, k)), torch.randint(-3, 4, (n, k))
    right = (x @ w.T).to(torch.int32 if dtype == torch.int8 else torch.float32)
    return x.to(dtype).cuda(), w.to(dtype).cuda(), torch.empty_like(right, device="cuda"), right


def expect(kernel, *instructions):
    assert all(instruction in kernel.asm["ptx"] for instruction in instructions)


def every_type_and_every_tile():
    each_type = [(dtype, TILES[1]) for dtype in TYPES]
    return each_type + [(torch.float16, tile) for tile in TILES if tile != TILES[1]]


@pytest.mark.parametrize(("dtype", "tile"), every_type_and_every_tile())
def test_a_product_by_pointers(dtype, tile):
    m, n, k = 2 * tile[0], tile[1], 5 * tile[2]
    x, w, y, right = operands(m, n, k, dtype)
    # Only 16-bit factors can be read across their rows.
    w = w.T.contiguous() if dtype.itemsize == 2 else w.T
    sum_type = tl.int32 if dtype == torch.int8 else tl.float32
    kernel = by_pointers[(2, 1)](x, w, y, k, n, w.stride(), tile[:3], sum_type, num_warps=tile[3])
    expect(kernel, "wgmma")
    assert torch.equal(y.cpu(), right)


@pytest.mark.parametrize(("dtype", "tile"), every_type_and_every_tile())
def test_a_product_by_descriptors(dtype, tile):
    height, width, depth, warps = tile
    m, n, k = height + 5, width + 16, 4 * depth + 16
    x, w, y, right = operands(m, n, k, dtype)
    boxes = [(x, [height, depth]), (w, [width, depth]), (y, [height, width])]
    maps = [TensorDescriptor.from_tensor(*box) for box in boxes]
    kernel = by_descriptors[(2, 2)](*maps, k, num_warps=warps, num_stages=2)
    expect(kernel, "wgmma", "cp.async.bulk.tensor")
    assert torch.equal(y.cpu(), right)


def test_a_product_by_descriptors_that_the_kernel_makes():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x, w, y, right = operands(70, 80, 200, torch.bfloat16)
    expect(by_own_descriptors[(2, 2)](x, w, y, 70, 80, 200), "wgmma", "tensormap.replace")
    assert torch.equal(y.cpu(), right)


@pytest.mark.parametrize("is_mapped", [False, True])
@pytest.mark.parametrize(
    ("dtype", "tile"), [(torch.float16, (128, 64, 64, 4)), (torch.bfloat16, (128, 32, 128, 8))]
)
def test_attention(dtype, tile, is_mapped):
    torch.manual_seed(0)
    length, width = 256, tile[2]
    q, k, v = (torch.randn(length, width).mul(0.5).to(dtype) for _ in range(3))
    right = (q.float() @ k.float().T).softmax(-1) @ v.float()
    inputs = [matrix.cuda() for matrix in (q, k, v)]
    if is_mapped:
        heights = (tile[0], tile[1], tile[1])
        boxes = zip(inputs, heights, strict=True)
        inputs = [TensorDescriptor.from_tensor(matrix, [rows, width]) for matrix, rows in boxes]
    out = torch.empty(length, width, device="cuda")
    kernel = attend[(2,)](*inputs, out, length, tile[:3], is_mapped, num_warps=tile[3])
    expect(kernel, "wgmma")
    torch.testing.assert_close(out.cpu(), right, atol=5e-3, rtol=0)
