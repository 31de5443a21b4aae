"""The bindings look up every call that the driver has, and name a missing one when it is made."""

import ctypes
import functools
import importlib
import sys
from typing import Any

from warpcamp.runtime import call

_NOT_SUPPORTED = 801


@functools.cache
def _stand_in(name: str) -> Any:
    def refuse() -> int:
        print(f"warpcamp's emulator does not support {name.lstrip('_')}", file=sys.stderr)
        return _NOT_SUPPORTED

    return ctypes.CFUNCTYPE(ctypes.c_int)(refuse)


def install() -> None:
    call("warpcampIgnoreLookUps")
    try:
        table = importlib.import_module("cuda.bindings._internal.driver")
    except ModuleNotFoundError:
        # Only the releases that have it share their table with cuda.core.
        return
    addresses = table._inspect_function_pointers

    def with_stand_ins() -> dict[str, int | None]:
        """cuda.core makes no call at all unless it finds every one that a real driver has."""
        return {
            name: address or ctypes.cast(_stand_in(name), ctypes.c_void_p).value
            for name, address in addresses().items()
        }

    vars(table)["_inspect_function_pointers"] = with_stand_ins
