"""Triton's autotuner in a check.

A real GPU may choose any configuration, so the small cases take them in turn. The timed case tries
them all, at no cost to its time, and the cases that confirm it get the one that won.
"""

import math
from typing import Any

from triton.runtime.autotuner import Autotuner

from warpcamp.triton.timing import try_configuration

_prune = Autotuner.prune_configs
_bench = Autotuner._bench
_NOT_TRIED = [math.inf] * 3


def take_turns(turn: int) -> None:
    """Chooses the configuration whose turn it is, or the next that fits the GPU.

    It is launched once beforehand, as on a real GPU, which spoils the results of a kernel that
    needs `reset_to_zero` or `restore_value` and lacks it.
    """
    has_chosen = False

    def launch(work: Any, **_: Any) -> list[float]:
        nonlocal has_chosen
        work()
        has_chosen = True
        return [0.0] * 3

    def prune(tuner: Any, arguments: dict[str, Any]) -> list[Any]:
        nonlocal has_chosen
        has_chosen = False
        tuner.do_bench = launch
        configurations = list(_prune(tuner, arguments))
        first = turn % len(configurations)
        return configurations[first:] + configurations[:first]

    def bench(tuner: Any, *arguments: Any, **named: Any) -> Any:
        return _NOT_TRIED if has_chosen else _bench(tuner, *arguments, **named)

    Autotuner.prune_configs = prune
    Autotuner._bench = bench


def try_all(earlier_winners: list[str]) -> list[str]:
    """Chooses the fastest, unless the same tuning of an earlier case has a winner that will do.

    Gives a list that grows by each tuning's winner.
    """
    winners: list[str] = []
    best_time = math.inf

    def prune(tuner: Any, arguments: dict[str, Any]) -> list[Any]:
        nonlocal best_time
        best_time = math.inf
        configurations = list(_prune(tuner, arguments))
        earlier = earlier_winners[len(winners) :][:1]
        configurations = [it for it in configurations if [str(it)] == earlier] or configurations
        winners.append(str(configurations[0]))
        return configurations

    def bench(tuner: Any, *arguments: Any, config: Any, **named: Any) -> Any:
        nonlocal best_time
        tuner.do_bench = try_configuration
        # A trial changes nothing, so nothing has to be cleared or put back.
        hooks = tuner.pre_hook, tuner.post_hook
        tuner.pre_hook = tuner.post_hook = lambda *_, **__: None
        try:
            times = _bench(tuner, *arguments, config=config, **named)
        finally:
            tuner.pre_hook, tuner.post_hook = hooks
        if times[0] < best_time:
            best_time = times[0]
            winners[-1] = str(config)
        return times

    Autotuner.prune_configs = prune
    Autotuner._bench = bench
    return winners
