"""Operators on the device give what they give on the CPU, in a GPU's number of launches."""

import copy
import ctypes
from collections.abc import Callable
from typing import Any

import pytest
import torch
from launches import launches
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close

from warpcamp import runtime
from warpcamp.pytorch.tensors import from_pointer

EXPRESSIONS: dict[str, Callable[[Tensor], Any]] = {
    "numbers": lambda x: (2 - x * 1.5) % 3 + (x.long() & 1) + x.long() * 0.5,
    "views": lambda x: x.t()[1:, ::2].unfold(0, 2, 1).reshape(-1).flip(0),
    "in place on a view": lambda x: x.clone()[:, 1:].mul_(2).add_(x[:, :1]),
    "an empty out": lambda x: torch.cumsum(x, 1, out=x.new_empty(0)),
    "an out of an unstructured operator": lambda x: torch.nonzero(x > 0, out=x.new_empty(0).long()),
    "masks": lambda x: x[x > 0],
    "indices on the host": lambda x: x[torch.tensor([2, 0]), [1, 1]],
    "assignment": lambda x: x.clone().index_put_((x > 0,), x[x > 0] * 2),
    "several results": lambda x: (*x.sort(), *x.topk(2), *x.round().unique(return_counts=True)),
    "lists": lambda x: torch.cat(torch._foreach_mul([x, x[:1]], 2.0)),
    "complex numbers": lambda x: torch.fft.ifft(torch.fft.fft(x).conj()).real,
    "linear algebra": lambda x: torch.linalg.solve(x @ x.t() + torch.eye(4, device=x.device), x),
    "factories": lambda x: torch.arange(6, device=x.device) + torch.linspace(0, 1, 6).to(x),
    "nothing": lambda x: x[:0].sum(0) + torch.cat([x[:0], x])[0],
    "a loss": lambda x: functional.smooth_l1_loss(x, x.flip(0)) + functional.mse_loss(x, -x),
    "ctc": lambda x: functional.ctc_loss(x.log_softmax(1), x[0, :2].long() * 0 + 1, [4], [2]),
    "growing": lambda x: x.clone().resize_(30)[:24],
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_gives_the_cpus_result(name: str) -> None:
    x = torch.randn(4, 6)
    assert_close(EXPRESSIONS[name](x.cuda()), EXPRESSIONS[name](x), check_device=False)


MODULES: dict[str, Callable[[], tuple[nn.Module, tuple[int, ...]]]] = {
    "convolutions": lambda: (
        nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.ConvTranspose2d(4, 2, 2)
        ),
        (2, 3, 8, 8),
    ),
    "norms": lambda: (nn.Sequential(nn.GroupNorm(2, 4), nn.LayerNorm(5), nn.RMSNorm(5)), (3, 4, 5)),
    "lstm": lambda: (nn.LSTM(5, 4, num_layers=2, bidirectional=True), (3, 2, 5)),
    "gru": lambda: (nn.GRU(5, 4, num_layers=2), (3, 2, 5)),
    "transformer": lambda: (nn.TransformerEncoderLayer(16, 2, 8, dropout=0.0), (5, 2, 16)),
}


@pytest.mark.parametrize("name", MODULES)
def test_a_module_has_the_cpus_gradients(name: str) -> None:
    module, shape = MODULES[name]()
    x = torch.randn(shape)

    def gradients(module: nn.Module, x: Tensor) -> Any:
        y = module(x)
        y = y[0] if isinstance(y, tuple) else y
        return y, torch.autograd.grad(y.sin().sum(), list(module.parameters()))

    on_gpu = gradients(copy.deepcopy(module).cuda(), x.cuda())
    assert_close(on_gpu, gradients(module, x), check_device=False, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("form", ["causal", "masked", "shared heads"])
def test_fused_attention_agrees_with_the_plain_one(dtype: torch.dtype, form: str) -> None:
    heads = [4, 2, 2] if form == "shared heads" else [4, 4, 4]
    inputs = [torch.randn(2, it, 9, 8, device="cuda", dtype=dtype).requires_grad_() for it in heads]
    mask = torch.randn(9, 9, device="cuda", dtype=dtype) if form == "masked" else None

    def both_passes() -> Any:
        y = functional.scaled_dot_product_attention(
            *inputs, mask, is_causal=form == "causal", enable_gqa=form == "shared heads"
        )
        return y, torch.autograd.grad(y.square().sum(), inputs)

    with sdpa_kernel(SDPBackend.MATH):
        plain = both_passes()
    tolerance = 1e-4 if dtype == torch.float32 else 0.1
    assert_close(both_passes(), plain, atol=tolerance, rtol=tolerance)


def test_attention_drops_the_same_weights_in_both_passes() -> None:
    query = torch.randn(1, 1, 8, 8, device="cuda")
    value = torch.eye(8, device="cuda").expand(1, 1, 8, 8).clone().requires_grad_()
    weights = functional.scaled_dot_product_attention(query, query, value, dropout_p=0.5)
    assert 0 < (weights == 0).sum() < 64
    weights.backward(value.detach())
    assert_close(value.grad, weights.mT)


def test_what_a_gpu_fuses_is_one_launch() -> None:
    x = torch.randn(2, 4, 8, 8, device="cuda")
    weight = torch.randn(4, 4, 3, 3, device="cuda")
    with launches() as names:
        functional.conv2d(x, weight)
        functional.layer_norm(x, [8])
        functional.scaled_dot_product_attention(x, x, x)
        torch._foreach_add_([x, weight], 1.0)
        x.view(-1)[1:].unsqueeze(0)
    attention = "_scaled_dot_product_efficient_attention"
    expected = ["convolution", "native_layer_norm", attention, "_foreach_add_"]
    assert names == [f"aten::{name}" for name in expected]


def test_autocast_and_the_scaler_train_in_half_precision() -> None:
    model = nn.Linear(8, 3).cuda()
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.1, fused=True)
    scaler = torch.amp.GradScaler(init_scale=16.0)
    x = torch.randn(16, 8, device="cuda")
    losses = []
    for _ in range(10):
        with torch.autocast("cuda"):
            scores = model(x)
            loss = functional.cross_entropy(scores, x[:, :3].argmax(1))
            assert (scores.dtype, scores.softmax(1).dtype) == (torch.float16, torch.float32)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_the_gpus_generator_is_its_own() -> None:
    torch.manual_seed(1)
    on_cpu = torch.get_rng_state()
    state = torch.cuda.get_rng_state()
    first = torch.rand(8, device="cuda")
    assert not first.equal(torch.rand(8, device="cuda"))
    assert on_cpu.equal(torch.get_rng_state())
    torch.cuda.set_rng_state(state)
    assert first.equal(torch.rand(8, device="cuda"))
    own = torch.Generator("cuda").manual_seed(1)
    assert first.equal(torch.rand(8, device="cuda", generator=own))


@pytest.mark.parametrize(
    "mix", [torch.add, torch.mm, lambda a, b: functional.embedding(b.long(), a)]
)
def test_a_tensor_that_was_left_on_the_host_is_an_error(mix: Callable[..., Tensor]) -> None:
    with pytest.raises(RuntimeError, match="same device"):
        mix(torch.zeros(2, 2, device="cuda"), torch.zeros(2, 2))


def test_an_operator_that_is_lacking_is_named() -> None:
    with pytest.raises(NotImplementedError, match="aten::_convert_weight_to_int4pack"):
        torch._convert_weight_to_int4pack(torch.zeros(8, 8, dtype=torch.uint8, device="cuda"), 2)


def test_operators_work_on_memory_that_is_not_pytorchs() -> None:
    address = runtime.ask("cudaMalloc", ctypes.c_uint64, 16)
    x = from_pointer(address, [4], torch.float32).fill_(2.0)
    x[1:].mul_(x.sum())
    assert x.tolist() == [2, 16, 16, 16]
    runtime.call("cudaFree", address)


def test_distributed_data_parallel_is_refused_by_name() -> None:
    with pytest.raises(NotImplementedError, match="DistributedDataParallel"):
        torch.distributed.init_process_group("nccl")
    with pytest.raises(NotImplementedError, match="DistributedDataParallel"):
        nn.parallel.DistributedDataParallel(nn.Linear(1, 1).cuda())


def test_data_parallel_uses_every_gpu() -> None:
    assert torch.cuda.device_count() == 2, "these tests need `--gpus 2`"
    model = nn.Linear(3, 2).cuda()
    x = torch.randn(6, 3, device="cuda")
    expected = torch.autograd.grad(model(x).square().sum(), model.weight)
    assert_close(
        torch.autograd.grad(nn.DataParallel(model)(x).square().sum(), model.weight), expected
    )
    assert torch.cuda.max_memory_allocated(1) > 0


def test_the_version_is_the_runtimes() -> None:
    version = torch._C._cuda_getCompiledVersion()
    assert torch.version.cuda == f"{version // 1000}.{version % 1000 // 10}"


def test_the_old_tensor_types_still_work() -> None:
    x = torch.cuda.FloatTensor([1, 2])
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(x, torch.cuda.HalfTensor)
    assert torch.cuda.LongTensor(2, 3).shape == (2, 3)
    assert torch.ones(1).type(torch.cuda.HalfTensor).type() == "torch.cuda.HalfTensor"
