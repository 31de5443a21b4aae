"""Triton's and Inductor's kernels in a script."""

import pytest
import torch
import triton
import triton.language as tl
from launches import launches
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def count(counter: tl.tensor, x: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(x + offsets, offsets, mask=offsets < n)
    if tl.program_id(0) == 0:
        tl.atomic_add(counter, 1)


@triton.jit
def combine(
    pair: tl.tensor, out: tl.tensor, half: tl.float16, brain: tl.bfloat16, flag: tl.tensor
) -> None:
    total = tl.load(pair[0]) + pair[1] + half.to(tl.float32) + brain.to(tl.float32)
    tl.store(out, tl.where(flag, total, 0.0))


@triton.jit
def copy_tile(source: tl.tensor, target: tl.tensor) -> None:
    target.store([0, 0], source.load([16, 0]))


def counter_and_output(n: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.zeros(1, dtype=torch.int32, device="cuda"), torch.empty(n, device="cuda")


def test_every_kind_of_argument_reaches_the_kernel() -> None:
    out = torch.empty(1, device="cuda")
    combine[(1,)]((torch.full((1,), 100.0, device="cuda"), 20), out, 3.0, 0.5, True)
    assert out.item() == 123.5


def test_a_tensor_on_the_host_is_refused() -> None:
    with pytest.raises(ValueError, match="cpu tensor"):
        count[(1,)](torch.zeros(1, dtype=torch.int32), torch.empty(8), 8, block=8)


def test_a_descriptor_names_a_tile() -> None:
    source = torch.randn(32, 16, device="cuda")
    target = torch.empty(16, 16, device="cuda")
    copy_tile[(1,)](*(TensorDescriptor.from_tensor(it, [16, 16]) for it in (source, target)))
    assert torch.equal(target, source[16:])


def test_the_autotuner_launches_each_configuration_once_and_takes_the_fastest() -> None:
    n = 1 << 18
    counter, x = counter_and_output(n)
    configurations = [triton.Config({"block": block}) for block in (n // 32, 1024, 4)]
    tuned = triton.autotune(configurations, key=["n"])(count)
    tuned[lambda chosen: (n // chosen["block"],)](counter, x, n)
    assert tuned.best_config.kwargs == {"block": 1024}
    # A trial may leave out the block that counts.
    assert 1 <= counter.item() <= len(configurations) + 1
    assert torch.equal(x.cpu(), torch.arange(float(n)))


def test_a_benchmark_makes_one_launch_in_full() -> None:
    def milliseconds(n: int) -> float:
        counter, x = counter_and_output(n)
        time = triton.testing.do_bench(lambda: count[(n // 1024,)](counter, x, n, block=1024))
        assert counter.item() == 1
        assert torch.equal(x.cpu(), torch.arange(float(n)))
        return time

    assert 0 < milliseconds(1 << 10) < milliseconds(1 << 22)


def test_a_compiled_function_and_its_gradient_are_right() -> None:
    def function(x: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return (torch.nn.functional.gelu(x + bias).softmax(-1) * x).sum()

    x = torch.randn(48, 200, device="cuda", requires_grad=True)
    bias = torch.randn(200, device="cuda")
    results = []
    for version in (function, torch.compile(function)):
        loss = version(x, bias)
        results.append((loss, *torch.autograd.grad(loss, x)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_tuning_a_compiled_kernel_copies_nothing_to_the_host() -> None:
    options = {
        "max_autotune_pointwise": True,
        "fx_graph_cache": False,
        "autotune_local_cache": False,
    }
    double = torch.compile(lambda x: x.mul_(2), options=options)
    x = torch.ones(1 << 14, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    with launches() as names, torch.no_grad():
        double(x)
    assert sum("triton" in name for name in names) > 2
    assert not [name for name in names if "KiB to the host" in name]
    assert x.sum().item() == 2 << 14
