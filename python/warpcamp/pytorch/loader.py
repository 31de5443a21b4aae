"""A DataLoader's workers on the timeline.

The emulator is so slow that workers would always be ahead of it. So each batch carries the time for
which its dataset slept, and the main process works out when the batch would have been ready.
"""

import copy
import functools
import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from torch.utils.data import DataLoader, _utils, dataloader, get_worker_info

from warpcamp import clock, runtime


class SlowBatch(NamedTuple):
    data: Any
    nanos: int


class _Workers:
    """Each does its batches in the order in which they were asked for."""

    def __init__(self) -> None:
        self.asked_at: defaultdict[int, deque[int]] = defaultdict(deque)
        self.free_at: defaultdict[int, int] = defaultdict(int)

    def ask(self, worker: int) -> None:
        self.asked_at[worker].append(clock.predicted.value)

    def wait(self, worker: int, nanos: int) -> None:
        """For the worker's oldest batch, which has taken it this long."""
        self.free_at[worker] = max(self.asked_at[worker].popleft(), self.free_at[worker]) + nanos
        wait = self.free_at[worker] - clock.predicted.value
        if wait > 0 and clock.is_on_timeline():
            runtime.call("warpcampAwaitBatch", wait)


def _as_if_by(workers: _Workers, count: int, batches: Iterator[Any]) -> Iterator[Any]:
    for worker in itertools.cycle(range(count)):
        before = clock.slept
        clock.acts_as_worker = True
        try:
            batch = next(batches)
        except StopIteration:
            return
        finally:
            clock.acts_as_worker = False
        workers.wait(worker, clock.slept - before)
        workers.ask(worker)
        yield batch


def keep_workers_in_process() -> None:
    """From now on a loader starts no process, and has the same timeline as if it did."""
    usual = DataLoader.__iter__

    def iterate(loader: Any) -> Iterator[Any]:
        if loader.num_workers == 0:
            return usual(loader)
        workers = _Workers()
        for worker in list(range(loader.num_workers)) * loader.prefetch_factor:
            workers.ask(worker)
        alone = copy.copy(loader)
        vars(alone).update(num_workers=0, timeout=0, persistent_workers=False)
        return _as_if_by(workers, loader.num_workers, usual(alone))

    DataLoader.__iter__ = iterate
    # It would warn of more workers than this machine has cores.
    DataLoader.check_worker_number_rationality = lambda loader: None


def _time_fetches(fetcher: Any) -> None:
    usual = fetcher.fetch

    @functools.wraps(usual)
    def fetch(self: Any, indices: Any) -> Any:
        before = clock.slept
        data = usual(self, indices)
        is_slow = clock.slept > before and get_worker_info() is not None
        return SlowBatch(data, clock.slept - before) if is_slow else data

    fetcher.fetch = fetch


def install() -> None:
    _time_fetches(_utils.fetch._MapDatasetFetcher)
    _time_fetches(_utils.fetch._IterableDatasetFetcher)
    iterator = dataloader._MultiProcessingDataLoaderIter
    usual_reset = iterator._reset
    usual_ask = iterator._try_put_index
    usual_take = iterator._process_data

    def reset(self: Any, *args: Any, **kwargs: Any) -> None:
        self._timeline = _Workers()
        usual_reset(self, *args, **kwargs)

    def ask(self: Any) -> None:
        number = self._send_idx
        usual_ask(self)
        if self._send_idx > number:
            self._timeline.ask(self._task_info[number][0])

    def take(self: Any, batch: Any, worker: int) -> Any:
        data, nanos = batch if isinstance(batch, SlowBatch) else SlowBatch(batch, 0)
        self._timeline.wait(worker, nanos)
        return usual_take(self, data, worker)

    iterator._reset = reset
    iterator._try_put_index = ask
    iterator._process_data = take
