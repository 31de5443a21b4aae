"""Serves 300 requests that are all waiting, up to 32 at a time, by the estimate in step.py."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from step import step

PLACES = 32


@dataclass
class Request:
    prompt: int  # tokens that are still to be read
    reply: int  # and still to be written
    cached: int = 0


def requests() -> list[Request]:
    random.seed(1)
    return [Request(length(600), length(200)) for _ in range(300)]


def length(mean: int) -> int:
    return 1 + int(-mean * math.log(1 - random.random()))


# ANCHOR: serve
def serve(waiting: list[Request], is_continuous: bool, budget: float) -> Iterator[tuple]:
    """Yields each pass's time, and how many tokens it wrote."""
    running = []
    while waiting or running:
        if is_continuous or not running:
            while waiting and len(running) < PLACES:
                running.append(waiting.pop())
        tokens = written = sum(request.prompt == 0 for request in running)
        for request in running:
            if request.prompt == 0:
                request.reply -= 1
                request.cached += 1
            else:
                chunk = min(request.prompt, budget - tokens)
                request.prompt -= chunk
                request.cached += chunk
                tokens += chunk
        yield step(tokens, sum(request.cached for request in running)), written
        running = [request for request in running if request.reply > 0]
# ANCHOR_END: serve


print("                        tokens/s   longest pause, ms")
for name, is_continuous, budget in [
    ("static", False, math.inf),
    ("continuous", True, math.inf),
    ("and chunks of 256", True, 256),
]:
    passes = list(serve(requests(), is_continuous, budget))
    rate = sum(written for _, written in passes) / sum(seconds for seconds, _ in passes)
    pause = max(seconds for seconds, written in passes if written)
    print(f"{name:<23} {rate:8.0f} {1000 * pause:19.0f}")
