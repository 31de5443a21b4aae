"""CUDA that a script hands over as a string. Findings point at the lines where it was written."""

import ast
import inspect
import itertools
import json
import linecache
import os
import re
from pathlib import Path
from typing import Any

import torch

_Place = tuple[str, int]


def with_its_lines(source: str) -> str:
    """With a `#line` first, if the text is in one of our callers' files, or in a file near them."""
    if not source.strip():
        return source
    scripts = list(dict.fromkeys(frame.filename for frame in inspect.stack(context=0)))
    finders = [_in_plain_string, _in_formatted_string, _in_file_nearby]
    for find, script in itertools.product(finders, filter(os.path.isfile, scripts)):
        if place := find(source, script):
            path, line = place
            return f"#line {line} {json.dumps(path, ensure_ascii=False)}\n{source}"
    return source


def _in_plain_string(source: str, script: str) -> _Place | None:
    before, found, _ = "".join(linecache.getlines(script)).partition(source)
    return (script, before.count("\n") + 1) if found else None


def _in_formatted_string(source: str, script: str) -> _Place | None:
    """An f-string that could give this text, and has as many lines in the script."""
    try:
        tree = ast.parse("".join(linecache.getlines(script)))
    except SyntaxError:
        # The file has been edited since it was loaded.
        return None
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr) and node.end_lineno == node.lineno + source.count("\n"):
            parts = (
                re.escape(str(part.value)) if isinstance(part, ast.Constant) else ".*"
                for part in node.values
            )
            has_text = any(isinstance(part, ast.Constant) for part in node.values)
            if has_text and re.fullmatch("".join(parts), source):
                return script, node.lineno
    return None


def _in_file_nearby(source: str, script: str) -> _Place | None:
    folders = [Path(script).parent, Path()]
    patterns = ["*.cu", "*/*.cu"]
    for path in (path for folder in folders for it in patterns for path in folder.glob(it)):
        is_readable = path.is_file() and os.access(path, os.R_OK)
        if is_readable and path.read_text(errors="replace") == source:
            return str(path.absolute()), 1
    return None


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
