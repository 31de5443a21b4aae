"""NVRTC gives PTX with line information, where it is asked for a cubin."""

import os
from collections.abc import Sequence
from typing import Any

from cuda.bindings import nvrtc

from warpcamp.cuda_python import headers


def install() -> None:
    compile_program = nvrtc.nvrtcCompileProgram

    def compile_with_lines(program: Any, count: int, options: Sequence[bytes] | None) -> Any:
        given = list(options or ())[:count]
        if not {b"-lineinfo", b"--generate-line-info", b"-G", b"--device-debug"} & set(given):
            given.append(b"-lineinfo")
        folders = [
            os.fsdecode(option.removeprefix(prefix).strip())
            for option in given
            for prefix in (b"-I", b"--include-path=")
            if option.startswith(prefix)
        ]
        given += [b"-I" + os.fsencode(folder) for folder in headers.missing_from(folders)]
        return compile_program(program, len(given), given)

    nvrtc.nvrtcCompileProgram = compile_with_lines
    nvrtc.nvrtcGetCUBINSize = nvrtc.nvrtcGetPTXSize
    nvrtc.nvrtcGetCUBIN = nvrtc.nvrtcGetPTX
