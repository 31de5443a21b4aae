"""Inductor's autotuner keeps its spare copies of a kernel's operands on the GPU.

It may otherwise park them on the host, written or not, and those copies would be reported as the
script's.
"""

from torch._inductor.runtime.triton_heuristics import CachingAutotuner


def install() -> None:
    CachingAutotuner.copy_args_to_cpu_if_needed = lambda *_, **__: {}
