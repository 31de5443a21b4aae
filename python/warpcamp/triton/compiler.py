"""Triton's compiler, stopped at PTX. Only the PTX says which line each instruction is from."""

import os
import re
from pathlib import Path
from typing import Any

import triton
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import compiler
from triton.runtime import autotuner, cache

# The newest that every assembler of ours takes, as 10 * major + minor.
PTX_VERSION = 88

_INLINE_ASSEMBLY = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
_LOCATION = re.compile(r"^\s*\.loc\s.*\n", re.MULTILINE)

_cache_key = compiler.get_cache_key


class Compiler(CUDABackend):
    def parse_options(self, options: dict[str, Any]) -> Any:
        version = options.get("ptx_version") or PTX_VERSION
        return super().parse_options({**options, "ptx_version": version})

    def make_cubin(self, ptx: str, *_: object) -> bytes:
        """Gives what the driver is to load, which assembles it."""
        # LLVM takes each line of inline assembly to be one more line of the source. Every load is
        # such assembly, and would be reported a few lines too low.
        return _INLINE_ASSEMBLY.sub(lambda it: _LOCATION.sub("", it[0]), ptx).encode()

    def hash(self) -> str:
        return f"warpcamp-ptx-{self.target.arch}"


def _version_key() -> str:
    """Triton's own key is a hash of its 500 MB library, worked out in every process."""
    return f"warpcamp-triton-{triton.__version__}"


def _cache_key_with_file(source: Any, *rest: Any, **named: Any) -> str:
    """The PTX names the kernel's file, so the same kernel in another file is another entry."""
    file = getattr(getattr(source, "fn", None), "file_name", "")
    return f"{_cache_key(source, *rest, **named)}-{file}"


def install() -> None:
    cache.triton_key = autotuner.triton_key = _version_key
    compiler.get_cache_key = _cache_key_with_file
    if "TRITON_CACHE_DIR" not in os.environ and "WARPCAMP_CACHE" in os.environ:
        folder = Path(os.environ["WARPCAMP_CACHE"], "python", "triton")
        os.environ["TRITON_CACHE_DIR"] = str(folder)
