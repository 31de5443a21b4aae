"""NVRTC gives PTX with line information, where it is asked for a cubin."""

from collections.abc import Sequence
from typing import Any

from cuda.bindings import nvrtc


def install() -> None:
    compile_program = nvrtc.nvrtcCompileProgram

    def compile_with_lines(program: Any, count: int, options: Sequence[bytes] | None) -> Any:
        given = list(options or ())[:count]
        if not {b"-lineinfo", b"--generate-line-info", b"-G", b"--device-debug"} & set(given):
            given.append(b"-lineinfo")
        return compile_program(program, len(given), given)

    nvrtc.nvrtcCompileProgram = compile_with_lines
    nvrtc.nvrtcGetCUBINSize = nvrtc.nvrtcGetPTXSize
    nvrtc.nvrtcGetCUBIN = nvrtc.nvrtcGetPTX
