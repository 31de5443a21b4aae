"""Inductor's autotuner, with one launch for each configuration."""

from collections.abc import Callable
from typing import Any

from torch._inductor.runtime import benchmarking

from warpcamp import timers


def _benchmark(_benchmarker: object, work: Callable[[], object], *_: Any, **named: Any) -> Any:
    time = timers.milliseconds(work, is_trial=True)
    return [time] if named.get("return_mode") == "all" else time


def install() -> None:
    benchmarker = type(benchmarking.benchmarker)
    benchmarker.benchmark_gpu = benchmarker.benchmark_gpu_with_cuda_graph = _benchmark
