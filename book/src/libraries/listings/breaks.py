"""Shows what torch.compile captures, and when it compiles again."""

from collections.abc import Callable

import torch


# ANCHOR: spy
def spy(graph: torch.fx.GraphModule, _inputs: list[torch.Tensor]) -> Callable:
    """Stands in for the compiler, and prints the operators that it is given."""
    print("  graph:", *(node.name for node in graph.graph.nodes if "call" in node.op))
    return graph.forward


def branching(x: torch.Tensor) -> torch.Tensor:
    y = torch.relu(x * 2 + 1)
    if y.max() > 10:
        y = y / 10
    return y.tanh()


def selecting(x: torch.Tensor) -> torch.Tensor:
    y = torch.relu(x * 2 + 1)
    return torch.where(y.max() > 10, y / 10, y).tanh()
    # ANCHOR_END: spy


print("with an if")
torch.compile(branching, backend=spy)(torch.arange(8.0))
compiled = torch.compile(selecting, backend=spy)
for length in (8, 8, 9, 10):
    print("with where, on", length, "elements")
    compiled(torch.arange(float(length)))
