"""Other values for the `other` of masked loads, which the grader tries on a wrong result."""

import ast
from collections.abc import Iterator
from typing import Any, TypedDict

from triton.runtime.jit import JITCallable

# What a maximum, a sum and a minimum ignore.
_VALUES = ("-inf", "0", "inf")


class Refill(TypedDict):
    lines: list[int]
    other: str


def _masked_loads(tree: ast.AST) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "load":
            has_mask = len(node.args) > 1 or any(it.arg == "mask" for it in node.keywords)
            if has_mask:
                yield node


def _filler(load: ast.Call) -> str:
    """As one of `_VALUES`, if it is written in a usual way. With none, the hardware leaves 0."""
    given = load.args[2:] or [it.value for it in load.keywords if it.arg == "other"]
    text = ast.unparse(given[0]) if given else "0"
    return text.replace("float('", "").replace("')", "").removesuffix(".0")


def candidates(source: str) -> list[Refill]:
    """For each value, each load alone and then all of them."""
    loads = list(_masked_loads(ast.parse(source)))
    refills: list[Refill] = []
    for value in _VALUES:
        lines = sorted({load.lineno for load in loads if _filler(load) != value})
        refills += [{"lines": [line], "other": value} for line in lines]
        if len(lines) > 1:
            refills.append({"lines": lines, "other": value})
    return refills


def apply(refill: Refill, path: str) -> None:
    """Changes the loads as Triton parses them. Their source, and so their key, stays the same."""
    parse = JITCallable.parse

    def parse_refilled(kernel: Any) -> ast.AST:
        tree = parse(kernel)
        for load in _masked_loads(tree):
            line = kernel.def_file_line_number + load.lineno - 1
            if kernel.file_name == path and line in refill["lines"]:
                value = 0 if refill["other"] == "0" else float(refill["other"])
                load.args = load.args[:2]
                load.keywords = [it for it in load.keywords if it.arg != "other"]
                load.keywords.append(ast.keyword("other", ast.Constant(value)))
        return ast.fix_missing_locations(tree)

    JITCallable.parse = parse_refilled
