"""CUDA that a script keeps in a string. Findings point at its lines in the script."""

import inspect
import json
import linecache
import os
from typing import Any

import torch


def with_its_lines(source: str) -> str:
    """With a `#line` first, if the file of one of our callers has this very text."""
    frame = inspect.currentframe()
    while frame and source.strip():
        path = frame.f_code.co_filename
        before, found, _ = "".join(linecache.getlines(path)).partition(source)
        if found:
            line = before.count("\n") + 1
            return f"#line {line} {json.dumps(path, ensure_ascii=False)}\n{source}"
        frame = frame.f_back
    return source


class _GivingPtx:
    """NVRTC, but what it gives as the cubin is the PTX, which the emulator needs."""

    def __init__(self, nvrtc: Any) -> None:
        self.nvrtc = nvrtc

    def __getattr__(self, name: str) -> Any:
        return getattr(self.nvrtc, name.replace("CUBIN", "PTX"))


def install() -> None:
    """For `torch.cuda._compile_kernel`."""
    nvrtc = torch.cuda._utils
    usual_library = nvrtc._get_gpu_rtc_library
    usual_flags = nvrtc._get_gpu_rtc_compatible_flags
    usual_compile = nvrtc._nvrtc_compile
    headers = [f"-I{folder}" for folder in os.environ["WARPCAMP_CUDA_INCLUDE"].split(os.pathsep)]

    nvrtc._get_gpu_rtc_library = lambda: _GivingPtx(usual_library())
    nvrtc._get_gpu_rtc_compatible_flags = lambda: [*usual_flags(), "-lineinfo", *headers]
    nvrtc._nvrtc_compile = lambda source, *rest: usual_compile(with_its_lines(source), *rest)
