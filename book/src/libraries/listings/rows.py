"""A softmax in Triton."""

import torch
import triton
import triton.language as tl


# ANCHOR: kernel
@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, columns: tl.int32, WIDTH: tl.constexpr) -> None:
    row = tl.program_id(0)
    column = tl.arange(0, WIDTH)
    inside = column < columns
    values = tl.load(x + row * columns + column, mask=inside, other=-float("inf"))
    powers = tl.exp(values - tl.max(values, axis=0))
    tl.store(y + row * columns + column, powers / tl.sum(powers, axis=0), mask=inside)
    # ANCHOR_END: kernel


x = torch.randn(4, 1000, device="cuda")
y = torch.empty_like(x)
# ANCHOR: launch
rows, columns = x.shape
softmax[(rows,)](x, y, columns, WIDTH=triton.next_power_of_2(columns))
# ANCHOR_END: launch
torch.testing.assert_close(y, torch.softmax(x, dim=1))
print("the same as torch.softmax")
