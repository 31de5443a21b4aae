"""The same doubling through Numba, cuda-python's bindings and cuda.core. Then Numba overruns."""

import ctypes
import os

import numpy as np
from cuda.bindings import driver, nvrtc
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Program,
    ProgramOptions,
    launch,
    system,
)
from numba import cuda

SOURCE = """
#include <cooperative_groups.h>
extern "C" __global__ void twice(float* x) {
  x[cooperative_groups::this_thread_block().thread_rank()] *= 2;
}
"""
HEADERS = os.path.join(os.environ["CUDA_HOME"], "include")
COUNT = 64


def result(call):
    status, *values = call
    assert status == 0, status
    return values[0] if values else None


def by_bindings(x):
    program = result(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"twice.cu", 0, [], []))
    result(nvrtc.nvrtcCompileProgram(program, 2, [b"-arch=sm_80", f"-I{HEADERS}".encode()]))
    cubin = b" " * result(nvrtc.nvrtcGetCUBINSize(program))
    result(nvrtc.nvrtcGetCUBIN(program, cubin))
    kernel = result(driver.cuModuleGetFunction(result(driver.cuModuleLoadData(cubin)), b"twice"))
    on_device = result(driver.cuMemAlloc(x.nbytes))
    result(driver.cuMemcpyHtoD(on_device, x, x.nbytes))
    result(driver.cuLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, 0, ((on_device,), (None,)), 0))
    result(driver.cuMemcpyDtoH(x, on_device, x.nbytes))
    result(driver.cuMemFree(on_device))


def by_core(x, device):
    stream = device.create_stream()
    options = ProgramOptions(include_path=HEADERS)
    kernel = Program(SOURCE, code_type="c++", options=options).compile("cubin").get_kernel("twice")
    pinned = LegacyPinnedMemoryResource().allocate(x.nbytes)
    on_device = device.allocate(x.nbytes, stream=stream)
    ctypes.memmove(int(pinned.handle), x.ctypes.data, x.nbytes)
    on_device.copy_from(pinned, stream=stream)
    builder = device.create_graph_builder().begin_building()
    launch(builder, LaunchConfig(grid=1, block=COUNT), kernel, on_device)
    graph = builder.end_building().complete()
    graph.update(builder)
    graph.launch(stream)
    on_device.copy_to(pinned, stream=stream)
    device.sync()
    ctypes.memmove(x.ctypes.data, int(pinned.handle), x.nbytes)


@cuda.jit
def twice(x):
    x[cuda.grid(1)] *= 2


@cuda.jit
def reverse(x):
    value = x[cuda.grid(1)]
    cuda.cg.this_grid().sync()
    x[COUNT - 1 - cuda.grid(1)] = value


assert system.get_num_devices() == 1
device = Device()
device.set_current()
assert len(device.pci_bus_id) == 12
values = np.arange(COUNT, dtype=np.float32)
by_bindings(values)
by_core(values, device)
twice[1, COUNT](values)
reverse[4, COUNT // 4](values)
print("eightfold:", np.array_equal(values[::-1], 8 * np.arange(COUNT)))
twice[2, COUNT](values)
