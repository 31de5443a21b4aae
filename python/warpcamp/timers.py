"""The GPU's predicted time on what a function queues. It is exact, so one call gives it."""

import ctypes
from collections.abc import Callable

from warpcamp.runtime import call


def milliseconds(work: Callable[[], object], *, is_trial: bool) -> float:
    """A trial is an autotuner's. Only a sample of each launch's blocks then runs."""
    result = ctypes.c_double()
    call("warpcampStartTimer", is_trial)
    try:
        work()
    finally:
        call("warpcampStopTimer", ctypes.byref(result))
    call("cudaDeviceSynchronize")
    return result.value
