"""The fused cells that LSTMs and GRUs use on a GPU.

Each forward function saves, in a workspace, what its backward function needs.
"""

import torch
from torch import Tensor


def _plus(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _plus(from_input, input_bias) + _plus(from_hidden, hidden_bias)
    inward, forget, candidate, outward = gates.chunk(4, dim=1)
    inward.sigmoid_()
    forget.sigmoid_()
    candidate.tanh_()
    outward.sigmoid_()
    new_cell = forget * cell + inward * candidate
    return outward * new_cell.tanh(), new_cell, gates


def lstm_cell_backward(
    of_hidden: Tensor | None,
    of_new_cell: Tensor | None,
    cell: Tensor,
    new_cell: Tensor,
    workspace: Tensor,
    has_bias: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    inward, forget, candidate, outward = workspace.chunk(4, dim=1)
    squashed = new_cell.tanh()
    if of_hidden is None:
        of_hidden = torch.zeros_like(cell)
    total = _plus(of_hidden * outward * (1 - squashed * squashed), of_new_cell)
    parts = [
        total * candidate * inward * (1 - inward),
        total * cell * forget * (1 - forget),
        total * inward * (1 - candidate * candidate),
        of_hidden * squashed * outward * (1 - outward),
    ]
    of_gates = torch.cat(parts, dim=1)
    return of_gates, total * forget, of_gates.sum(0) if has_bias else None


def gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    input_reset, input_update, input_new = _plus(from_input, input_bias).chunk(3, dim=1)
    hidden_reset, hidden_update, hidden_new = _plus(from_hidden, hidden_bias).chunk(3, dim=1)
    reset = (input_reset + hidden_reset).sigmoid()
    update = (input_update + hidden_update).sigmoid()
    new = (input_new + reset * hidden_new).tanh()
    workspace = torch.cat([reset, update, new, hidden, hidden_new], dim=1)
    return new + update * (hidden - new), workspace


def gru_cell_backward(grad: Tensor, workspace: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    reset, update, new, hidden, hidden_new = workspace.chunk(5, dim=1)
    of_new = grad * (1 - update) * (1 - new * new)
    of_update = grad * (hidden - new) * update * (1 - update)
    of_reset = of_new * hidden_new * reset * (1 - reset)
    of_input = torch.cat([of_reset, of_update, of_new], dim=1)
    of_hidden = torch.cat([of_reset, of_update, of_new * reset], dim=1)
    of_biases = (of_input.sum(0), of_hidden.sum(0)) if has_bias else (None, None)
    return of_input, of_hidden, grad * update, *of_biases
