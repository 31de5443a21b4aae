"""The bindings of the runtime API have NVIDIA's runtime linked in, which cannot start on ours."""

import functools
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver, runtime


def _explained(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        if result[0] == runtime.cudaError_t.cudaErrorSymbolNotFound:
            raise NotImplementedError(
                "cuda.bindings.runtime cannot run on warpcamp's emulator: it needs the driver's "
                "private interface, cuGetExportTable. Use cuda.bindings.driver or cuda.core"
            )
        return result

    return call


def install() -> None:
    for name, value in list(vars(runtime).items()):
        if name.startswith("cuda") and callable(value) and not isinstance(value, type):
            setattr(runtime, name, _explained(value))
    # `cuda.core.Device` makes these two calls, and takes the driver's results as well.
    runtime.cudaDeviceSynchronize = driver.cuCtxSynchronize
    runtime.cudaDeviceGetPCIBusId = driver.cuDeviceGetPCIBusId
