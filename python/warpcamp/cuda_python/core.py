"""`cuda.core.Program` gives PTX with line information, where it is asked for a cubin."""

import dataclasses
import importlib
import warnings
from typing import Any

from cuda import core
from cuda.bindings import driver

from warpcamp.cuda_python import headers


class Program(core.Program):
    def __init__(self, code: Any, code_type: Any, options: Any = None) -> None:
        self._is_cpp = code_type == "c++"
        if self._is_cpp:
            options = options or core.ProgramOptions()
            if isinstance(options, dict):
                options = core.ProgramOptions(**options)
            given = options.include_path or []
            folders = [given] if isinstance(given, str) else list(given)
            options = dataclasses.replace(
                options,
                lineinfo=not options.debug or None,
                include_path=folders + headers.missing_from(folders),
            )
        super().__init__(code, code_type, options)

    def compile(self, target_type: Any, *arguments: Any, **named: Any) -> Any:
        if target_type != "cubin" or not self._is_cpp:
            return super().compile(target_type, *arguments, **named)
        # It warns of PTX that is newer than the driver, which the emulator takes.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return super().compile("ptx", *arguments, **named)


def _count_devices() -> int:
    """cuda.core would ask NVML, which knows nothing of the emulator's GPUs."""
    driver.cuInit(0)
    _, count = driver.cuDeviceGetCount()
    return int(count)


def install() -> None:
    core.Program = Program
    # The wheel loads that module twice, once under the name of its CUDA series.
    for system in [core.system, importlib.import_module("cuda.core.system")]:
        vars(system)["get_num_devices"] = _count_devices
