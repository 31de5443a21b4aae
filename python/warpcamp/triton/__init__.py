"""Triton on the emulator: its own compiler as far as PTX, and a driver of ours."""

import os

from triton import backends

from warpcamp.triton import compiler, timing
from warpcamp.triton.driver import Driver


def install() -> None:
    # This is Triton's default too, which it warns of unless it is chosen.
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
    backends.backends["nvidia"] = backends.Backend(compiler=compiler.Compiler, driver=Driver)
    compiler.install()
    timing.install()
