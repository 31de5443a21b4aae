"""cuSPARSE against PyTorch's CPU, which also makes the sparse forms."""

import itertools

import pytest
import torch
from device import CUDA_TYPES, Array, call, create, cusparse, host, padded, random, status

INDEX_TYPES = {torch.int32: 2, torch.int64: 3}
INVALID_VALUE = 3
NOT_SUPPORTED = 10
M, N, K = 12, 5, 9

forms = pytest.mark.parametrize("form", ["Csr", "Csc", "Coo"])
types = pytest.mark.parametrize(
    "inputs, output, compute",
    [
        (torch.float32, torch.float32, torch.float32),
        (torch.float64, torch.float64, torch.float64),
        (torch.float16, torch.float32, torch.float32),
        (torch.bfloat16, torch.bfloat16, torch.float32),
        (torch.int8, torch.int32, torch.int32),
    ],
)


@pytest.fixture
def handle():
    handle = create(cusparse.cusparseCreate)
    yield handle
    call(cusparse.cusparseDestroy, handle)


class Sparse:
    """Its first and last rows and columns are empty."""

    def __init__(self, shape, dtype, form, index_type=torch.int32, base=0):
        self.dense = random(shape, dtype).double() * (torch.rand(shape) < 0.4)
        self.dense[[0, -1], :] = 0
        self.dense[:, [0, -1]] = 0
        if form == "Csr":
            sparse = self.dense.to_sparse_csr()
            indices = [sparse.crow_indices(), sparse.col_indices()]
        elif form == "Csc":
            sparse = self.dense.to_sparse_csc()
            indices = [sparse.ccol_indices(), sparse.row_indices()]
        else:
            sparse = self.dense.to_sparse_coo()
            indices = sparse.indices()
        self.arrays = [Array((array + base).to(index_type)) for array in indices]
        self.arrays.append(Array(sparse.values().to(dtype)))
        index_types = [INDEX_TYPES[index_type]] * (1 if form == "Coo" else 2)
        self.descriptor = create(
            getattr(cusparse, f"cusparseCreate{form}"),
            *[*shape, len(sparse.values()), *self.arrays],
            *[*index_types, base, CUDA_TYPES[dtype]],
        )


def dense_vector(array):
    return create(cusparse.cusparseCreateDnVec, len(array.values), array, CUDA_TYPES[array.dtype])


def dense_matrix(array, shape, is_row_major):
    ending = [CUDA_TYPES[array.dtype], 1 + is_row_major]
    return create(cusparse.cusparseCreateDnMat, *shape, array.ld, array, *ending)


def multiply(name, *arguments):
    size = host(0, torch.int64)
    call(getattr(cusparse, f"cusparse{name}_bufferSize"), *arguments, size)
    workspace = Array(torch.zeros(int(size), dtype=torch.int8)) if size else 0
    call(getattr(cusparse, f"cusparse{name}_preprocess"), *arguments, workspace)
    call(getattr(cusparse, f"cusparse{name}"), *arguments, workspace)


@forms
@types
@pytest.mark.parametrize(
    "op, index_type, base", [(0, torch.int32, 0), (1, torch.int32, 1), (0, torch.int64, 1)]
)
def test_spmv(handle, form, inputs, output, compute, op, index_type, base):
    a = Sparse([K, M] if op else [M, K], inputs, form, index_type, base)
    x = Array(random([K], inputs))
    y = Array(random([M], output))
    terms = [host(2, compute), a.descriptor, dense_vector(x), host(-3, compute), dense_vector(y)]
    multiply("SpMV", handle, op, *terms, CUDA_TYPES[compute], 0)
    y.expect(2 * (a.dense.T if op else a.dense) @ x.values - 3 * y.values)


@forms
@types
@pytest.mark.parametrize("op_a, op_b, is_row_major", list(itertools.product([0, 1], repeat=3)))
def test_spmm(handle, form, inputs, output, compute, op_a, op_b, is_row_major):
    a = Sparse([K, M] if op_a else [M, K], inputs, form)
    b = padded(random([K, N], inputs), op_b != is_row_major)
    c = padded(random([M, N], output), is_row_major, padding=1)
    factors = [a.descriptor, dense_matrix(b, [N, K] if op_b else [K, N], is_row_major)]
    terms = [host(2, compute), *factors, host(-3, compute), dense_matrix(c, [M, N], is_row_major)]
    multiply("SpMM", handle, op_a, op_b, *terms, CUDA_TYPES[compute], 0)
    c.expect(2 * (a.dense.T if op_a else a.dense) @ b.values - 3 * c.values)


def test_descriptors_can_be_pointed_elsewhere_and_factors_be_on_the_gpu(handle):
    a = Sparse([M, K], torch.float32, "Csr")
    doubled = Array(2 * a.arrays[2].stored)
    call(cusparse.cusparseSpMatSetValues, a.descriptor, doubled)
    x = Array(random([K], torch.float32))
    vector = dense_vector(Array(torch.zeros(K)))
    call(cusparse.cusparseDnVecSetValues, vector, x)
    y = Array(torch.full([M], torch.nan))
    call(cusparse.cusparseSetPointerMode, handle, 1)
    terms = [Array(torch.ones(1)), a.descriptor, vector, Array(torch.zeros(1)), dense_vector(y)]
    multiply("SpMV", handle, 0, *terms, 0, 0)
    y.expect(2 * a.dense @ x.values)


def test_bad_arguments_get_their_statuses(handle):
    a = Sparse([M, K], torch.float32, "Csr")
    x = Array(random([K], torch.float32))
    y = Array(random([M], torch.float32))
    one = host(1, torch.float32)
    good = [handle, 0, one, a.descriptor, dense_vector(x), one, dense_vector(y), 0, 0, x]
    for index, value, expected in [
        (1, 1, INVALID_VALUE),
        (3, good[4], INVALID_VALUE),
        (7, CUDA_TYPES[torch.float64], NOT_SUPPORTED),
        (8, 1, NOT_SUPPORTED),
        (9, 0, INVALID_VALUE),
    ]:
        arguments = [*good[:index], value, *good[index + 1 :]]
        assert status(cusparse.cusparseSpMV, *arguments) == expected
    y.expect(y.values, 0)


@forms
def test_a_descriptor_gives_its_size_and_takes_other_arrays(handle, form):
    a = Sparse([M, K], torch.float32, form)
    sizes = torch.zeros(4, dtype=torch.int64)
    call(cusparse.cusparseSpMatGetSize, a.descriptor, *sizes[:3].split(1))
    call(cusparse.cusparseSpMatGetValues, a.descriptor, sizes[3:])
    assert sizes.tolist() == [M, K, a.dense.count_nonzero(), a.arrays[2].pointer]
    a.arrays = [Array(array.stored) for array in a.arrays]
    setter = cusparse.cusparseCooSetPointers if form == "Coo" else cusparse.cusparseCsrSetPointers
    if form == "Csc":
        assert status(setter, a.descriptor, *a.arrays) == INVALID_VALUE
        return
    call(setter, a.descriptor, *a.arrays)
    x = Array(random([K], torch.float32))
    y = Array(torch.zeros(M))
    one = host(1, torch.float32)
    multiply("SpMV", handle, 0, one, a.descriptor, dense_vector(x), one, dense_vector(y), 0, 0)
    y.expect(a.dense @ x.values)
