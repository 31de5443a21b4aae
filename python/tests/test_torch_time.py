"""Streams, events, graphs, loaders and the profiler, on the timeline."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from torch.profiler import profile, record_function
from torch.testing import assert_close
from torch.utils.data import DataLoader, Dataset

from warpcamp import runtime


def microseconds(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    start.record()
    work()
    end.record()
    end.synchronize()
    return 1e3 * start.elapsed_time(end)


def test_an_operator_takes_the_time_of_its_bytes_or_its_operations() -> None:
    x = torch.ones(1 << 24, device="cuda")
    # 3 × 64 MiB at the A100's 1,382 GB/s, and 2³¹ operations at 19.03 TFLOP/s.
    assert microseconds(lambda: torch.add(x, x, out=x)) == pytest.approx(146 + 13, abs=3)
    a = x[: 1 << 20].view(1024, 1024)
    out = torch.empty_like(a)
    assert microseconds(lambda: torch.mm(a, a, out=out)) == pytest.approx(113 + 13, abs=3)


def test_small_operators_wait_for_the_host_unless_a_graph_replays_them() -> None:
    x = torch.zeros(4, device="cuda")

    def count() -> None:
        for _ in range(100):
            x.add_(1)

    assert microseconds(count) == pytest.approx(1000, rel=0.02)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        count()
    assert x[0] == 100
    assert microseconds(graph.replay) < 150
    assert x[0] == 200


def test_a_replayed_training_step_is_the_eager_one() -> None:
    batches = torch.randn(4, 8, 5, device="cuda")

    def train(replays: bool) -> list[torch.Tensor]:
        torch.manual_seed(0)
        layers = [torch.nn.Linear(5, 6), torch.nn.LayerNorm(6), torch.nn.Dropout(), torch.nn.ReLU()]
        model = torch.nn.Sequential(*layers).cuda()
        optimiser = torch.optim.Adam(model.parameters(), lr=0.1, capturable=True)
        x = batches[0].clone()

        def step() -> None:
            optimiser.zero_grad()
            model(x).square().mean().backward()
            optimiser.step()

        step()
        graph = torch.cuda.CUDAGraph()
        if replays:
            with torch.cuda.graph(graph):
                step()
        for batch in batches[1:]:
            x.copy_(batch)
            (graph.replay if replays else step)()
        return list(model.parameters())

    assert_close(train(replays=True), train(replays=False))


def test_the_compiler_can_replay_graphs() -> None:
    compiled = torch.compile(lambda x: (x @ x).relu() + 1, mode="reduce-overhead")
    for _ in range(3):
        x = torch.randn(4, 4, device="cuda")
        with runtime.call_log() as calls:
            y = compiled(x)
        assert_close(y, (x @ x).relu() + 1)
    assert "cudaGraphLaunch" in [call["name"] for call in calls]


def test_a_wait_cannot_be_captured() -> None:
    x = torch.ones(1, device="cuda")
    with (
        torch.cuda.stream(torch.cuda.Stream()),
        pytest.raises(RuntimeError, match="capture"),
        torch.cuda.graph(torch.cuda.CUDAGraph()),
    ):
        x.item()


HIDDEN_WAITS: list[Callable[[torch.Tensor], object]] = [
    lambda x: x.sum().item(),
    lambda x: x[x > 0],
    lambda x: x.unique(),
    lambda x: bool(x.any()),
    lambda x: x.cpu(),
    lambda x: torch.tensor(1.0, device=x.device),
]


def test_the_debug_mode_finds_each_hidden_wait() -> None:
    x = torch.ones(4, device="cuda")
    indices = x.long()
    torch.cuda.set_sync_debug_mode("error")
    try:
        x[x > 0] = 2
        torch.where(x > 0, x[indices], 0).sum()
        for wait in HIDDEN_WAITS:
            with pytest.raises(RuntimeError, match="synchronizing"):
                wait(x)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_copy_in_another_stream_overlaps_with_a_kernel() -> None:
    x = torch.ones(1 << 24, device="cuda")
    source = torch.ones(1 << 19).pin_memory()
    target = torch.empty_like(source, device="cuda")
    main = torch.cuda.current_stream()

    def both(stream: torch.cuda.Stream) -> None:
        x.mul_(2)
        with torch.cuda.stream(stream):
            target.copy_(source, non_blocking=True)
        main.wait_stream(stream)

    side = torch.cuda.Stream()
    assert microseconds(lambda: both(side)) < 0.7 * microseconds(lambda: both(main))


class Slow(Dataset[int]):
    def __len__(self) -> int:
        return 8

    def __getitem__(self, index: int) -> int:
        time.sleep(0.01)
        return index


@pytest.mark.parametrize(("workers", "milliseconds"), [(0, 80), (1, 80), (2, 40)])
def test_workers_share_a_slow_dataset(workers: int, milliseconds: int) -> None:
    batches: list[torch.Tensor] = []
    loader = DataLoader(Slow(), batch_size=2, num_workers=workers, pin_memory=True)
    assert microseconds(lambda: batches.extend(loader)) == pytest.approx(
        1e3 * milliseconds, rel=0.05
    )
    assert torch.cat(batches).tolist() == list(range(8))


def test_the_profiler_has_the_timelines_times(tmp_path: Path) -> None:
    a = torch.ones(1024, 1024, device="cuda")
    with profile(record_shapes=True) as profiler, record_function("step"):
        (a @ a).relu_().sum().item()
    averages = profiler.key_averages()
    rows = {row.key: row for row in averages}
    assert rows["aten::mm"].count == 1
    assert rows["aten::mm"].self_device_time_total == pytest.approx(115.5, abs=0.5)
    assert rows["aten::matmul"].self_device_time_total == 0
    assert rows["aten::relu_"].cpu_time_total == pytest.approx(10, abs=0.1)
    assert rows["aten::item"].cpu_time_total > 90
    assert rows["step"].device_time_total > rows["aten::mm (estimate)"].device_time_total
    assert "predicted" in averages.table()

    profiler.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == 3
