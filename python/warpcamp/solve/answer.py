"""One case: runs the learner's file, and calls its `solve` on the grader's buffers."""

import ctypes
import inspect
import io
import linecache
import struct
import sys
import types
from collections.abc import Callable
from typing import Any, TypedDict

import torch
from triton.runtime.jit import JITCallable

from warpcamp.pytorch.tensors import from_pointer
from warpcamp.runtime import call
from warpcamp.solve import failures, fillers, operators, store, tuning
from warpcamp.solve.failures import Failure, RefusedError

_MODULE = "answer"


class Parameter(TypedDict):
    """A tensor's `type` names a dtype. A number's is a format of `struct`, and it has no shape."""

    type: str
    shape: list[int] | None


class Request(TypedDict):
    path: str
    source: str
    parameters: list[Parameter]
    compiled: dict[str, str]
    # Only a small case has one.
    turn: int | None
    winners: list[str]
    refill: fillers.Refill | None


class Reply(TypedDict):
    failure: Failure | None
    compiled: dict[str, str]
    winners: list[str]
    refills: list[fillers.Refill]


def run(request: Request) -> Reply:
    if request["refill"]:
        fillers.apply(request["refill"], request["path"])
    else:
        store.known.update(request["compiled"])
    kernels = _follow_kernels(request["path"])
    winners: list[str] = []
    refills = []
    failure = None
    try:
        # What the file does when it is loaded is no part of the answer.
        tuning.take_turns(0)
        solve = _load(request["path"], request["source"], len(request["parameters"]))
        refills = fillers.candidates(request["source"])
        if request["turn"] is None:
            winners = tuning.try_all(request["winners"])
        else:
            tuning.take_turns(request["turn"])
        arguments = _arguments(request["parameters"])
        operators.start_solving()
        solve(*arguments)
        call("cudaDeviceSynchronize")
    except BaseException as error:  # noqa: BLE001
        failure = failures.describe(error, request["path"], kernels)
    compiled = {} if request["refill"] else store.added
    return {"failure": failure, "compiled": compiled, "winners": winners, "refills": refills}


def _follow_kernels(path: str) -> dict[str, int]:
    """Gives a table that gains the line of each of the file's kernels, by its source."""
    lines: dict[str, int] = {}
    usual = JITCallable.__init__

    def initialise(kernel: Any, function: Any) -> None:
        usual(kernel, function)
        if kernel.file_name == path:
            lines[kernel.src] = kernel.def_file_line_number

    JITCallable.__init__ = initialise
    return lines


def _load(path: str, source: str, parameter_count: int) -> Callable[..., object]:
    # Triton reads a kernel's source, and the file is not on this side of the confinement.
    lines = io.StringIO(source + "\n", newline=None).readlines()
    linecache.cache[path] = (len(source), None, lines, path)
    module = types.ModuleType(_MODULE)
    module.__file__ = path
    sys.modules[_MODULE] = module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))  # noqa: S102

    solve: Any = getattr(module, "solve", None)
    if not callable(solve):
        raise RefusedError("no-solve")
    if isinstance(solve, JITCallable):
        raise RefusedError("signature", line=solve.def_file_line_number)
    try:
        inspect.signature(solve).bind(*range(parameter_count))
    except TypeError:
        code = getattr(inspect.unwrap(solve), "__code__", None)
        raise RefusedError("signature", line=code and code.co_firstlineno) from None
    return solve


def _arguments(parameters: list[Parameter]) -> list[object]:
    words = (ctypes.c_uint64 * len(parameters))()
    call("warpcampArguments", words, ctypes.c_uint64(len(words)))
    return [_argument(parameter, word) for parameter, word in zip(parameters, words, strict=True)]


def _argument(parameter: Parameter, word: int) -> object:
    if parameter["shape"] is None:
        return struct.unpack_from(parameter["type"], word.to_bytes(8, sys.byteorder))[0]
    return from_pointer(word, parameter["shape"], getattr(torch, parameter["type"]))
