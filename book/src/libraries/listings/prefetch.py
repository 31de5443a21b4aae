"""A loader that fills each batch in a stream of its own."""

import torch

loader = torch.cuda.Stream()
pinned = torch.ones(1024).pin_memory()
total = torch.zeros((), device="cuda")

for _ in range(3):
    # ANCHOR: cross
    with torch.cuda.stream(loader):
        batch = pinned.to("cuda", non_blocking=True)

    compute = torch.cuda.current_stream()
    compute.wait_stream(loader)  # do not read it before it is written
    batch.record_stream(compute)  # do not reuse it before it is read
    # ANCHOR_END: cross
    total += batch.sum()
    del batch

print("total", total.item())
