"""cuBLAS against PyTorch's CPU. A transposed operand is one that is stored row by row."""

import itertools
import math

import pytest
import torch
from device import (
    CUDA_TYPES,
    Array,
    call,
    create,
    cublas,
    host,
    padded,
    pointers,
    random,
    status,
)

INVALID_VALUE = 7
NOT_SUPPORTED = 15
COMPUTE_16F, COMPUTE_32F, COMPUTE_32F_PEDANTIC, COMPUTE_64F, COMPUTE_32I = 64, 68, 69, 70, 72
FAST_16F, FAST_16BF, FAST_TF32 = 74, 75, 77
TENSOR_OP_MATH, PEDANTIC_MATH, TF32_MATH = 1, 2, 3
DEFAULT_ALGORITHM = -1
LETTERS = {torch.float16: "H", torch.float32: "S", torch.float64: "D"}
ALPHA = 1.5
BETA = -0.75
M, N, K = 7, 5, 9

real = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
increments = pytest.mark.parametrize("incx, incy", [(1, 1), (3, -2), (-1, 2)])
operations = pytest.mark.parametrize("op_a, op_b", [(0, 0), (0, 1), (1, 0), (2, 1)])


@pytest.fixture
def handle():
    handle = create(cublas.cublasCreate_v2)
    yield handle
    call(cublas.cublasDestroy_v2, handle)


def blas(dtype, name):
    return getattr(cublas, f"cublas{LETTERS[dtype]}{name}")


def vector(length, dtype, increment):
    return Array(random([length], dtype), [increment])


def factors(dtype):
    return host(ALPHA, dtype), host(BETA, dtype)


def triangle(values, is_upper, diagonal=0):
    """The rest is NaN, which must be neither read nor written."""
    ones = torch.ones_like(values, dtype=torch.bool)
    return values.where(ones.triu(diagonal) if is_upper else ones.tril(-diagonal), math.nan)


@real
@increments
def test_routines_on_two_vectors(handle, dtype, incx, incy):
    x = vector(K, dtype, incx)
    y = vector(K, dtype, incy)
    both = [x, incx, y, incy]
    result = host(0, dtype)
    call(blas(dtype, "dot_v2"), handle, K, *both, result)
    torch.testing.assert_close(result, (x.values @ y.values).to(dtype))
    call(blas(dtype, "swap_v2"), handle, K, *both)
    x.expect(y.values)
    y.expect(x.values)
    call(blas(dtype, "rot_v2"), handle, K, *both, host(0.6, dtype), host(0.8, dtype))
    x.expect(0.6 * y.values + 0.8 * x.values)
    y.expect(0.6 * x.values - 0.8 * y.values)
    before = y.read()
    call(blas(dtype, "axpy_v2"), handle, K, host(ALPHA, dtype), *both)
    y.expect(ALPHA * x.read() + before)
    call(blas(dtype, "copy_v2"), handle, K, *both)
    y.expect(x.read(), 0)
    call(blas(dtype, "copy_v2"), handle, K, x, 0, y, incy)
    y.expect(x.download()[0].expand(K), 0)


@real
@pytest.mark.parametrize("increment", [1, 4])
def test_routines_on_one_vector(handle, dtype, increment):
    x = Array(host([2, -7, 0.5, 7, -0.5, 3], dtype), [increment])
    result = host(0, dtype)
    for name, expected in [("nrm2_v2", x.values.norm()), ("asum_v2", x.values.abs().sum())]:
        call(blas(dtype, name), handle, 6, x, increment, result)
        torch.testing.assert_close(result, expected.to(dtype))
    index = host(-1, torch.int32)
    for name, best in [("amax", torch.argmax), ("amin", torch.argmin)]:
        routine = getattr(cublas, f"cublasI{LETTERS[dtype].lower()}{name}_v2")
        call(routine, handle, 6, x, increment, index)
        assert index == best(x.values.abs()) + 1
        call(routine, handle, 6, x, -increment, index)
        assert index == 0
    call(blas(dtype, "scal_v2"), handle, 6, host(ALPHA, dtype), x, increment)
    x.expect(ALPHA * x.values)


def test_a_norm_does_not_overflow(handle):
    result = host(0, torch.float64)
    call(cublas.cublasDnrm2_v2, handle, 2, Array(host([3e200, 4e200], torch.float64)), 1, result)
    assert float(result) == pytest.approx(5e200)


def test_factors_and_results_may_be_on_the_gpu(handle):
    x = vector(K, torch.float32, 1)
    square = Array(host([0], torch.float32))
    call(cublas.cublasSetPointerMode_v2, handle, 1)
    call(cublas.cublasSdot_v2, handle, K, x, 1, x, 1, square)
    call(cublas.cublasSscal_v2, handle, K, square, x, 1)
    x.expect(x.values * (x.values @ x.values))


@real
@increments
@pytest.mark.parametrize("op", [0, 1])
def test_gemv_and_ger(handle, dtype, incx, incy, op):
    alpha, beta = factors(dtype)
    a = padded(random([M, N], dtype))
    factor = a.values.T if op else a.values
    x = vector(factor.shape[1], dtype, incx)
    y = vector(factor.shape[0], dtype, incy)
    call(blas(dtype, "gemv_v2"), handle, op, M, N, alpha, a, a.ld, x, incx, beta, y, incy)
    y.expect(ALPHA * factor @ x.values + BETA * y.values)
    x = vector(M, dtype, incx)
    y = vector(N, dtype, incy)
    call(blas(dtype, "ger_v2"), handle, M, N, alpha, x, incx, y, incy, a, a.ld)
    a.expect(a.values + ALPHA * x.values.outer(y.values))


@real
def test_gemv_in_a_batch(handle, dtype):
    alpha, beta = factors(dtype)
    a = padded(random([3, M, N], dtype))
    x = Array(random([3, M], dtype), [20, 2])
    y = Array(random([3, N], dtype), [6, 1])
    arrays = [a, a.ld, a.stride, x, 2, 20, beta, y, 1, 6]
    call(blas(dtype, "gemvStridedBatched"), handle, 1, M, N, alpha, *arrays, 3)
    y.expect(ALPHA * torch.einsum("bmn,bm->bn", a.values, x.values) + BETA * y.values)


@real
@pytest.mark.parametrize("is_upper, flag", list(itertools.product([0, 1], repeat=2)))
def test_symmetric_routines(handle, dtype, is_upper, flag):
    alpha, beta = factors(dtype)
    full = random([M, M], dtype)
    full = full + full.T
    a = padded(triangle(full, is_upper))
    full = full.double()
    x = vector(M, dtype, 2)
    y = vector(M, dtype, -3)
    call(blas(dtype, "symv_v2"), handle, is_upper, M, alpha, a, a.ld, x, 2, beta, y, -3)
    y.expect(ALPHA * full @ x.values + BETA * y.values)

    shape = [N, M] if flag else [M, N]
    b = padded(random(shape, dtype))
    c = padded(random(shape, dtype), padding=1)
    arrays = [a, a.ld, b, b.ld, beta, c, c.ld]
    call(blas(dtype, "symm_v2"), handle, flag, is_upper, *shape, alpha, *arrays)
    c.expect(ALPHA * (b.values @ full if flag else full @ b.values) + BETA * c.values)

    b = padded(random([M, K], dtype), flag)
    call(blas(dtype, "syrk_v2"), handle, is_upper, flag, M, K, alpha, b, b.ld, beta, a, a.ld)
    a.expect(ALPHA * b.values @ b.values.T + BETA * a.values)


@real
@pytest.mark.parametrize("is_right, is_upper, op, unit", list(itertools.product([0, 1], repeat=4)))
def test_triangular_systems(handle, dtype, is_right, is_upper, op, unit):
    a = padded(triangle(random([M, M], dtype) + 5 * torch.eye(M), is_upper, unit))
    factor = a.values.nan_to_num().T if op else a.values.nan_to_num()

    def solve(b, left):
        upper = is_upper != op
        return torch.linalg.solve_triangular(
            factor, b, upper=upper, left=left, unitriangular=bool(unit)
        )

    x = vector(M, dtype, -2)
    call(blas(dtype, "trsv_v2"), handle, is_upper, op, unit, M, a, a.ld, x, -2)
    x.expect(solve(x.values[:, None], True)[:, 0])
    shape = [N, M] if is_right else [M, N]
    b = padded(random(shape, dtype))
    form = [is_right, is_upper, op, unit]
    call(blas(dtype, "trsm_v2"), handle, *form, *shape, host(ALPHA, dtype), a, a.ld, b, b.ld)
    b.expect(solve(ALPHA * b.values, not is_right))


@real
@operations
def test_geam_and_dgmm(handle, dtype, op_a, op_b):
    alpha, beta = factors(dtype)
    a = padded(random([M, N], dtype), op_a)
    b = padded(random([M, N], dtype), op_b, padding=1)
    c = padded(random([M, N], dtype), padding=2)
    call(blas(dtype, "geam"), handle, op_a, op_b, M, N, alpha, a, a.ld, beta, b, b.ld, c, c.ld)
    c.expect(ALPHA * a.values + BETA * b.values)
    call(blas(dtype, "geam"), handle, op_a, 0, M, N, alpha, a, a.ld, host(0, dtype), 0, M, c, c.ld)
    c.expect(ALPHA * a.values)

    is_right = op_b
    a = padded(random([M, N], dtype))
    x = vector(N if is_right else M, dtype, -2)
    call(blas(dtype, "dgmm"), handle, is_right, M, N, a, a.ld, x, -2, c, c.ld)
    c.expect(a.values @ x.values.diag() if is_right else x.values.diag() @ a.values)


@real
def test_lu(handle, dtype):
    values = random([3, M, M], dtype)
    values[1, :, 2] = 0
    a = padded(values)
    pivots = Array(torch.zeros(3, M, dtype=torch.int32))
    info = Array(torch.full([3], -1, dtype=torch.int32))
    call(blas(dtype, "getrfBatched"), handle, M, pointers(a), a.ld, pivots, info, 3)
    for array, expected in zip([a, pivots, info], torch.linalg.lu_factor_ex(a.values)):
        array.expect(expected)

    a = padded(values[:1] + 3 * torch.eye(M))
    call(blas(dtype, "getrfBatched"), handle, M, pointers(a), a.ld, 0, info, 1)
    lu = a.read()[0]
    product = (lu.tril(-1) + torch.eye(M)) @ lu.triu()
    torch.testing.assert_close(product, a.values[0], rtol=0, atol=1e-4)


@operations
@pytest.mark.parametrize("dtype", list(LETTERS))
@pytest.mark.parametrize("form", ["alone", "pointers", "strided"])
def test_gemm(handle, dtype, op_a, op_b, form):
    alpha, beta = factors(dtype)
    count = 1 if form == "alone" else 3
    a = padded(random([count, M, K], dtype), op_a)
    b = padded(random([count, K, N], dtype), op_b, padding=1)
    c = padded(random([count, M, N], dtype), padding=2)
    start = [handle, op_a, op_b, M, N, K, alpha]
    if form == "alone":
        name = "gemm" if dtype == torch.float16 else "gemm_v2"
        call(blas(dtype, name), *start, a, a.ld, b, b.ld, beta, c, c.ld)
    elif form == "pointers":
        arrays = [pointers(a), a.ld, pointers(b), b.ld, beta, pointers(c), c.ld]
        call(blas(dtype, "gemmBatched"), *start, *arrays, count)
    else:
        arrays = [a, a.ld, a.stride, b, b.ld, b.stride, beta, c, c.ld, c.stride]
        call(blas(dtype, "gemmStridedBatched"), *start, *arrays, count)
    c.expect(ALPHA * a.values @ b.values + BETA * c.values)


def typed(array):
    return [array, CUDA_TYPES[array.dtype], array.ld]


@operations
@pytest.mark.parametrize(
    "inputs, output, compute, scale",
    [
        (torch.float16, torch.float16, COMPUTE_16F, torch.float16),
        (torch.float16, torch.float16, COMPUTE_32F, torch.float32),
        (torch.float16, torch.float32, COMPUTE_32F, torch.float32),
        (torch.bfloat16, torch.bfloat16, COMPUTE_32F, torch.float32),
        (torch.bfloat16, torch.float32, COMPUTE_32F_PEDANTIC, torch.float32),
        (torch.float32, torch.float32, COMPUTE_32F, torch.float32),
        (torch.float64, torch.float64, COMPUTE_64F, torch.float64),
        (torch.int8, torch.float32, COMPUTE_32F, torch.float32),
        (torch.int8, torch.int32, COMPUTE_32I, torch.int32),
    ],
)
def test_gemm_ex(handle, op_a, op_b, inputs, output, compute, scale):
    m, n, k = 8, 4, 12
    alpha = host(2, scale)
    beta = host(-3, scale)
    a = padded(random([2, m, k], inputs), op_a, padding=4)
    b = padded(random([2, k, n], inputs), op_b, padding=8)
    old = random([2, m, n], output)
    expected = 2 * a.values @ b.values - 3 * old.double()
    start = [handle, op_a, op_b, m, n, k, alpha]
    end = [compute, DEFAULT_ALGORITHM]

    c = padded(old[0])
    call(cublas.cublasGemmEx, *start, *typed(a), *typed(b), beta, *typed(c), *end)
    c.expect(expected[0])
    if compute == COMPUTE_32F:
        c = padded(old[0])
        call(cublas.cublasSgemmEx, *start, *typed(a), *typed(b), beta, *typed(c))
        c.expect(expected[0])

    c = padded(old)
    each = [[pointers(it), *typed(it)[1:]] for it in (a, b, c)]
    call(cublas.cublasGemmBatchedEx, *start, *each[0], *each[1], beta, *each[2], 2, *end)
    c.expect(expected)

    c = padded(old)
    arrays = [*typed(a), a.stride, *typed(b), 0, beta, *typed(c), c.stride]
    call(cublas.cublasGemmStridedBatchedEx, *start, *arrays, 2, *end)
    c.expect(2 * a.values @ b.values[0] - 3 * old.double())


def product(handle, a, b, compute, scale=torch.float32, expected_status=0):
    (m, k), (_, n) = a.shape, b.shape
    c = padded(torch.full([m, n], math.nan, dtype=a.dtype))
    arrays = [*typed(padded(a)), *typed(padded(b)), host(0, scale), *typed(c)]
    start = [handle, 0, 0, m, n, k, host(1, scale)]
    end = [compute, DEFAULT_ALGORITHM]
    assert status(cublas.cublasGemmEx, *start, *arrays, *end) == expected_status
    return c


def test_a_product_wider_than_one_threads_share(handle):
    a = random([3, 40], torch.float32)
    b = random([40, 600], torch.float32)
    product(handle, a, b, COMPUTE_32F).expect(a.double() @ b.double())


@pytest.mark.parametrize(
    "mode, compute, rounded",
    [
        (0, COMPUTE_32F, torch.float32),
        # In FP16's range, TF32 has the same values.
        (TF32_MATH, COMPUTE_32F, torch.float16),
        (TF32_MATH, COMPUTE_32F_PEDANTIC, torch.float32),
        (TENSOR_OP_MATH, COMPUTE_32F, torch.float16),
        (0, FAST_TF32, torch.float16),
        (0, FAST_16F, torch.float16),
        (0, FAST_16BF, torch.bfloat16),
        (PEDANTIC_MATH, FAST_TF32, torch.float32),
    ],
)
def test_the_mode_decides_what_the_factors_are_rounded_to(handle, mode, compute, rounded):
    a = 1 + torch.rand(M, K)
    a[0, :2] = torch.tensor([1 + 2**-11, 1 + 3 * 2**-11])  # Ties.
    b = 1 + torch.rand(K, N)
    call(cublas.cublasSetMathMode, handle, mode)
    product(handle, a, b, compute).expect(a.to(rounded).double() @ b.to(rounded).double())


def test_tf32_has_the_range_of_fp32_and_leaves_gemv_alone(handle):
    call(cublas.cublasSetMathMode, handle, TF32_MATH)
    a = torch.full([2, 2], 2.0**100 * (1 + 2**-12))
    product(handle, a, torch.eye(2), COMPUTE_32F).expect(torch.full([2, 2], 2.0**100), 0)
    y = Array(torch.zeros(2))
    arrays = [Array(a), 2, Array(torch.ones(2)), 1, host(0, a.dtype), y, 1]
    call(cublas.cublasSgemv_v2, handle, 0, 2, 2, host(1, a.dtype), *arrays)
    y.expect(2 * a[0], 0)


def test_sums_in_fp16_stop_growing(handle):
    a = torch.full([2, 512], 1 / 32, dtype=torch.float16)
    a[:, :16] = 128
    b = torch.ones(512, 2, dtype=torch.float16)
    product(handle, a, b, COMPUTE_32F).expect(torch.full([2, 2], 2064), 0)
    product(handle, a, b, COMPUTE_16F, torch.float16).expect(torch.full([2, 2], 2048), 0)


def test_a_zero_factor_or_size_leaves_its_matrices_unread(handle):
    alpha, beta = factors(torch.float32)
    for k, factor in [(0, alpha), (K, host(0, torch.float32))]:
        c = padded(random([M, N], torch.float32))
        call(cublas.cublasSgemm_v2, handle, 0, 0, M, N, k, factor, 0, M, 0, K, beta, c, c.ld)
        c.expect(BETA * c.values)
    call(cublas.cublasSgemm_v2, handle, 0, 0, 0, N, K, alpha, 0, 1, 0, K, beta, 0, 1)


def test_bad_arguments_get_their_statuses(handle):
    alpha, beta = factors(torch.float32)
    a = padded(random([K, K], torch.float32))
    c = padded(random([M, N], torch.float32))
    good = [handle, 0, 0, M, N, K, alpha, a, a.ld, a, a.ld, beta, c, c.ld]
    for index, value in [(1, 7), (3, -1), (6, 0), (8, M - 1), (10, K - 1), (13, M - 1)]:
        arguments = [*good[:index], value, *good[index + 1 :]]
        assert status(cublas.cublasSgemm_v2, *arguments) == INVALID_VALUE
    assert status(cublas.cublasSgemm_v2, 0, *good[1:]) == 1
    c.expect(c.values, 0)
    assert status(cublas.cublasSetMathMode, handle, 7) == INVALID_VALUE
    brain = random([4, 4], torch.bfloat16)
    product(handle, brain, brain, COMPUTE_16F, expected_status=NOT_SUPPORTED)
    product(handle, brain, brain.half(), COMPUTE_32F, expected_status=NOT_SUPPORTED)


def test_copies_take_leading_dimensions():
    values = random([N, M + 1], torch.float32)
    a = padded(torch.zeros(M, N))
    call(cublas.cublasSetMatrixAsync, M, N, 4, values, M + 1, a, a.ld, 0)
    a.expect(values[:, :M].T, 0)
    row = torch.zeros(N, 2)
    call(cublas.cublasGetVectorAsync, N, 4, a, a.ld, row, 2, 0)
    assert row[:, 0].equal(values[:, 0]) and not row[:, 1].any()


@pytest.mark.parametrize(
    "setting, value",
    [("Stream_v2", 2), ("PointerMode_v2", 1), ("MathMode", 19), ("AtomicsMode", 1)],
)
def test_a_setting_is_given_back(handle, setting, value):
    call(getattr(cublas, f"cublasSet{setting}"), handle, value)
    given = host(0, torch.int64)
    call(getattr(cublas, f"cublasGet{setting}"), handle, given)
    assert given == value


def test_a_workspace_is_aligned_and_as_long_as_it_is_said_to_be(handle):
    workspace = Array(torch.zeros(100))
    call(cublas.cublasSetWorkspace_v2, handle, workspace, 400)
    assert status(cublas.cublasSetWorkspace_v2, handle, workspace, 404) == INVALID_VALUE
    assert status(cublas.cublasSetWorkspace_v2, handle, workspace.pointer + 4, 4) == INVALID_VALUE
