"""cuFFT against NumPy. A complex array is one with a last axis of two."""

import ctypes

import numpy as np
import pytest
import torch
from device import Array, call, host, random, status

cufft = ctypes.CDLL("libcufft.so.12")

INVALID_PLAN, INVALID_TYPE, INVALID_VALUE, INVALID_SIZE = 1, 3, 4, 8
NO_WORKSPACE, NOT_SUPPORTED = 13, 16
FORWARD, INVERSE = -1, 1
TYPES = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C, "Z2Z": 0x69, "D2Z": 0x6A, "Z2D": 0x6C}
NAMES = {torch.float32: ["C2C", "R2C", "C2R"], torch.float64: ["Z2Z", "D2Z", "Z2D"]}
BATCH = 3

precisions = pytest.mark.parametrize("dtype", NAMES)
shapes = pytest.mark.parametrize(
    "shape", [[1], [16], [15], [131], [6, 5], [3, 8], [2, 3, 4], [4, 1, 7]]
)


def ints(*values, dtype=torch.int32):
    return host(values, dtype)


def plan_of(function, *arguments):
    plan = host(0, torch.int32)
    call(function, plan, *arguments)
    return int(plan)


def basic_plan(shape, name):
    """With its batch, which only the 1D form has."""
    if len(shape) == 1:
        return plan_of(cufft.cufftPlan1d, *shape, TYPES[name], BATCH), BATCH
    return plan_of(getattr(cufft, f"cufftPlan{len(shape)}d"), *shape, TYPES[name]), 1


def execute(plan, name, *arguments):
    call(getattr(cufft, f"cufftExec{name}"), plan, *arguments)


def numpy(function, values, rank, is_complex=True, **options):
    values = values.double().numpy()
    if is_complex:
        values = values[..., 0] + 1j * values[..., 1]
    result = torch.from_numpy(function(values, axes=range(-rank, 0), **options).copy())
    return torch.view_as_real(result) if result.is_complex() else result


def spectrum_of(signals, rank):
    return numpy(np.fft.rfftn, signals, rank, is_complex=False)


def embedded(values, room, stride, distance, is_complex):
    """At the places that cuFFT's advanced layout names."""
    strides = [distance, *(stride * int(np.prod(room[axis + 1 :])) for axis in range(len(room)))]
    return Array(values, [*(2 * step for step in strides), 1] if is_complex else strides)


@precisions
@shapes
def test_complex_transforms(dtype, shape):
    name = NAMES[dtype][0]
    plan, batch = basic_plan(shape, name)
    x = Array(random([batch, *shape, 2], dtype))
    y = Array(random([batch, *shape, 2], dtype))
    execute(plan, name, x, y, FORWARD)
    y.expect(numpy(np.fft.fftn, x.values, len(shape)))
    x.expect(x.values, 0)
    execute(plan, name, x, x, INVERSE)
    x.expect(numpy(np.fft.ifftn, x.values, len(shape), norm="forward"))
    call(cufft.cufftDestroy, plan)


@precisions
@shapes
def test_real_transforms(dtype, shape):
    _, there, back = NAMES[dtype]
    forward, batch = basic_plan(shape, there)
    x = Array(random([batch, *shape], dtype))
    expected = spectrum_of(x.values, len(shape))
    spectrum = Array(torch.zeros_like(expected, dtype=dtype))
    execute(forward, there, x, spectrum)
    spectrum.expect(expected)
    expected = numpy(np.fft.irfftn, spectrum.read(), len(shape), s=shape, norm="forward")
    execute(basic_plan(shape, back)[0], back, spectrum, x)
    x.expect(expected)
    assert spectrum.read().isnan().all()


@precisions
@shapes
def test_real_rows_are_padded_in_place(dtype, shape):
    _, there, back = NAMES[dtype]
    forward, batch = basic_plan(shape, there)
    length = shape[-1]
    data = Array(random([batch, *shape[:-1], 2 * (length // 2 + 1)], dtype))
    signals = data.values[..., :length]
    execute(forward, there, data, data)
    data.expect(spectrum_of(signals, len(shape)).flatten(-2))
    execute(basic_plan(shape, back)[0], back, data, data)
    torch.testing.assert_close(
        data.read()[..., :length] / np.prod(shape), signals, rtol=0, atol=1e-5
    )


@precisions
@pytest.mark.parametrize("kind", range(3))
@pytest.mark.parametrize("shape", [[10], [4, 7], [3, 2, 6]])
@pytest.mark.parametrize("is_interleaved", [False, True])
def test_advanced_layouts(dtype, kind, shape, is_interleaved):
    name = NAMES[dtype][kind]
    rank = len(shape)
    if kind == 0:
        values = random([BATCH, *shape, 2], dtype)
        expected = numpy(np.fft.fftn, values, rank)
    else:
        values = random([BATCH, *shape], dtype)
        expected = spectrum_of(values, rank)
    if kind == 2:
        values = expected.to(dtype)
        expected = numpy(np.fft.irfftn, values, rank, s=shape, norm="forward")
    in_room = [size + 1 for size in shape]
    out_room = [size + 2 for size in shape]
    source = (BATCH, 1) if is_interleaved else (2, 500)
    target = (1, 200) if is_interleaved else (BATCH + 1, 1)
    x = embedded(values, in_room, *source, is_complex=kind != 1)
    y = embedded(torch.zeros_like(expected, dtype=dtype), out_room, *target, is_complex=kind != 2)
    layouts = [ints(*in_room), *source, ints(*out_room), *target]
    plan = plan_of(cufft.cufftPlanMany, rank, ints(*shape), *layouts, TYPES[name], BATCH)
    execute(plan, name, x, y, *[FORWARD][: kind == 0])
    y.expect(expected)


def test_frames_may_overlap():
    sound = Array(random([20], torch.float32))
    expected = spectrum_of(sound.values.unfold(0, 8, 4), 1)
    spectra = Array(torch.zeros(4, 5, 2))
    plan = plan_of(cufft.cufftPlanMany, 1, ints(8), ints(8), 1, 4, ints(5), 1, 5, TYPES["R2C"], 4)
    execute(plan, "R2C", sound, spectra)
    spectra.expect(expected)


def test_without_embeddings_the_strides_are_ignored():
    plan = plan_of(cufft.cufftCreate)
    sizes = ints(3, 4, dtype=torch.int64)
    layouts = [0, 7, 99, 0, 5, 77]
    call(
        cufft.cufftMakePlanMany64,
        plan,
        2,
        sizes,
        *layouts,
        TYPES["C2C"],
        BATCH,
        host(0, torch.int64),
    )
    x = Array(random([BATCH, 3, 4, 2], torch.float32))
    execute(plan, "C2C", x, x, FORWARD)
    x.expect(numpy(np.fft.fftn, x.values, 2))


def extended_plan(length, real_type, complex_type):
    plan = plan_of(cufft.cufftCreate)
    sides = [0, 1, 1, real_type, 0, 1, 1, complex_type]
    ending = [BATCH, host(0, torch.int64), complex_type]
    sizes = ints(length, dtype=torch.int64)
    return plan, status(cufft.cufftXtMakePlanMany, plan, 1, sizes, *sides, *ending)


@pytest.mark.parametrize(
    "dtype, types",
    [
        (torch.float32, (0, 4)),
        (torch.float64, (1, 5)),
        (torch.float16, (2, 6)),
        (torch.bfloat16, (14, 15)),
    ],
)
def test_plans_of_any_type(dtype, types):
    plan, made = extended_plan(8, *types)
    assert made == 0
    x = Array(random([BATCH, 8], dtype))
    y = Array(torch.zeros(BATCH, 5, 2, dtype=dtype))
    call(cufft.cufftXtExec, plan, x, y, FORWARD)
    y.expect(spectrum_of(x.values, 1))


def test_a_long_transform_uses_the_work_area_that_it_is_given():
    length = 3 << 13
    plan = plan_of(cufft.cufftCreate)
    call(cufft.cufftSetAutoAllocation, plan, 0)
    sizes = [host(0, torch.int64) for _ in range(4)]
    request = [length, TYPES["C2C"], 1]
    call(cufft.cufftEstimate1d, *request, sizes[0])
    call(cufft.cufftGetSize1d, plan, *request, sizes[1])
    call(cufft.cufftMakePlan1d, plan, *request, sizes[2])
    call(cufft.cufftGetSize, plan, sizes[3])
    assert list(map(int, sizes)) == [8 * length] * 4
    x = Array(random([length, 2], torch.float32))
    assert status(cufft.cufftExecC2C, plan, x, x, FORWARD) == NO_WORKSPACE
    area = Array(torch.zeros(length, dtype=torch.float64))
    call(cufft.cufftSetWorkArea, plan, area)
    execute(plan, "C2C", x, x, FORWARD)
    x.expect(numpy(np.fft.fftn, x.values, 1))


def test_bad_arguments_get_their_statuses():
    out = host(0, torch.int32)
    c2c = TYPES["C2C"]
    assert status(cufft.cufftPlan1d, out, 0, c2c, 1) == INVALID_SIZE
    assert status(cufft.cufftPlan1d, out, 8, c2c, -1) == INVALID_SIZE
    assert status(cufft.cufftPlan3d, out, *[2**31 - 1] * 3, c2c) == INVALID_SIZE
    assert status(cufft.cufftPlan2d, out, 8, 8, 5) == INVALID_TYPE
    assert (
        status(cufft.cufftPlanMany, out, 4, ints(2, 2, 2, 2), 0, 1, 1, 0, 1, 1, c2c, 1)
        == INVALID_SIZE
    )
    narrow = [ints(4, 3), 1, 16] * 2
    assert status(cufft.cufftPlanMany, out, 2, ints(4, 4), *narrow, c2c, 1) == INVALID_VALUE
    assert extended_plan(12, 2, 6)[1] == NOT_SUPPORTED
    assert extended_plan(8, 0, 5)[1] == INVALID_TYPE

    x = Array(random([BATCH, 8, 2], torch.float32))
    plan, _ = basic_plan([8], "C2C")
    assert status(cufft.cufftExecC2C, plan, x, x, 0) == INVALID_VALUE
    assert status(cufft.cufftExecC2C, plan, 0, x, FORWARD) == INVALID_VALUE
    assert status(cufft.cufftExecC2C, plan, x.pointer + 4, x, FORWARD) == INVALID_VALUE
    assert status(cufft.cufftExecR2C, plan, x, x) == INVALID_PLAN
    assert status(cufft.cufftExecC2C, plan_of(cufft.cufftCreate), x, x, FORWARD) == INVALID_PLAN
    call(cufft.cufftDestroy, plan)
    assert status(cufft.cufftExecC2C, plan, x, x, FORWARD) == INVALID_PLAN
    x.expect(x.values, 0)
