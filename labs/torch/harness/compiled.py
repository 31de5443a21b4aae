"""Compiles the function of `torch-compile`, and counts its kernels."""

from typing import Any

import torch

from warpcamp import data, runtime
from warpcamp.graded import refuse

script: dict[str, Any] = globals()["script"]
if not callable(script.get("block")):
    refuse("the file has no function called `block`")
shape = data.size("rows"), data.size("columns")
compiled = torch.compile(script["block"], fullgraph=True)
samples = torch.randn(shape, device="cuda"), torch.randn(shape[1], device="cuda")
try:
    compiled(*samples)
except (torch._dynamo.exc.Unsupported, torch._dynamo.exc.UserError) as error:
    refuse("the graph breaks", error)

torch.cuda.set_sync_debug_mode("error")
try:
    with runtime.call_log() as calls:
        compiled(*samples)
except RuntimeError as error:
    refuse("the compiled function makes the host wait for the GPU", error)
torch.cuda.set_sync_debug_mode("default")
kernels = [work for call in calls for work in call["work"] if work["is_kernel"]]
for kernel in kernels:
    if kernel["is_estimate"]:
        refuse(f"the compiler leaves `{kernel['name']}` to PyTorch's own kernel")

for case in ["mild", "peaked", "positive"]:
    x = data.input(f"{case}_x", shape).cuda()
    weight = data.input(f"{case}_weight", shape[1:]).cuda()
    data.output(f"y_of_{case}", compiled(x, weight))

if script.get("KERNELS") != len(kernels):
    refuse(
        f"`KERNELS` is {script.get('KERNELS')}, and that is not how many kernels a call launches"
    )
