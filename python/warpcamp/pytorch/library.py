"""The compiled part of the device, from `native/`."""

import ctypes
import os
from ctypes import c_int, c_uint64, c_void_p, py_object
from typing import Any

# Its calls go to this one.
import warpcamp.runtime  # noqa: F401

_library = ctypes.PyDLL(os.environ["WARPCAMP_TORCH_LIBRARY"])


def _function(name: str, result: Any, *parameters: Any) -> Any:
    function = getattr(_library, f"warpcamp_{name}")
    function.restype = result
    function.argtypes = parameters
    return function


current_device = _function("current_device", c_int)
current_stream = _function("current_stream", c_uint64, c_int)
set_stream = _function("set_stream", None, c_int, c_uint64)
# These take a tensor's `_cdata`.
host_view = _function("host_view", py_object, c_void_p)
alias = _function("alias", py_object, c_void_p, c_void_p, c_int)
mark_as_number = _function("mark_as_number", None, c_void_p)
share = _function("share", None, c_void_p)


def install() -> None:
    """Loading it is enough. It must come before PyTorch first asks whether there is a GPU."""
