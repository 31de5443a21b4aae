"""cuBLASLt against PyTorch's CPU, whose autograd gives the gradients."""

import ctypes
import itertools

import pytest
import torch
from device import CUDA_TYPES, Array, call, create, host, padded, pointers, random, status
from device import cublas_lt as lt
from torch.nn import functional

TRANSA, TRANSB, EPILOGUE, BIAS_POINTER, BIAS_STRIDE = 3, 4, 7, 8, 10
AUX_POINTER, AUX_LD, AUX_STRIDE = 11, 12, 13
ORDER, BATCH_COUNT, BATCH_STRIDE, BATCH_MODE = 1, 5, 6, 8
RELU, BIAS, DRELU, BGRAD, GELU, DGELU, AUX, BGRADA, BGRADB = (2 << bit for bit in range(9))
COMPUTE_32F = 68
BATCH, M, N, K = 2, 11, 5, 9


def gelu(x):
    return functional.gelu(x, approximate="tanh")


def set_attribute(setter, descriptor, attribute, value, dtype):
    value = host(value.pointer if isinstance(value, Array) else value, dtype)
    call(setter, descriptor, attribute, value, value.nbytes)


def layout(array, shape, is_row_major=False):
    made = create(lt.cublasLtMatrixLayoutCreate, CUDA_TYPES[array.dtype], *shape, array.ld)
    setter = lt.cublasLtMatrixLayoutSetAttribute
    set_attribute(setter, made, ORDER, is_row_major, torch.int32)
    set_attribute(setter, made, BATCH_COUNT, BATCH, torch.int32)
    set_attribute(setter, made, BATCH_STRIDE, array.stride, torch.int64)
    return made


class Matmul:
    """d = 1.5 · op(a) · op(b) - 0.75 · c"""

    def __init__(self, dtype=torch.float32, op_a=0, op_b=0, is_row_major=0):
        self.a = padded(random([BATCH, M, K], dtype), op_a != is_row_major)
        self.b = padded(random([BATCH, K, N], dtype), op_b != is_row_major, padding=1)
        self.c = padded(random([BATCH, M, N], dtype), is_row_major, padding=2)
        self.d = padded(random([BATCH, M, N], dtype), is_row_major, padding=5)
        self.arrays = [self.a, self.b, self.c, self.d]
        shapes = [[K, M] if op_a else [M, K], [N, K] if op_b else [K, N], [M, N], [M, N]]
        self.layouts = [layout(*pair, is_row_major) for pair in zip(self.arrays, shapes)]
        self.plain = 1.5 * self.a.values @ self.b.values - 0.75 * self.c.values
        self.handle = create(lt.cublasLtCreate)
        self.description = create(lt.cublasLtMatmulDescCreate, COMPUTE_32F, 0)
        self.set({TRANSA: op_a, TRANSB: op_b})

    def set(self, attributes):
        for attribute, value in attributes.items():
            dtype = torch.int32 if attribute <= EPILOGUE else torch.int64
            setter = lt.cublasLtMatmulDescSetAttribute
            set_attribute(setter, self.description, attribute, value, dtype)

    def heuristic(self):
        self.algorithm = (ctypes.c_char * 96)()
        self.found = host(-1, torch.int32)
        wishes = create(lt.cublasLtMatmulPreferenceCreate)
        arguments = [self.description, *self.layouts, wishes, 1, self.algorithm, self.found]
        return status(lt.cublasLtMatmulAlgoGetHeuristic, self.handle, *arguments)

    def run(self, attributes):
        self.set(attributes)
        assert self.heuristic() == 0 and self.found == 1
        a, b, c, d = zip(self.arrays, self.layouts)
        terms = [host(1.5, torch.float32), *a, *b, host(-0.75, torch.float32), *c, *d]
        call(lt.cublasLtMatmul, self.handle, self.description, *terms, self.algorithm, 0, 0, 0)


def bias_of(length, dtype=torch.float32):
    bias = Array(random([BATCH, length], dtype), [16, 1])
    return bias, {BIAS_POINTER: bias, BIAS_STRIDE: 16}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("op_a, op_b, is_row_major", list(itertools.product([0, 1], repeat=3)))
def test_layouts(dtype, op_a, op_b, is_row_major):
    matmul = Matmul(dtype, op_a, op_b, is_row_major)
    matmul.run({})
    matmul.d.expect(matmul.plain)
    matmul.c.expect(matmul.c.values, 0)


def test_a_batch_of_pointers():
    matmul = Matmul()
    matmul.arrays = [pointers(array) for array in matmul.arrays]
    for made in matmul.layouts:
        set_attribute(lt.cublasLtMatrixLayoutSetAttribute, made, BATCH_MODE, 1, torch.int32)
    matmul.run({})
    matmul.d.expect(matmul.plain)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("bits", [BIAS, RELU, RELU | BIAS, GELU, GELU | BIAS])
def test_bias_and_activation(dtype, bits):
    matmul = Matmul(dtype, op_a=1)
    bias, attributes = bias_of(M, dtype)
    matmul.run({EPILOGUE: bits, **attributes})
    expected = matmul.plain + bias.values[..., None] if bits & BIAS else matmul.plain
    activation = {0: torch.clone, RELU: torch.relu, GELU: gelu}[bits & ~BIAS]
    matmul.d.expect(activation(expected))


@pytest.mark.parametrize("with_bias", [0, 1])
@pytest.mark.parametrize("forward_bit, backward_bit", [(RELU, DRELU), (GELU, DGELU)])
def test_the_backward_pass_uses_what_the_forward_one_kept(with_bias, forward_bit, backward_bit):
    if forward_bit == RELU:
        activation = torch.relu
        kept = Array(torch.zeros(BATCH, N, 16, dtype=torch.int8))
        auxiliary = {AUX_POINTER: kept, AUX_LD: 128, AUX_STRIDE: 128 * N}
    else:
        activation = gelu
        kept = padded(torch.zeros(BATCH, M, N), padding=5)
        auxiliary = {AUX_POINTER: kept, AUX_LD: kept.ld, AUX_STRIDE: kept.stride}
    forward = Matmul()
    bias, attributes = bias_of(M)
    forward.run({EPILOGUE: forward_bit | AUX | with_bias * BIAS, **attributes, **auxiliary})
    inputs = (forward.plain + with_bias * bias.values[..., None]).requires_grad_()
    outputs = activation(inputs)
    forward.d.expect(outputs.detach())
    if forward_bit == GELU:
        kept.expect(inputs.detach())

    backward = Matmul()
    backward.run({EPILOGUE: backward_bit | AUX | with_bias * BGRAD, **attributes, **auxiliary})
    outputs.backward(backward.plain)
    backward.d.expect(inputs.grad)
    bias.expect(inputs.grad.sum(-1) if with_bias else bias.values)


@pytest.mark.parametrize("op", [0, 1])
@pytest.mark.parametrize("bits", [BGRADA, BGRADB])
def test_a_factor_is_summed(op, bits):
    matmul = Matmul(op_a=op, op_b=op)
    expected = matmul.a.values.sum(-1) if bits == BGRADA else matmul.b.values.sum(-2)
    bias, attributes = bias_of(expected.shape[1])
    matmul.run({EPILOGUE: bits, **attributes})
    bias.expect(expected)
    matmul.d.expect(matmul.plain)


@pytest.mark.parametrize("attributes", [{TRANSA: 1}, {EPILOGUE: 3}, {EPILOGUE: GELU | AUX}])
def test_what_does_not_fit_has_no_algorithm(attributes):
    matmul = Matmul()
    matmul.set(attributes)
    assert matmul.heuristic() == 7 and matmul.found == 0


def test_an_attribute_has_one_size():
    description = create(lt.cublasLtMatmulDescCreate, COMPUTE_32F, 0)
    assert status(lt.cublasLtMatmulDescSetAttribute, description, TRANSA, host(1, int), 8) == 7
    value = host(0, torch.int32)
    size = host(0, torch.int64)
    call(lt.cublasLtMatmulDescGetAttribute, description, EPILOGUE, value, 4, size)
    assert value == 1 and size == 4
