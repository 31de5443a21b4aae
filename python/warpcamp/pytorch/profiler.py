"""`torch.profiler`, with the timeline's times.

PyTorch's profiler records which operators ran inside which, on this machine's clock. warpcamp logs
each call on both clocks, with the work that it queued. Here the events are moved to the timeline's
clock, and each launch is added to the operator that made it.
"""

import bisect
import functools
import json
import os
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd import DeviceType, ProfilerActivity
from torch.autograd.profiler_util import EventList, FunctionEvent

from warpcamp import clock, runtime

NOTE = "Times are predicted by warpcamp. The host's own computation takes none of them.\n"
# The calls whose time is their operator's own.
OPERATOR_LAUNCH = "an operator's launch"
# In microseconds. Events keep their order by this much, even where no time passes between them.
TICK = 1e-6


@dataclass
class _Log:
    # On the timeline, in nanoseconds.
    start: int
    calls: list[dict[str, Any]] = field(default_factory=list)


def _without_inner_forms(events: list[Any]) -> list[Any]:
    """Here `add` allocates with `empty` and calls its own `out` form. On a GPU it is one event."""
    parents: dict[int, Any] = {}
    stacks: dict[int, list[Any]] = {}
    for event in events:
        stack = stacks.setdefault(event.thread, [])
        while stack and stack[-1].time_range.end < event.time_range.end:
            stack.pop()
        parents[id(event)] = stack[-1] if stack else None
        stack.append(event)

    def is_out_form(event: Any) -> bool:
        parent = parents[id(event)]
        is_operator = parent is not None and event.name.startswith("aten::")
        return is_operator and parent.name in (event.name, f"{event.name}_")

    outer = {id(parents[id(event)]) for event in events if is_out_form(event)}

    def is_inner(event: Any) -> bool:
        is_allocation = event.name in ("aten::empty", "aten::empty_strided")
        return is_out_form(event) or (is_allocation and id(parents[id(event)]) in outer)

    return [event for event in events if not is_inner(event)]


def _callers(events: list[Any], times: list[float]) -> list[Any]:
    """For each time, the innermost operator or range that is open then. Both lists are in order."""
    candidates = [event for event in events if not event.is_python_function and not event.is_async]
    callers = []
    stack: list[Any] = []
    opened = 0
    for time in times:
        while opened < len(candidates) and candidates[opened].time_range.start <= time:
            stack.append(candidates[opened])
            opened += 1
        while stack and stack[-1].time_range.end < time:
            stack.pop()
        callers.append(stack[-1] if stack else None)
    return callers


def _on_timeline(events: list[Any], log: _Log, start_nanos: int, use_device: Any) -> list[Any]:
    """`start_nanos` is when the profile starts, on this machine's clock."""
    events = _without_inner_forms(events)
    times = [(call["unix_nanos"] - start_nanos) / 1e3 for call in log.calls]
    callers = _callers(events, times)
    edges = sorted({edge for it in events for edge in (it.time_range.start, it.time_range.end)})

    def since_start(nanos: int, time: float) -> float:
        return (nanos - log.start) / 1e3 + TICK * (1 + bisect.bisect_left(edges, time))

    def moved(time: float) -> float:
        done = bisect.bisect_left(times, time)
        return since_start(log.calls[done - 1]["end"] if done else log.start, time)

    def added(name: str, start: float, end: float, **details: Any) -> None:
        number = len(events) + 1 + last_id
        events.append(
            FunctionEvent(
                number,
                name,
                start_us=start,
                end_us=end,
                stack=[],
                input_shapes=[],
                use_device=use_device,
                **details,
            )
        )

    last_id = max((event.id for event in events), default=0)
    main_thread = events[0].thread if events else 0
    for event in events:
        event.time_range.start = moved(event.time_range.start)
        event.time_range.end = moved(event.time_range.end)
    for call, time, caller in zip(log.calls, times, callers, strict=True):
        if call["name"] != OPERATOR_LAUNCH:
            # Just inside its caller.
            start = since_start(call["start"], time) - TICK / 2
            end = since_start(call["end"], time) - TICK / 2
            added(call["name"], start, end, thread=caller.thread if caller else main_thread)
        for work in call["work"] if use_device else []:
            name = f"{work['name']} (estimate)" if work["is_estimate"] else work["name"]
            start = (work["start"] - log.start) / 1e3
            end = (work["end"] - log.start) / 1e3
            place = {"device_index": work["device"], "device_resource_id": work["stream"]}
            added(name, start, end, thread=0, device_type=DeviceType.CUDA, **place)
            events[-1].activity_type = "kernel" if work["is_kernel"] else "gpu_memcpy"
            if caller:
                caller.append_kernel(name, work["device"], end - start)
    return sorted(events, key=lambda event: (event.time_range.start, -event.time_range.end))


def _trace(events: list[Any]) -> dict[str, Any]:
    """In the Trace Event Format."""

    def entry(event: Any) -> dict[str, Any]:
        is_on_gpu = event.device_type == DeviceType.CUDA
        return {
            "name": event.name,
            "cat": event.activity_type or "cuda_runtime",
            "ph": "X",
            "ts": event.time_range.start,
            "dur": event.time_range.elapsed_us(),
            "pid": event.device_index if is_on_gpu else os.getpid(),
            "tid": event.device_resource_id if is_on_gpu else event.thread,
            "args": {"Input Dims": event.input_shapes} if event.input_shapes else {},
        }

    entries = [entry(event) for event in events]
    for process in {entry["pid"] for entry in entries}:
        name = "Host" if process == os.getpid() else f"GPU {process}"
        label = {"name": f"{name} (predicted)"}
        entries.append({"name": "process_name", "ph": "M", "pid": process, "args": label})
    return {"traceEvents": entries, "otherData": {"basis": "predicted"}}


class _Profile(torch.autograd.profiler.profile):
    """It behaves as its base does, unless the GPU is used while it records."""

    _log: _Log | None = None

    def _prepare_trace(self) -> None:
        self.kineto_activities = {ProfilerActivity.CPU}
        super()._prepare_trace()

    def _start_trace(self) -> None:
        runtime.start_call_log()
        self._log = _Log(clock.predicted.value)
        super()._start_trace()

    def __exit__(self, *exception: object) -> Any:
        if self.enabled and self._log:
            if self.use_device:
                torch.cuda.synchronize()
            self._log.calls = runtime.take_call_log()
        return super().__exit__(*exception)

    def _is_predicted(self) -> bool:
        return self._log is not None and any(call["work"] for call in self._log.calls)

    def _parse_kineto_results(self, result: Any, *args: Any, **kwargs: Any) -> list[Any]:
        events = super()._parse_kineto_results(result, *args, **kwargs)
        if not (self._log and self._is_predicted()):
            return events
        kept = events if self.use_cpu else []
        return _on_timeline(kept, self._log, result.trace_start_ns(), self.use_device)

    def key_averages(self, *args: Any, **kwargs: Any) -> Any:
        return self._noted(super().key_averages(*args, **kwargs))

    def _ensure_function_events(self) -> None:
        super()._ensure_function_events()
        self._noted(self._function_events)

    def _noted(self, events: EventList) -> EventList:
        """Its table says that the times are no measurements."""
        if self._is_predicted():
            table = functools.partial(EventList.table, events)
            events.table = lambda *args, **kwargs: table(*args, **kwargs) + NOTE
        return events

    def export_chrome_trace(self, path: str, *args: Any, **kwargs: Any) -> Any:
        if not self._is_predicted():
            return super().export_chrome_trace(path, *args, **kwargs)
        with open(path, "w", encoding="utf-8") as file:
            return json.dump(_trace(self.function_events), file)


def install() -> None:
    def supported_activities() -> set[ProfilerActivity]:
        return {ProfilerActivity.CPU, ProfilerActivity.CUDA}

    # Otherwise it logs each start and stop.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    torch.autograd._supported_activities = supported_activities
    torch.autograd.profiler._supported_activities = supported_activities
    torch.autograd.profiler.profile = _Profile
