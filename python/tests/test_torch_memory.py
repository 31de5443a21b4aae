"""The caching allocator, copies, and what they cost."""

import copy
import gc
import io
from collections.abc import Iterator

import pytest
import torch
from launches import launches
from torch.testing import assert_close

MIB = 1 << 20


def mebibytes(count: int) -> torch.Tensor:
    return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")


@pytest.fixture(autouse=True)
def in_a_stream_with_no_cache() -> Iterator[None]:
    gc.collect()
    torch.cuda.empty_cache()
    with torch.cuda.stream(torch.cuda.Stream()):
        yield
    torch.cuda.synchronize()


def test_segments_fragment_and_go_back_only_when_wholly_free() -> None:
    allocated = torch.cuda.memory_allocated()
    reserved = torch.cuda.memory_reserved()
    torch.cuda.reset_peak_memory_stats()
    tensors = [mebibytes(8) for _ in range(6)][::2]
    torch.cuda.empty_cache()
    assert torch.cuda.memory_allocated() - allocated == 24 * MIB
    assert torch.cuda.max_memory_allocated() - allocated == 48 * MIB
    assert torch.cuda.memory_reserved() - reserved == 60 * MIB
    assert "Allocated memory" in torch.cuda.memory_summary()
    tensors.clear()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() == reserved


def test_memory_runs_out_at_the_cards_size_and_can_be_had_again() -> None:
    free, total = torch.cuda.mem_get_info()
    assert total == torch.cuda.get_device_properties().total_memory
    most = mebibytes(free // MIB - 64).zero_()
    with pytest.raises(torch.OutOfMemoryError, match=r"Tried to allocate 128\.00 MiB"):
        mebibytes(128)
    del most
    assert mebibytes(free // MIB - 32).is_cuda


def test_a_block_is_reused_at_its_address() -> None:
    first = mebibytes(3).data_ptr()
    assert mebibytes(3).data_ptr() == first


@pytest.mark.parametrize("non_blocking", [False, True])
def test_copies_keep_elements_whatever_the_layouts_and_types(non_blocking: bool) -> None:
    x = torch.randn(4, 6)
    for source_device, target_device in [("cpu", 0), (0, "cpu"), (0, 0), (0, 1)]:
        source = x.to(source_device)
        for part in [source, source.t(), source[:, ::2], source[:1].expand(3, 6)]:
            strided = torch.zeros(*part.shape, 2, device=target_device)[..., 1]
            for target in [
                strided,
                torch.zeros(part.shape, dtype=torch.double, device=target_device),
            ]:
                target.copy_(part, non_blocking=non_blocking)
                torch.cuda.synchronize()
                assert target.tolist() == part.tolist()


def test_only_pinned_memory_lets_the_host_go_on() -> None:
    pageable = torch.ones(MIB)
    pinned = pageable.pin_memory()
    assert pinned.is_pinned() and not pageable.is_pinned()
    stream = torch.cuda.current_stream()
    with launches() as names:
        pageable.cuda(non_blocking=True)
        assert stream.query()
        there = pinned.cuda(non_blocking=True)
        assert not stream.query()
    assert names == [f"copy 4.0 MiB to the GPU, {kind}" for kind in ["pageable", "pinned"]]
    back = there.to("cpu", non_blocking=True)
    stream.synchronize()
    assert back.is_pinned() and back.equal(pageable)


def test_tensors_are_saved_loaded_and_copied() -> None:
    x = torch.randn(3, 4, device="cuda")[1:]
    file = io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    assert_close(torch.load(file), x)
    assert_close(copy.deepcopy(x), x)
    assert_close(torch.from_dlpack(x), x)
    assert "device='cuda:0'" in repr(x)


def test_pinned_batches_come_and_go_while_their_copies_are_under_way() -> None:
    batches = [torch.full((40,), n).pin_memory().cuda(non_blocking=True) for n in range(200)]
    assert torch.stack(batches)[:, -1].tolist() == list(range(200))
