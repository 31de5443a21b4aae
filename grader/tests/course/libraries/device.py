"""Calls the libraries through their C interface, on strided arrays that PyTorch's CPU holds too."""

import ctypes
import itertools
import math

import torch

runtime = ctypes.CDLL("libcudart.so.13")
cublas = ctypes.CDLL("libcublas.so.13")
cublas_lt = ctypes.CDLL("libcublasLt.so.13")
cusparse = ctypes.CDLL("libcusparse.so.12")

CUDA_TYPES = {
    torch.float32: 0,
    torch.float64: 1,
    torch.float16: 2,
    torch.int8: 3,
    torch.int32: 10,
    torch.bfloat16: 14,
}
TOLERANCES = {torch.float64: 1e-12, torch.float32: 2e-6, torch.float16: 1e-3, torch.bfloat16: 8e-3}
CUDA_MEMCPY_DEFAULT = 4

torch.manual_seed(0)


def word(argument):
    """A tensor stands for a pointer to the host's memory."""
    if isinstance(argument, Array):
        return ctypes.c_void_p(argument.pointer)
    if isinstance(argument, torch.Tensor):
        return ctypes.c_void_p(argument.data_ptr())
    return ctypes.c_int64(argument) if isinstance(argument, int) else argument


def status(function, *arguments):
    return function(*map(word, arguments))


def call(function, *arguments):
    assert status(function, *arguments) == 0


def create(function, *arguments):
    handle = ctypes.c_void_p()
    call(function, ctypes.byref(handle), *arguments)
    return handle


def host(value, dtype):
    return torch.tensor(value, dtype=dtype)


def random(shape, dtype):
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=torch.float64).to(dtype)
    return torch.randint(-128, 128, shape, dtype=dtype)


class Array:
    """Values on the GPU, at strides that may be negative. Between them lie NaNs."""

    def __init__(self, values, strides=None):
        self.values = values.double()
        self.dtype = values.dtype
        strides = values.contiguous().stride() if strides is None else strides
        indices = itertools.product(*map(range, values.shape))
        places = torch.tensor([sum(i * s for i, s in zip(at, strides)) for at in indices])
        self.places = (places - places.min()).reshape(values.shape)
        padding = math.nan if self.dtype.is_floating_point else 77
        self.stored = torch.full([int(self.places.max()) + 1], padding, dtype=self.dtype)
        self.stored[self.places] = values
        self.pointer = create(runtime.cudaMalloc, self.stored.nbytes).value
        call(runtime.cudaMemcpy, self, self.stored, self.stored.nbytes, CUDA_MEMCPY_DEFAULT)

    def __del__(self):
        call(runtime.cudaFree, self)

    def download(self):
        now = torch.empty_like(self.stored)
        call(runtime.cudaMemcpy, now, self, now.nbytes, CUDA_MEMCPY_DEFAULT)
        return now.double()

    def read(self):
        return self.download()[self.places]

    def expect(self, expected, tolerance=None):
        """It holds these values, and nothing between them has changed."""
        whole = self.stored.double().clone()
        whole[self.places] = expected.double()
        tolerance = TOLERANCES.get(self.dtype, 0) if tolerance is None else tolerance
        allowed = tolerance * float(expected.double().nan_to_num().abs().max())
        torch.testing.assert_close(self.download(), whole, rtol=0, atol=allowed, equal_nan=True)


def padded(values, is_row_major=False, padding=3):
    """A matrix or a batch of them, with `ld` and `stride` longer than they need be."""
    rows, columns = values.shape[-2:]
    length, lines = (columns, rows) if is_row_major else (rows, columns)
    ld = length + padding
    stride = ld * (lines + 2)
    strides = [stride, ld, 1] if is_row_major else [stride, 1, ld]
    array = Array(values, strides[-values.dim() :])
    array.ld = ld
    array.stride = stride
    return array


def pointers(batch):
    """The addresses of a batch's members, on the GPU."""
    step = batch.stride * batch.stored.element_size()
    return Array(torch.tensor([batch.pointer + step * i for i in range(len(batch.values))]))
