"""Python's clocks, on which the GPU's work takes its predicted time and not the emulator's.

As in a compiled program, the script's own code takes its real time on them, and none on the
timeline. A sleep of its own takes its time on both.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from warpcamp import runtime

runtime.library.warpcampClock.restype = ctypes.POINTER(ctypes.c_int64)
# In nanoseconds: the host's time on the timeline, and the real time that emulating has taken.
predicted = runtime.library.warpcampClock(True).contents
_emulating = runtime.library.warpcampClock(False).contents

_real_nanos = time.perf_counter_ns
_real_sleep = time.sleep
_process = os.getpid()
_installed_code = (sys.prefix + "/lib", sys.base_prefix + "/lib", os.path.dirname(__file__))

# The nanoseconds for which the script's own code has slept in this process.
slept = 0
# The main thread is doing the work of a loader's worker.
acts_as_worker = False


class hidden:  # noqa: N801 (it is used as a function is)
    """Takes the real time of a `with` block off the clocks."""

    def __enter__(self) -> None:
        self.start = _real_nanos() - _emulating.value

    def __exit__(self, *_: object) -> None:
        _emulating.value = _real_nanos() - self.start


class _Clock:
    def __init__(self, real: Callable[[], int]) -> None:
        self.real = real
        self.latest = 0

    def nanos(self) -> int:
        # Another thread's call ends by setting the clock back, which nobody may see.
        self.latest = max(self.latest, self.real() + predicted.value - _emulating.value)
        return self.latest

    def seconds(self) -> float:
        return self.nanos() / 1e9


def is_on_timeline() -> bool:
    """Whether the GPU is waiting for this thread: the main one, once it has used the GPU."""
    is_main = os.getpid() == _process and threading.current_thread() is threading.main_thread()
    return is_main and predicted.value > 0 and not acts_as_worker


def sleep(seconds: float) -> None:
    global slept
    if is_on_timeline():
        with hidden():
            _real_sleep(seconds)
            runtime.call("warpcampSleep", round(seconds * 1e9))
    else:
        _real_sleep(seconds)
    slept += round(seconds * 1e9)


def _sleep_by_caller(seconds: float) -> None:
    # Libraries sleep while they poll, which would make the timeline differ from run to run.
    is_library = sys._getframe(1).f_code.co_filename.startswith(_installed_code)
    (_real_sleep if is_library else sleep)(seconds)


def install() -> None:
    functions = vars(time)
    for name in ["time", "perf_counter", "monotonic"]:
        clock = _Clock(functions[f"{name}_ns"])
        functions[name] = clock.seconds
        functions[f"{name}_ns"] = clock.nanos
    # Like the built-in, this does not become a method if a class keeps it.
    functions["sleep"] = partial(_sleep_by_caller)
