"""`torch.utils.cpp_extension`, without PyTorch's CUDA libraries.

warpcamp has set nvcc's options in the environment. An extension's CUDA calls are left undefined,
and find warpcamp's library when it is loaded. `include/` has the little of `c10::cuda` that
extensions use.
"""

import functools
import os
from pathlib import Path
from typing import Any

from torch.utils import cpp_extension

from warpcamp.pytorch.kernel_sources import with_its_lines

ABSENT_LIBRARIES = {"c10_cuda", "torch_cuda", "cudart", "cuda"}


def install() -> None:
    # These folders come before PyTorch's own.
    headers = [str(Path(__file__).with_name("include")), os.environ.get("CPATH")]
    os.environ["CPATH"] = os.pathsep.join(filter(None, headers))
    # What is built here would not load on a real GPU.
    folder = os.path.join(os.environ["WARPCAMP_CACHE"], "extensions")
    os.environ.setdefault("TORCH_EXTENSIONS_DIR", folder)

    usual_flags = cpp_extension._prepare_ldflags
    usual_load = cpp_extension.load_inline
    usual_extension = cpp_extension.CUDAExtension

    def linker_flags(*args: Any, **kwargs: Any) -> list[str]:
        flags = usual_flags(*args, **kwargs)
        return [flag for flag in flags if flag.removeprefix("-l") not in ABSENT_LIBRARIES]

    @functools.wraps(usual_extension)
    def extension(*args: Any, **kwargs: Any) -> Any:
        built = usual_extension(*args, **kwargs)
        built.libraries = [name for name in built.libraries if name not in ABSENT_LIBRARIES]
        return built

    @functools.wraps(usual_load)
    def load_inline(
        name: str, cpp_sources: Any, cuda_sources: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if cuda_sources:
            texts = [cuda_sources] if isinstance(cuda_sources, str) else cuda_sources
            cuda_sources = [with_its_lines(text) for text in texts]
        return usual_load(name, cpp_sources, cuda_sources, *args, **kwargs)

    cpp_extension.load_inline = load_inline
    cpp_extension._prepare_ldflags = linker_flags
    cpp_extension.CUDAExtension = extension
