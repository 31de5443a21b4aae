import torch
from torch import Tensor

LIMIT = 6.0

# TODO: how many kernels one call of the compiled `block` launches.
KERNELS = 0


def block(x: Tensor, weight: Tensor) -> Tensor:
    peak = x.abs().max().item()
    if peak > LIMIT:
        print("scaling down from", peak)
        x = x * (LIMIT / peak)

    hidden = torch.tanh(x) * weight
    hidden = hidden * torch.rsqrt(hidden.square().mean(-1, keepdim=True) + 1e-5)

    negative = hidden[hidden < 0]
    if len(negative) > 0:
        hidden = hidden - negative.mean()
    return torch.relu(hidden)


if __name__ == "__main__":
    inputs = torch.randn(16, 256, device="cuda"), torch.randn(256, device="cuda")
    compiled = torch.compile(block)
    compiled(*inputs)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        compiled(*inputs)
    print(profile.key_averages().table())
