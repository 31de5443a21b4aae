"""Makes the mistake that its argument names. Each is at the line that ends with that name."""

import ctypes
import subprocess
import sys
import time

import torch

SOURCE = r"""
__global__ void fill(float* x) {
  x[threadIdx.x] = 1;  // overrun
}
"""


def overrun() -> None:
    # The rest of the tensor's block, and then a neighbour, lie just behind it.
    x, _neighbour = torch.empty(100, device="cuda"), torch.empty(100, device="cuda")
    torch.cuda._compile_kernel(SOURCE, "fill")(block=(101, 1, 1), args=[x])
    print(x.sum().item())


def streams() -> None:
    x = torch.ones(8, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.mul_(2)  # streams


def recycled() -> None:
    side = torch.cuda.Stream()
    for records in [True, False]:
        with torch.cuda.stream(side):
            x = torch.ones(8, device="cuda")
        torch.cuda.current_stream().wait_stream(side)
        x.sum()
        if records:
            x.record_stream(torch.cuda.current_stream())
        del x
    with torch.cuda.stream(side):
        torch.zeros(8, device="cuda")  # recycled


def early() -> None:
    on_host = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
    print(on_host.sum())  # early


def exception() -> None:
    torch.ones(2, 3, device="cuda") @ torch.ones(2, 3, device="cuda")  # exception


def crash() -> None:
    x = torch.ones(8, device="cuda")
    ctypes.memset(x.data_ptr(), 0, 4)  # crash


def endless() -> None:
    torch.ones(8, device="cuda")
    # As ninja starts each compiler.
    print(subprocess.Popen(["sleep", "1000"], process_group=0).pid, flush=True)
    time.sleep(1000)  # endless


globals()[sys.argv[1]]()
