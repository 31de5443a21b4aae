"""PyTorch's operators in a check: `solve` may make, view, fill and copy tensors, and no more.

The runtime enforces that, since no tensor's bytes are mapped into this process. Refusing here too
gives the finding the operator's name.
"""

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from warpcamp.pytorch.operands import Operands, Role
from warpcamp.pytorch.operators import Operator
from warpcamp.pytorch.tensors import is_dense
from warpcamp.solve.failures import RefusedError

_is_solving = False


def start_solving() -> None:
    """Until now the file has had no data, so it could use any operator."""
    global _is_solving
    _is_solving = True


def _compile_later(function: Any = None, **_: Any) -> Any:
    """A file may keep a compiled function for comparison, if `solve` does not call it."""

    def run(*arguments: Any, **named: Any) -> Any:
        if _is_solving:
            raise RefusedError("library", "torch.compile")
        return function(*arguments, **named)

    return run if function else _compile_later


def _run(operator: Operator, operands: Operands, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if all(role is Role.WRITE and is_dense(tensor) for tensor, _, role in operands.all):
        results = operator._compute(operands, args, kwargs)
    elif _is_solving:
        raise RefusedError("library", operator.name)
    else:
        operands.fetch_foreign()
        results = operator._compute(operands, args, kwargs)
        operands.foreign = [it for it in operands.foreign if not is_dense(it.tensor)]
        operands.return_foreign()
    for tensor, view, role in operands.all:
        if role is not Role.READ and is_dense(tensor):
            (tensor if tensor.shape == view.shape else tensor.resize_(view.shape)).copy_(view)
    if not operator.has_own_results:
        return results
    return tree_map_only(torch.Tensor, lambda result: result.to(operands.device), results)


def install() -> None:
    Operator._run = _run  # type: ignore[method-assign, assignment]
    torch.compile = _compile_later
    # Printing a tensor takes operators, which may run on a copy.
    describe = torch.Tensor.__repr__
    torch.Tensor.__repr__ = lambda tensor, **named: describe(tensor.cpu(), **named)
