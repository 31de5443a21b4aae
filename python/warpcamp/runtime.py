"""warpcamp's stand-in for CUDA's runtime and driver, which sends each call to the emulator."""

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Libraries that are loaded later find CUDA's functions here.
library = ctypes.CDLL("libcudart.so.13", ctypes.RTLD_GLOBAL)
library.cudaGetErrorString.restype = ctypes.c_char_p
library.warpcampTakeCallLog.restype = ctypes.c_char_p
library.warpcampTracePython()


class CudaError(RuntimeError):
    """A call has failed. It is worded as PyTorch words it."""

    def __init__(self, status: int) -> None:
        super().__init__(f"CUDA error: {library.cudaGetErrorString(status).decode()}")
        self.status = status


def call(name: str, *arguments: Any) -> None:
    """Makes a call that gives a status. Every integer is passed as 64 bits."""
    words = [ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments]
    status = getattr(library, name)(*words)
    if status != 0:
        raise CudaError(status)


def ask(name: str, result_type: Any, *arguments: Any) -> int:
    """The same, for one whose first parameter points to its result."""
    result = result_type()
    call(name, ctypes.byref(result), *arguments)
    return result.value


def start_call_log() -> None:
    call("warpcampStartCallLog")


def take_call_log() -> list[dict[str, Any]]:
    """The calls since the log was started, as the runtime's `LoggedCall` describes them."""
    return json.loads(library.warpcampTakeCallLog())


@contextmanager
def call_log() -> Iterator[list[dict[str, Any]]]:
    """The list is filled when the block ends."""
    calls: list[dict[str, Any]] = []
    start_call_log()
    yield calls
    calls.extend(take_call_log())
