"""`torch.compile(mode="reduce-overhead")`."""

import torch
from torch._inductor import config


def install() -> None:
    # Trees of graphs save and restore the allocator's state, which ours cannot. Without them each
    # graph has memory of its own.
    config.triton.cudagraph_trees = False
    # Their module imports these, even when it is not used.
    vars(torch._C).update(
        _cuda_CUDAAllocator_AllocatorState=object, _set_cached_tensors_enabled=lambda _: None
    )
