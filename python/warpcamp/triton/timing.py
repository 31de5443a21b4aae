"""Triton's benchmarks and its autotuner, with one call where a real GPU needs hundreds."""

from collections.abc import Callable, Sequence
from typing import Any

from triton import testing

from warpcamp import timers

Work = Callable[[], object]
Result = float | list[float]


def _summary(time: float, quantiles: Sequence[float] | None, mode: str) -> Result:
    if quantiles is not None and len(quantiles) != 1:
        return [time] * len(quantiles)
    return [time] if quantiles is None and mode == "all" else time


def do_bench(
    fn: Work,
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Result:
    """Calls `fn` once, and gives the GPU's predicted time on its work, in milliseconds."""
    for tensor in grad_to_none or ():
        tensor.grad = None
    return _summary(timers.milliseconds(fn, is_trial=False), quantiles, return_mode)


def do_bench_cudagraph(
    fn: Work,
    rep: float = 20,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Result:
    """As `do_bench`, which already leaves out the host's time."""
    return do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)


def try_configuration(launch: Work, quantiles: Sequence[float] | None = None, **_: Any) -> Result:
    return _summary(timers.milliseconds(launch, is_trial=True), quantiles, "mean")


def install() -> None:
    testing.do_bench = testing.do_bench_proton = do_bench
    testing.do_bench_cudagraph = testing.do_bench_cudagraph_proton = do_bench_cudagraph
