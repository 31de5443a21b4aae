"""A step of eager training on the emulator, against the same step on the CPU alone.

warpcamp run python/benchmarks/step.py
"""

import os
import time
from pathlib import Path

import torch
from torch import nn

WIDTH = 384
LAYERS = 6
STEPS = 3


def processor_seconds() -> float:
    """Of this process and of warpcamp. Unlike the wall's, they hold on a busy machine."""
    fields = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()
    return time.process_time() + (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def seconds_a_step(device: str, tokens: int) -> float:
    layer = nn.TransformerEncoderLayer(WIDTH, 6, 4 * WIDTH, dropout=0.0, batch_first=True)
    model = nn.TransformerEncoder(layer, LAYERS).to(device)
    optimiser = torch.optim.AdamW(model.parameters())
    x = torch.randn(tokens // 64, 64, WIDTH)
    times = []
    for _ in range(1 + STEPS):
        times.append(processor_seconds())
        optimiser.zero_grad()
        loss = model(x.to(device)).square().mean()
        loss.backward()
        optimiser.step()
        loss.item()
    return (processor_seconds() - times[1]) / STEPS


torch.set_num_threads(1)
print("A transformer of 10.6 million parameters, in processor time")
for tokens in [64, 1024]:
    alone = seconds_a_step("cpu", tokens)
    emulated = seconds_a_step("cuda", tokens)
    print(f"{tokens:5} tokens: {emulated:.2f} s ÷ {alone:.2f} s = {emulated / alone:.2f}×")
