import torch
from torch import Tensor

LIMIT = 6.0

# One for the peak, one for the rows' means, and one for the rest. The tensor is so small that a
# single block can take the last mean, and then use it.
KERNELS = 3


def block(x: Tensor, weight: Tensor) -> Tensor:
    x = x * (LIMIT / x.abs().max()).clamp(max=1)

    hidden = torch.tanh(x) * weight
    hidden = hidden * torch.rsqrt(hidden.square().mean(-1, keepdim=True) + 1e-5)

    negative_count = (hidden < 0).sum().clamp(min=1)
    return torch.relu(hidden - hidden.clamp(max=0).sum() / negative_count)


if __name__ == "__main__":
    inputs = torch.randn(16, 256, device="cuda"), torch.randn(256, device="cuda")
    compiled = torch.compile(block)
    compiled(*inputs)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        compiled(*inputs)
    print(profile.key_averages().table())
