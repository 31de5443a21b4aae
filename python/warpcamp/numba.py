"""Numba's CUDA target loads its kernels as PTX, with the lines of their `.py` file."""

import functools
import re
import warnings
from typing import Any

from cuda.core import ObjectCode
from numba.cuda import codegen, dispatcher
from numba.cuda.core.errors import NumbaDebugInfoWarning
from numba.cuda.cudadrv import devicearray

# What `cuda.cg.this_grid().sync()` would take from libcudadevrt, which is machine code. The
# barrier is the second word of a cooperative launch's workspace, and its top bit flips each time.
_DEVICE_RUNTIME = {
    "cudaCGGetIntrinsicHandle": """.func (.param .b64 handle) NAME(.param .b32 scope) {
        .reg .b32 %low, %high; .reg .b64 %workspace;
        mov.u32 %high, %envreg1; mov.u32 %low, %envreg2;
        mov.b64 %workspace, {%low, %high};
        st.param.b64 [handle], %workspace;
        ret;
    }""",
    "cudaCGSynchronize": """.func (.param .b32 status) NAME(.param .b64 handle, .param .b32 flags) {
        .reg .b32 %x, %y, %z, %step, %old; .reg .b64 %workspace; .reg .pred %p;
        barrier.sync 0;
        mov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mov.u32 %z, %tid.z;
        or.b32 %x, %x, %y; or.b32 %x, %x, %z;
        setp.ne.u32 %p, %x, 0;
        @%p bra DONE;
        mov.u32 %x, %nctaid.x; mov.u32 %y, %nctaid.y; mov.u32 %z, %nctaid.z;
        mul.lo.u32 %x, %x, %y; mul.lo.u32 %x, %x, %z;
        sub.u32 %step, 0x80000001, %x;
        mov.u32 %x, %ctaid.x; mov.u32 %y, %ctaid.y; mov.u32 %z, %ctaid.z;
        or.b32 %x, %x, %y; or.b32 %x, %x, %z;
        setp.eq.u32 %p, %x, 0;
        selp.u32 %step, %step, 1, %p;
        ld.param.b64 %workspace, [handle];
        atom.add.release.gpu.u32 %old, [%workspace + 4], %step;
    WAIT:
        ld.acquire.gpu.u32 %x, [%workspace + 4];
        xor.b32 %x, %x, %old;
        setp.ge.s32 %p, %x, 0;
        @%p bra WAIT;
    DONE:
        barrier.sync 0;
        st.param.b32 [status], 0;
        ret;
    }""",
}


def _loadable(ptx: str) -> Any:
    for name, definition in _DEVICE_RUNTIME.items():
        declaration = rf"\.extern \.func[^;]*\b{name}\b[^;]*;"
        ptx = re.sub(declaration, definition.replace("NAME", name), ptx)
    return ObjectCode.from_ptx(ptx.encode())


def _as_ptx(library: Any) -> Any:
    if library._lto:
        return _loadable(library.get_lto_ptx())
    units = library.get_asm_strs()
    if len(units) > 1 or library._linking_files:
        raise NotImplementedError(
            "warpcamp's emulator cannot link machine code: give cuda.jit `lto=True`, and no `debug`"
        )
    return _loadable(units[0])


def install() -> None:
    load = codegen.CUDACodeLibrary.get_cufunc
    compile_kernel = dispatcher._Kernel.__init__
    array_core = devicearray.array_core

    @functools.wraps(load)
    def load_ptx(library: Any) -> Any:
        # Only loading is changed, so that `inspect_sass` and Numba's cache still get a cubin.
        library.get_cubin = lambda: _as_ptx(library)
        try:
            return load(library)
        finally:
            del library.get_cubin

    @functools.wraps(compile_kernel)
    def compile_with_lines(kernel: Any, *arguments: Any, **options: Any) -> None:
        options["lineinfo"] = not options.get("debug")
        compile_kernel(kernel, *arguments, **options)

    def core_without_reading(array: Any) -> Any:
        """Before it uploads a ufunc's scalar, Numba would download the empty place for its type."""
        is_scalar = array.size > 0 and array.ndim > 0 and not any(array.strides)
        if is_scalar and devicearray.is_cuda_ndarray(array):
            return array.dtype.type(0)
        return array_core(array)

    # It is we who ask for lines, and a ufunc's generated kernel has none.
    warnings.filterwarnings("ignore", category=NumbaDebugInfoWarning)
    devicearray.array_core = core_without_reading
    codegen.CUDACodeLibrary.get_cufunc = load_ptx
    dispatcher._Kernel.__init__ = compile_with_lines
