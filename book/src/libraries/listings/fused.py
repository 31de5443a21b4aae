"""The same function, eager and compiled."""

from collections.abc import Callable

import torch


# ANCHOR: fused
def chain(x: torch.Tensor) -> torch.Tensor:
    return torch.relu(x * 2 + 1)


def show_kernels(function: Callable[[torch.Tensor], torch.Tensor]) -> None:
    x = torch.ones(1 << 18, device="cuda")
    function(x)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        function(x)
    print([event.name for event in profile.events() if event.device_time > 0])


show_kernels(chain)
show_kernels(torch.compile(chain))
# ANCHOR_END: fused
