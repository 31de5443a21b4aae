"""Watches PyTorch's caching allocator."""

import torch


def mebibytes(count: int) -> torch.Tensor:
    return torch.empty(count << 20, dtype=torch.uint8, device="cuda")


def show(when: str) -> None:
    allocated = torch.cuda.memory_allocated() >> 20
    reserved = torch.cuda.memory_reserved() >> 20
    print(f"{when:24} {allocated} MiB allocated, {reserved} reserved")


# ANCHOR: fragments
tensors = [mebibytes(8) for _ in range(6)]
show("six tensors")
del tensors[1::2]
show("every second one gone")
torch.cuda.empty_cache()
show("after empty_cache")
tensors.append(mebibytes(16))
show("and one of 16 MiB")
# ANCHOR_END: fragments
