"""Tries the operator of `torch-op`."""

import torch

from warpcamp import data
from warpcamp.graded import refuse

if not hasattr(torch.ops.course, "swiglu"):
    refuse("the file registers no operator called `course::swiglu`")
swiglu = torch.ops.course.swiglu.default
shape = data.size("rows"), data.size("columns")


def transposed(tensor: torch.Tensor) -> torch.Tensor:
    """The same elements, column by column in memory."""
    return tensor.t().contiguous().t()


def both_passes(gate: torch.Tensor, up: torch.Tensor, dy: torch.Tensor) -> list[torch.Tensor]:
    inputs = [gate.detach().requires_grad_(), up.detach().requires_grad_()]
    y = swiglu(*inputs)
    if y.shape != gate.shape:
        refuse(f"for inputs of shape {tuple(gate.shape)}, the result's is {tuple(y.shape)}")
    try:
        return [y, *torch.autograd.grad(y, inputs, dy)]
    except RuntimeError as error:
        refuse("autograd cannot take the operator's gradients", error)


both_passes(*torch.ones(3, 2, 3, device="cuda"))
both_passes(*torch.ones(3, 0, 3, device="cuda"))
for layout in [torch.clone, transposed]:
    samples = [layout(torch.randn(5, 7, device="cuda")).requires_grad_() for _ in range(2)]
    verdicts = torch.library.opcheck(swiglu, tuple(samples), raise_exception=False)
    for test, verdict in verdicts.items():
        if isinstance(verdict, Exception):
            refuse(f"the operator fails opcheck's `{test}`", verdict)
torch.cuda.synchronize()

# A kernel that is launched in any other stream than this one races with the copies.
with torch.cuda.stream(torch.cuda.Stream()):
    tensors = [data.input(name, shape).cuda() for name in ["gate", "up", "dy"]]
    for name, result in zip(["y", "dgate", "dup"], both_passes(*tensors), strict=True):
        data.output(name, result)
    results = both_passes(*map(transposed, tensors))
    for name, result in zip(["y", "dgate", "dup"], results, strict=True):
        data.output(f"{name}_of_transposed", result)
