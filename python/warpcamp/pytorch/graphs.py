"""CUDA graphs. An operator that is captured is not computed until the graph is replayed."""

import ctypes
import itertools
import os
import weakref
from collections.abc import Callable
from typing import Self

import torch

from warpcamp import runtime
from warpcamp.pytorch import device

CAPTURE_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}

_numbers = itertools.count(1)
# What each captured operator does in a replay, by its key.
_steps: dict[int, Callable[[], None]] = {}
# The keys of the capture that is under way, if one is.
_captured: list[int] | None = None
# Exceptions cannot pass through the emulator, so they wait here for the replay's end.
_failures: list[BaseException] = []
# The pools that some graph uses.
_pools: "weakref.WeakValueDictionary[int, _Pool]" = weakref.WeakValueDictionary()


def _run_step(key: int, *_: int) -> None:
    try:
        with torch.inference_mode():
            _steps[key]()
    except BaseException as failure:  # noqa: BLE001
        _failures.append(failure)


replay_function = ctypes.CFUNCTYPE(None, ctypes.c_uint64)(_run_step)


def is_capturing() -> bool:
    """Whether the current stream is."""
    if _captured is None:
        return False
    status = ctypes.c_int()
    device.call("cudaStreamIsCapturing", device.current_stream(), ctypes.byref(status))
    return status.value != 0


def add_step(step: Callable[[], None]) -> int:
    """Gives the key with which `replay_function` takes the step."""
    assert _captured is not None
    key = next(_numbers)
    _steps[key] = step
    _captured.append(key)
    return key


def pool_handle() -> tuple[int, int]:
    return 0, next(_numbers)


def _release(process: int, call: str, handle: int) -> None:
    # A forked process has a copy of the object, but not what it stands for.
    if os.getpid() == process:
        getattr(runtime.library, call)(ctypes.c_uint64(handle))


def _forget(keys: list[int]) -> None:
    for key in keys:
        del _steps[key]


class _Pool:
    """The memory of the tensors that some graphs allocate, which nothing else may reuse."""

    def __init__(self) -> None:
        self.number = next(_numbers)
        weakref.finalize(self, _release, os.getpid(), "warpcampTensorReleasePool", self.number)


class _Capture:
    """What a graph holds until it is reset."""

    def __init__(self, pool_id: tuple[int, int]) -> None:
        self.pool_id = pool_id
        self.pool = _pools.setdefault(pool_id[1], _Pool())
        self.stream = device.current_stream()
        self.keys: list[int] = []
        self.graph = 0
        self.executable = 0
        weakref.finalize(self, _forget, self.keys)

    def own(self, destroying_call: str, handle: int) -> int:
        weakref.finalize(self, _release, os.getpid(), destroying_call, handle)
        return handle


class GraphBase:
    """What `torch.cuda.CUDAGraph` is derived from."""

    _capture: _Capture | None = None

    def __new__(cls, keep_graph: bool = False) -> Self:
        return super().__new__(cls)

    def capture_begin(
        self, pool: tuple[int, int] | None = None, capture_error_mode: str = "global"
    ) -> None:
        global _captured
        if self._capture is not None:
            raise RuntimeError("This CUDAGraph instance already owns a captured graph")
        if device.current_stream() == 0:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        capture = _Capture(pool or pool_handle())
        device.call("warpcampTensorUsePool", capture.pool.number)
        device.call("cudaStreamBeginCapture", capture.stream, CAPTURE_MODES[capture_error_mode])
        self._capture = capture
        _captured = capture.keys

    def capture_end(self) -> None:
        global _captured
        capture = self._require("capture_end")
        _captured = None
        graph = ctypes.c_uint64()
        device.call("cudaStreamEndCapture", capture.stream, ctypes.byref(graph))
        capture.graph = capture.own("cudaGraphDestroy", graph.value)
        self.instantiate()

    def instantiate(self) -> None:
        capture = self._require("instantiate")
        handle = runtime.ask("cudaGraphInstantiateWithFlags", ctypes.c_uint64, capture.graph, 0)
        capture.executable = capture.own("cudaGraphExecDestroy", handle)

    def replay(self) -> None:
        device.call("cudaGraphLaunch", self._require("replay").executable, device.current_stream())
        if _failures:
            first = _failures[0]
            _failures.clear()
            raise first

    def reset(self) -> None:
        self._capture = None

    def pool(self) -> tuple[int, int]:
        return self._require("pool").pool_id

    def register_generator_state(self, generator: torch.Generator) -> None:
        """A replay draws from any generator as it is then."""

    def enable_debug_mode(self) -> None:
        """The graph is kept in any case."""

    def debug_dump(self, path: str) -> None:
        device.call("cudaGraphDebugDotPrint", self.raw_cuda_graph(), os.fsencode(path), 1)

    def raw_cuda_graph(self) -> int:
        return self._require("raw_cuda_graph").graph

    def raw_cuda_graph_exec(self) -> int:
        return self._require("raw_cuda_graph_exec").executable

    def _require(self, method: str) -> _Capture:
        if self._capture is None:
            raise RuntimeError(f"Called CUDAGraph::{method} without a preceding capture")
        return self._capture
