"""cuDNN against PyTorch's CPU, whose autograd gives the gradients."""

import ctypes
import math
import struct
from ctypes import c_double

import pytest
import torch
from device import Array, call, create, host, random, status
from torch.nn import functional

cudnn = ctypes.CDLL("libcudnn.so.9")

BAD_PARAM, NOT_SUPPORTED = 2000, 3000
TYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 9}
FORMATS = {"nchw": 0, "nhwc": 1}
DEFAULT_MATH, TENSOR_OP_MATH, ALLOW_CONVERSION, FMA_MATH = range(4)
PASSES = ["Forward", "BackwardData", "BackwardFilter"]
RELU, IDENTITY = 1, 5
ALPHA = 1.5
BETA = -0.75
SHAPE = [2, 6, 5, 4]

layouts = pytest.mark.parametrize("layout", ["nchw", "nhwc", "gaps"])
types = pytest.mark.parametrize("dtype", TYPES)


@pytest.fixture
def handle():
    handle = create(cudnn.cudnnCreate)
    yield handle
    call(cudnn.cudnnDestroy, handle)


def ints(*values):
    return host(values, torch.int32)


def wide(dtype):
    return torch.float64 if dtype == torch.float64 else torch.float32


def factor(value, dtype=torch.float32):
    return host(value, wide(dtype))


def strides_of(shape, layout):
    if layout == "nhwc":
        return torch.empty(shape[0], *shape[2:], shape[1]).movedim(-1, 1).stride()
    return torch.empty([size + (layout == "gaps") for size in shape]).stride()


class Tensor(Array):
    """It unpacks into its descriptor and its data."""

    def __init__(self, values, layout="nchw"):
        strides = strides_of(values.shape, layout)
        super().__init__(values, strides)
        self.describe(values.dim(), ints(*values.shape), ints(*strides), layout)

    def describe(self, rank, sizes, strides, layout):
        self.descriptor = create(cudnn.cudnnCreateTensorDescriptor)
        if layout == "gaps":
            call(
                cudnn.cudnnSetTensorNdDescriptor,
                self.descriptor,
                TYPES[self.dtype],
                rank,
                sizes,
                strides,
            )
        else:
            storage = [FORMATS[layout], TYPES[self.dtype]]
            call(cudnn.cudnnSetTensorNdDescriptorEx, self.descriptor, *storage, rank, sizes)

    def __iter__(self):
        return iter([self.descriptor, self])

    def blended(self):
        """The arguments of an output that keeps some of what it held."""
        return [factor(BETA, self.dtype), *self]

    def expect_blend(self, result, tolerance=None):
        self.expect(ALPHA * result.detach() + BETA * self.values, tolerance)


class Filter(Tensor):
    def describe(self, rank, sizes, strides, layout):
        self.descriptor = create(cudnn.cudnnCreateFilterDescriptor)
        storage = [TYPES[self.dtype], FORMATS[layout]]
        call(cudnn.cudnnSetFilterNdDescriptor, self.descriptor, *storage, rank, sizes)


def tensor(shape, dtype=torch.float32, layout="nchw"):
    return Tensor(random(shape, dtype), layout)


class Convolution:
    def __init__(
        self,
        handle,
        x=(2, 4, 7, 6),
        w=(6, 4, 3, 3),
        *,
        dtype=torch.float32,
        layout="nchw",
        padding=(1, 1),
        stride=(1, 1),
        dilation=(1, 1),
        groups=1,
        flips=False,
        math_type=FMA_MATH,
    ):
        self.handle = handle
        self.dtype = dtype
        self.descriptor = create(cudnn.cudnnCreateConvolutionDescriptor)
        axes = [ints(*values) for values in (padding, stride, dilation)]
        modes = [int(not flips), TYPES[wide(dtype)]]
        call(cudnn.cudnnSetConvolutionNdDescriptor, self.descriptor, len(stride), *axes, *modes)
        call(cudnn.cudnnSetConvolutionGroupCount, self.descriptor, groups)
        call(cudnn.cudnnSetConvolutionMathType, self.descriptor, math_type)
        self.x = tensor(x, dtype, layout)
        self.w = Filter(random(w, dtype), "nhwc" if layout == "nhwc" else "nchw")
        sizes = ints(*[0] * len(x))
        descriptors = [self.descriptor, self.x.descriptor, self.w.descriptor]
        call(cudnn.cudnnGetConvolutionNdForwardOutputDim, *descriptors, len(x), sizes)
        self.y = tensor(sizes.tolist(), dtype, layout)
        convolve = functional.conv2d if len(stride) == 2 else functional.conv3d
        flipped = list(range(2, len(w))) if flips else []
        self.function = lambda x, w: convolve(
            x, w.flip(flipped), None, stride, padding, dilation, groups
        )

    def operands(self, name):
        orders = [(self.x, self.w, self.y), (self.w, self.y, self.x), (self.x, self.y, self.w)]
        return orders[PASSES.index(name)]

    def descriptors(self, name):
        first, second, result = (operand.descriptor for operand in self.operands(name))
        return [self.handle, first, second, self.descriptor, result]

    def reference(self, name, rounded=torch.clone):
        x, w, dy = (rounded(operand.values) for operand in (self.x, self.w, self.y))
        y, (dx, dw) = torch.autograd.functional.vjp(self.function, (x, w), dy)
        return [y, dx, dw][PASSES.index(name)]

    def workspace_size(self, name, algorithm):
        size = host(0, torch.int64)
        query = getattr(cudnn, f"cudnnGetConvolution{name}WorkspaceSize")
        return status(query, *self.descriptors(name), algorithm, size), int(size)

    def start(self, name, algorithm, missing=0):
        """The arguments up to beta."""
        _, size = self.workspace_size(name, algorithm)
        self.workspace = Array(torch.zeros(size // 8 + 1, dtype=torch.float64))
        first, second, _ = self.operands(name)
        choice = [self.descriptor, algorithm, self.workspace, size - missing]
        return [self.handle, factor(ALPHA, self.dtype), *first, *second, *choice]

    def run(self, name, algorithm, missing=0):
        routine = getattr(cudnn, f"cudnnConvolution{name}")
        return status(
            routine, *self.start(name, algorithm, missing), *self.operands(name)[2].blended()
        )

    def check(self, name, algorithm=1, rounded=torch.clone):
        assert self.run(name, algorithm) == 0
        self.operands(name)[2].expect_blend(self.reference(name, rounded))

    def ranking(self, name, function, *ending):
        """Each result's algorithm, status, time, workspace, determinism and math type."""
        results = ctypes.create_string_buffer(48 * 20)
        count = ints(0)
        call(
            getattr(cudnn, function.format(name)),
            *self.descriptors(name),
            20,
            count,
            results,
            *ending,
        )
        return list(struct.iter_unpack("iifNii16x", results.raw))[: int(count)]


@pytest.mark.parametrize("name", PASSES)
@layouts
@pytest.mark.parametrize(
    "options",
    [
        {"w": (5, 4, 3, 2), "padding": (2, 0), "stride": (2, 3)},
        {"w": (3, 4, 2, 3), "dilation": (3, 2), "flips": True},
        {"w": (6, 2, 3, 3), "groups": 2},
        {"w": (4, 1, 3, 3), "groups": 4, "stride": (2, 2)},
        {"w": (3, 4, 1, 1), "padding": (0, 0)},
        {
            "x": (2, 2, 4, 5, 3),
            "w": (3, 2, 2, 3, 1),
            "padding": (1, 0, 1),
            "stride": (2, 1, 1),
            "dilation": (1, 2, 1),
        },
    ],
)
def test_convolutions_of_every_form(handle, name, layout, options):
    Convolution(handle, layout=layout, **options).check(name)


@pytest.mark.parametrize("name", PASSES)
@types
def test_convolutions_of_every_type(handle, name, dtype):
    Convolution(
        handle, dtype=dtype, layout="nhwc", math_type=TENSOR_OP_MATH, x=(2, 3, 4, 4), w=(3, 3, 1, 2)
    ).check(name)


@pytest.mark.parametrize("name", PASSES)
def test_an_image_with_more_patches_than_are_made_at_once(handle, name):
    Convolution(handle, (1, 2, 48, 50), (2, 2, 9, 9), dtype=torch.float64).check(name)


@pytest.mark.parametrize(
    "name, options, working",
    [
        ("Forward", {}, {0, 1, 2, 4, 5, 6, 7}),
        ("Forward", {"w": (2, 4, 5, 5)}, {0, 1, 2, 4, 5, 7}),
        ("Forward", {"stride": (2, 1)}, {0, 1, 2}),
        ("Forward", {"layout": "nhwc"}, {0, 1}),
        ("BackwardData", {}, {0, 1, 2, 3, 4, 5}),
        ("BackwardFilter", {}, {0, 1, 2, 3, 5}),
    ],
)
def test_the_algorithms_that_are_listed_are_those_that_work(handle, name, options, working):
    convolution = Convolution(handle, **options)
    found = convolution.ranking(name, "cudnnFindConvolution{}Algorithm")
    guessed = convolution.ranking(name, "cudnnGetConvolution{}Algorithm_v7")
    assert [result[:2] for result in found] == [result[:2] for result in guessed]
    assert {result[0] for result in found if result[1] == 0} == working
    times = [result[2] for result in found[: len(working)]]
    assert times == sorted(times) and times[0] > 0
    for algorithm, outcome, _, size, _, _ in found:
        convolution = Convolution(handle, **options)
        assert convolution.workspace_size(name, algorithm) == (outcome, size)
        if algorithm not in working:
            assert convolution.run(name, algorithm) == outcome == NOT_SUPPORTED
            continue
        assert size == 0 or convolution.run(name, algorithm, missing=1) == BAD_PARAM
        convolution.check(name, algorithm)


def to_tf32(values):
    """Its fraction has as many bits as FP16's."""
    fraction, exponent = values.frexp()
    return fraction.half().double().ldexp(exponent)


@pytest.mark.parametrize(
    "math_type, algorithm, rounded",
    [(DEFAULT_MATH, 1, to_tf32), (DEFAULT_MATH, 0, torch.clone), (FMA_MATH, 1, torch.clone)],
)
def test_the_tensor_cores_round_fp32_by_default(handle, math_type, algorithm, rounded):
    convolution = Convolution(
        handle, (1, 16, 8, 8), (16, 16, 3, 3), layout="nhwc", math_type=math_type
    )
    convolution.check("Forward", algorithm, rounded)


@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize("mode", [RELU, IDENTITY])
def test_a_fused_bias_and_activation(handle, layout, mode):
    convolution = Convolution(handle, layout=layout)
    y = convolution.y
    z = y if mode == RELU else tensor(y.values.shape, layout=layout)
    bias = tensor([1, 6, 1, 1])
    ending = [*z.blended(), *bias, activation(mode), *y]
    call(cudnn.cudnnConvolutionBiasActivationForward, *convolution.start("Forward", 1), *ending)
    expected = ALPHA * convolution.reference("Forward") + BETA * z.values + bias.values
    y.expect(expected.relu() if mode == RELU else expected)


def check_layer(handle, name, setup, function, x, layout, backward_inputs="y dy x"):
    """Both of its passes."""
    dtype = x.dtype
    expected = function(x.values)
    y = tensor(expected.shape, dtype, layout)
    start = [handle, *setup, factor(ALPHA, dtype)]
    call(getattr(cudnn, f"cudnn{name}Forward"), *start, *x, *y.blended())
    y.expect_blend(expected)

    dy = tensor(expected.shape, dtype, layout)
    dx = tensor(x.values.shape, dtype, layout)
    given = {"y": Tensor(expected.to(dtype), layout), "dy": dy, "x": x}
    inputs = [word for input_name in backward_inputs.split() for word in given[input_name]]
    call(getattr(cudnn, f"cudnn{name}Backward"), *start, *inputs, *dx.blended())
    dx.expect_blend(torch.autograd.functional.vjp(function, x.values, dy.values)[1])


def activation(mode, propagates_nan=0):
    descriptor = create(cudnn.cudnnCreateActivationDescriptor)
    call(cudnn.cudnnSetActivationDescriptor, descriptor, mode, propagates_nan, c_double(0.7))
    call(cudnn.cudnnSetActivationDescriptorSwishBeta, descriptor, c_double(2))
    return descriptor


@layouts
@pytest.mark.parametrize(
    "mode, function",
    [
        (0, torch.sigmoid),
        (1, torch.relu),
        (2, torch.tanh),
        (3, lambda x: x.clamp(0, 0.7)),
        (4, lambda x: functional.elu(x, 0.7)),
        (6, lambda x: functional.silu(2 * x) / 2),
    ],
)
def test_activations(handle, layout, mode, function):
    check_layer(
        handle, "Activation", [activation(mode)], function, tensor(SHAPE, layout=layout), layout
    )


@types
@pytest.mark.parametrize("propagates_nan", [0, 1])
def test_a_relu_in_place_keeps_nan_only_if_asked(handle, dtype, propagates_nan):
    x = Tensor(host([[[[math.nan, -1, 2]]]], dtype))
    factors = [factor(1, dtype), *x, factor(0, dtype), *x]
    call(cudnn.cudnnActivationForward, handle, activation(RELU, propagates_nan), *factors)
    x.expect(host([[[[math.nan if propagates_nan else 0, 0, 2]]]], dtype))


@layouts
@pytest.mark.parametrize("algorithm", range(3))
@pytest.mark.parametrize("mode", range(2))
def test_softmax(handle, layout, algorithm, mode):
    softmax = torch.log_softmax if algorithm == 2 else torch.softmax

    def function(x):
        return softmax(x if mode else x.flatten(1), 1).reshape(x.shape)

    x = tensor(SHAPE, torch.float64, layout)
    check_layer(handle, "Softmax", [algorithm, mode], function, x, layout, "y dy")


def test_only_the_fast_softmax_overflows(handle):
    x = Tensor(host([[[[100, 100]]]], torch.float32))
    y = tensor([1, 1, 1, 2])
    for algorithm, value in [(0, math.nan), (1, 0.5)]:
        call(cudnn.cudnnSoftmaxForward, handle, algorithm, 0, factor(1), *x, factor(0), *y)
        y.expect(torch.full([1, 1, 1, 2], value))


@layouts
@pytest.mark.parametrize("mode", range(4))
@pytest.mark.parametrize(
    "window, padding, stride",
    [((2, 2), (0, 0), (2, 2)), ((3, 2), (1, 0), (1, 2)), ((2, 3, 2), (1, 1, 0), (2, 1, 1))],
)
def test_pooling(handle, layout, mode, window, padding, stride):
    rank = len(window)
    descriptor = create(cudnn.cudnnCreatePoolingDescriptor)
    if rank == 2:
        call(cudnn.cudnnSetPooling2dDescriptor, descriptor, mode, 0, *window, *padding, *stride)
    else:
        axes = [ints(*values) for values in (window, padding, stride)]
        call(cudnn.cudnnSetPoolingNdDescriptor, descriptor, mode, 0, rank, *axes)

    def function(x):
        if mode in (0, 3):
            return getattr(functional, f"max_pool{rank}d")(x, window, stride, padding)
        return getattr(functional, f"avg_pool{rank}d")(x, window, stride, padding, False, mode == 1)

    x = tensor([*SHAPE, 3][: 2 + rank], layout=layout)
    sizes = ints(*[0] * (2 + rank))
    call(cudnn.cudnnGetPoolingNdForwardOutputDim, descriptor, x.descriptor, 2 + rank, sizes)
    assert sizes.tolist() == list(function(x.values).shape)
    check_layer(handle, "Pooling", [descriptor], function, x, layout)


@layouts
@pytest.mark.parametrize("window", [3, 4])
def test_local_response_normalisation(handle, layout, window):
    descriptor = create(cudnn.cudnnCreateLRNDescriptor)
    call(cudnn.cudnnSetLRNDescriptor, descriptor, window, *map(c_double, [0.5, 0.75, 2]))

    def function(x):
        """PyTorch's even window reaches further behind, and cuDNN's ahead."""
        return functional.local_response_norm(x.flip(1), window, 0.5, 0.75, 2).flip(1)

    check_layer(
        handle, "LRNCrossChannel", [descriptor, 0], function, tensor(SHAPE, layout=layout), layout
    )


@layouts
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
@pytest.mark.parametrize("mode", range(2))
def test_batch_normalisation(handle, layout, dtype, mode):
    small = [1, 6, 1, 1] if mode else [1, *SHAPE[1:]]
    x, y, dy, dx = (tensor([4, *SHAPE[1:]], dtype, layout) for _ in range(4))
    scale, bias, mean, saved_mean, saved_inverse, dscale, dbias = (
        tensor(small, wide(dtype)) for _ in range(7)
    )
    variance = Tensor(random(small, wide(dtype)).abs())
    derived = create(cudnn.cudnnCreateTensorDescriptor)
    call(cudnn.cudnnDeriveBNTensorDescriptor, derived, x.descriptor, mode)
    running = [mean.values.flatten().clone(), variance.values.flatten().clone()]

    def function(x, scale, bias, is_training=True):
        features = x if mode else x.flatten(1)
        terms = [*running, scale.flatten(), bias.flatten(), is_training, 0.25, 0.01]
        return functional.batch_norm(features, *terms).reshape(x.shape)

    inputs = (x.values, scale.values, bias.values)
    factors = [factor(ALPHA, dtype), factor(BETA, dtype)]
    epsilon = c_double(0.01)
    start = [handle, mode, *factors, *x]
    inferred = tensor(x.values.shape, dtype, layout)
    ending = [derived, scale, bias, mean, variance, epsilon]
    call(cudnn.cudnnBatchNormalizationForwardInference, *start, *inferred, *ending)
    inferred.expect_blend(function(*inputs, is_training=False))

    ending = [
        derived,
        scale,
        bias,
        c_double(0.25),
        mean,
        variance,
        epsilon,
        saved_mean,
        saved_inverse,
    ]
    call(cudnn.cudnnBatchNormalizationForwardTraining, *start, *y, *ending)
    expected, gradients = torch.autograd.functional.vjp(function, inputs, dy.values)
    y.expect_blend(expected)
    mean.expect(running[0].reshape(small))
    variance.expect(running[1].reshape(small))

    saved = [0, 0] if layout == "gaps" else [saved_mean, saved_inverse]
    ending = [derived, scale, dscale, dbias, epsilon, *saved]
    call(
        cudnn.cudnnBatchNormalizationBackward,
        handle,
        mode,
        *factors,
        *factors,
        *x,
        *dy,
        *dx,
        *ending,
    )
    for result, gradient in zip([dx, dscale, dbias], gradients):
        result.expect_blend(gradient)


@layouts
@types
def test_routines_on_whole_tensors(handle, layout, dtype):
    alpha = factor(ALPHA, dtype)
    x = tensor(SHAPE, dtype, "nhwc")
    y = tensor(SHAPE, dtype, layout)
    call(cudnn.cudnnTransformTensor, handle, alpha, *x, *y.blended())
    y.expect_blend(x.values)
    for shape in [[1, 6, 1, 1], [2, 1, 5, 1], SHAPE]:
        addend = tensor(shape, dtype)
        y = tensor(SHAPE, dtype, layout)
        call(cudnn.cudnnAddTensor, handle, alpha, *addend, *y.blended())
        y.expect_blend(addend.values)
    dy = tensor(SHAPE, dtype, layout)
    db = tensor([1, 6, 1, 1], dtype)
    call(cudnn.cudnnConvolutionBackwardBias, handle, alpha, *dy, *db.blended())
    db.expect_blend(dy.values.sum([0, 2, 3], keepdim=True))
    call(cudnn.cudnnScaleTensor, handle, *dy, alpha)
    dy.expect(ALPHA * dy.values)
    call(cudnn.cudnnSetTensor, handle, *dy, host(2.5, dtype))
    dy.expect(torch.full(SHAPE, 2.5))


@pytest.mark.parametrize(
    "operation, function",
    list(
        enumerate(
            [
                torch.add,
                torch.mul,
                torch.minimum,
                torch.maximum,
                lambda a, _: a.sqrt(),
                lambda a, _: 1 - a,
            ]
        )
    ),
)
def test_arithmetic_on_two_tensors(handle, operation, function):
    descriptor = create(cudnn.cudnnCreateOpTensorDescriptor)
    call(cudnn.cudnnSetOpTensorDescriptor, descriptor, operation, 0, 0)
    a = Tensor(random(SHAPE, torch.float32).abs(), "nhwc")
    b = tensor([1, 6, 5, 1])
    c = tensor(SHAPE, layout="gaps")
    call(cudnn.cudnnOpTensor, handle, descriptor, factor(2), *a, factor(3), *b, *c.blended())
    c.expect(function(2 * a.values, 3 * b.values) + BETA * c.values)


def test_tensors_that_do_not_agree_are_refused(handle):
    convolution = Convolution(handle)
    for wrong in [tensor([2, 6, 7, 5]), tensor([2, 5, 7, 6]), tensor([2, 6, 7, 6], torch.float16)]:
        convolution.y = wrong
        assert convolution.run("Forward", 0) == BAD_PARAM
        wrong.expect(wrong.values, 0)
    convolution = Convolution(handle, layout="nhwc")
    assert convolution.run("Forward", 8) == BAD_PARAM
    convolution.x = tensor([2, 4, 7, 6])
    assert convolution.run("Forward", 1) == NOT_SUPPORTED

    x = tensor(SHAPE)
    one = factor(1)
    assert status(cudnn.cudnnAddTensor, handle, one, *tensor([1, 3, 1, 1]), one, *x) == BAD_PARAM
    assert status(cudnn.cudnnAddTensor, handle, one, x.descriptor, 0, one, *x) == BAD_PARAM
    assert (
        status(cudnn.cudnnActivationForward, handle, activation(IDENTITY), one, *x, one, *x)
        == BAD_PARAM
    )
    unset = create(cudnn.cudnnCreateTensorDescriptor)
    assert status(cudnn.cudnnSoftmaxForward, handle, 1, 1, one, *x, one, unset, x) == BAD_PARAM
