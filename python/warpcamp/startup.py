"""Prepares a Python process that warpcamp has started, before its script runs."""

import _posixsubprocess
import faulthandler
import importlib
import os
import signal
from typing import Any

from warpcamp.imports import after, before

SOCKET_VARIABLE = "WARPCAMP_EMULATOR_SOCKET"


def start() -> None:
    """Does nothing in a process that cannot reach the emulator."""
    if SOCKET_VARIABLE not in os.environ:
        return
    # warpcamp's library passes signals on to the handlers that came before its own. So these come
    # first, and a crash or a time limit ends with Python's traceback.
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGXCPU, all_threads=False, chain=True)
    importlib.import_module("warpcamp.clock").install()
    keep_open_in_children(int(os.environ[SOCKET_VARIABLE]))

    if "WARPCAMP_TORCH_LIBRARY" in os.environ:
        # OpenMP would complain that a confined process cannot note itself in /dev/shm.
        os.environ.setdefault("KMP_WARNINGS", "0")
        before("torch._C", "warpcamp.pytorch.library")
        before("torch.cuda", "warpcamp.pytorch.cuda")
        after("torch", "warpcamp.pytorch.backend")
        after("torch.utils.cpp_extension", "warpcamp.pytorch.extensions")
        before("torch._dynamo", "warpcamp.inductor")
        before("torch._inductor", "warpcamp.inductor")
        after("torch._inductor.config", "warpcamp.inductor.graphs")
        after("torch._inductor.runtime.benchmarking", "warpcamp.inductor.benchmarks")
        after("torch._inductor.runtime.triton_heuristics", "warpcamp.inductor.tuning")
    after("triton", "warpcamp.triton")
    after("numba.cuda", "warpcamp.numba")
    after("cuda.bindings.driver", "warpcamp.cuda_python.driver")
    after("cuda.bindings.nvrtc", "warpcamp.cuda_python.nvrtc")
    after("cuda.bindings.runtime", "warpcamp.cuda_python.runtime")
    after("cuda.core", "warpcamp.cuda_python.core")
    before("cupy", "warpcamp.cupy")


def keep_open_in_children(descriptor: int) -> None:
    """`subprocess` and `multiprocessing` would close it, and children could not use the GPU."""
    fork_exec: Any = _posixsubprocess.fork_exec

    def fork_exec_keeping(*arguments: Any) -> int:
        command, executables, closes_others, kept, *rest = arguments
        kept = tuple(sorted({*kept, descriptor}))
        return fork_exec(command, executables, closes_others, kept, *rest)

    if os.path.exists(f"/proc/self/fd/{descriptor}"):
        vars(_posixsubprocess)["fork_exec"] = fork_exec_keeping
