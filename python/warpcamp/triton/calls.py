"""Calls of the CUDA driver, which fail as they do in Triton's own driver."""

import ctypes
from typing import Any

from warpcamp.runtime import library


def call(name: str, *arguments: object) -> None:
    if status := getattr(library, name)(*arguments):
        text = ctypes.c_char_p()
        library.cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeError(f"Triton Error [CUDA]: {(text.value or b'').decode()}")


def query(result_type: Any, name: str, *arguments: object) -> int:
    """For a call that writes an integer or a handle through its first parameter."""
    result = result_type()
    call(name, ctypes.byref(result), *arguments)
    return int(result.value or 0)
