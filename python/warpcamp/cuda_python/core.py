"""`cuda.core.Program` gives PTX with line information, where it is asked for a cubin."""

import dataclasses
import warnings
from typing import Any

from cuda import core


class Program(core.Program):
    def __init__(self, code: Any, code_type: Any, options: Any = None) -> None:
        self._is_cpp = code_type == "c++"
        if self._is_cpp:
            options = options or core.ProgramOptions()
            if isinstance(options, dict):
                options = core.ProgramOptions(**options)
            options = dataclasses.replace(options, lineinfo=not options.debug or None)
        super().__init__(code, code_type, options)

    def compile(self, target_type: Any, *arguments: Any, **named: Any) -> Any:
        if target_type != "cubin" or not self._is_cpp:
            return super().compile(target_type, *arguments, **named)
        # It warns of PTX that is newer than the driver, which the emulator takes.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return super().compile("ptx", *arguments, **named)


def install() -> None:
    core.Program = Program
