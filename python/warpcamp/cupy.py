"""CuPy is refused before it is loaded, with the reason."""


def install() -> None:
    raise ImportError(
        "CuPy cannot run on warpcamp's emulator. It has NVIDIA's CUDA runtime linked into it, which "
        "needs the driver's private interface, cuGetExportTable. PyTorch, Triton, Numba and "
        "cuda-python's driver API do run.",
        name="cupy",
    )
