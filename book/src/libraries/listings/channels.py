"""A layout carries through a network, until something undoes it."""

import torch

model = torch.nn.Conv2d(64, 64, 3, padding=1).cuda()
images = torch.randn(2, 64, 8, 8, device="cuda")

# ANCHOR: convert
model = model.to(memory_format=torch.channels_last)
with torch.autocast("cuda", dtype=torch.bfloat16):
    output = model(images.to(memory_format=torch.channels_last))
# ANCHOR_END: convert

print("output    ", output.stride())
print("contiguous", output.contiguous().stride())
