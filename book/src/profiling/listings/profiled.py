"""Profiles a few steps of training, from PyTorch."""

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile, schedule

model = nn.Sequential(nn.Linear(512, 1024), nn.GELU(), nn.Linear(1024, 512)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
batches = torch.randn(10, 512, 512, device="cuda")


def train_step(batch: torch.Tensor) -> None:
    optimiser.zero_grad()
    nn.functional.mse_loss(model(batch), batch).backward()
    optimiser.step()


# ANCHOR: profile
with profile(
    activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
    schedule=schedule(wait=5, warmup=2, active=3, repeat=1),
    record_shapes=True,
) as profiler:
    for batch in batches:
        train_step(batch)
        profiler.step()

rows = sorted(profiler.key_averages(), key=lambda row: -row.self_device_time_total)
profiler.export_chrome_trace("trace.json")
# ANCHOR_END: profile

print(f"{'predicted':36} calls  CPU total  self GPU")
for row in rows[:6]:
    times = f"{row.cpu_time_total:7.0f} µs {row.self_device_time_total:6.0f} µs"
    print(f"{row.key:36} {row.count:5} {times}")
