"""PyTorch's own operators on the device.

Each is computed at once by PyTorch's CPU kernel, on views of the emulator's memory. Then warpcamp
is told what it read, wrote and computed, and puts it on the timeline as one launch.

Most operators never come here by their usual names. PyTorch allocates their results itself and
calls their `out` forms, so those are computed in place.
"""

import ctypes
import functools
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from warpcamp import clock
from warpcamp.pytorch import costs, device, graphs, kernels, library
from warpcamp.pytorch.operands import Operands, Parameter, Role
from warpcamp.pytorch.registry import register, registered
from warpcamp.pytorch.tensors import span

# Operators that PyTorch would otherwise make of several, and that a GPU does in one.
FUSED = ("aten::convolution", "aten::convolution_backward")
FUSED_PREFIX = "aten::_foreach_"
# The CPU's `out` forms of these resize their results on the way, and warn of it.
WITH_OWN_RESULTS = {"aten::mse_loss", "aten::smooth_l1_loss"}
# In-place operators that do not read what they overwrite.
FILLS = {
    "aten::bernoulli_",
    "aten::copy_",
    "aten::exponential_",
    "aten::fill_",
    "aten::normal_",
    "aten::random_",
    "aten::uniform_",
    "aten::zero_",
    "aten::_foreach_copy_",
    "aten::_foreach_zero_",
}
# The host has to know these results' sizes or values, beyond those that PyTorch tags as such.
WAITING = {"aten::_unique2", "aten::unique_dim", "aten::unique_consecutive", "aten::equal"}
INDEXING = {"aten::index", "aten::_index_put_impl_"}
HOST_PARAMETERS = {"input_lengths", "target_lengths", "lengths"}

# The flags of an operand in an operator's description, and the room for its name.
IS_WRITTEN = 1
IS_DENSE = 2
NAME_BYTES = 64


@contextmanager
def unobserved() -> Iterator[None]:
    """Keeps our own use of PyTorch from its profiler and from `__torch_function__` modes."""
    is_profiling = torch._C._autograd._profiler_enabled() and not _nesting
    with torch._C.DisableTorchFunction():
        if not is_profiling:
            yield
            return
        _nesting.append(None)
        torch._C._autograd._enable_record_function(False)
        try:
            yield
        finally:
            torch._C._autograd._enable_record_function(True)
            _nesting.pop()


_nesting: list[None] = []


class Operator:
    """The device's kernel for one overload, such as `aten::add.out`."""

    def __init__(self, full_name: str) -> None:
        self.name, _, overload_name = full_name.partition(".")
        packet = getattr(torch.ops.aten, self.name.removeprefix("aten::"))
        self.overload = getattr(packet, overload_name or "default")
        schema = self.overload._schema
        tags = self.overload.tags
        self.compute = kernels.for_host(full_name, self.overload._op)
        self.parameters = [self._parameter(argument) for argument in schema.arguments]
        self.by_name = {parameter.name: parameter for parameter in self.parameters}
        self.written = [it.name for it in self.parameters if it.role is not Role.READ]
        self.returns_arguments = any(result.alias_info for result in schema.returns)
        self.has_own_results = bool(schema.returns) and not self.returns_arguments
        self.is_random = torch.Tag.nondeterministic_seeded in tags
        is_data_dependent = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
        self.waits = self.name in WAITING or (
            bool(is_data_dependent.intersection(tags)) and self.name not in INDEXING
        )

    def _parameter(self, argument: Any) -> Parameter:
        role = Role.READ
        if argument.alias_info and argument.alias_info.is_write:
            role = Role.WRITE if argument.is_out or self.name in FILLS else Role.UPDATE
        is_index = self.name in INDEXING and argument.name == "indices"
        may_be_on_host = is_index or argument.name in HOST_PARAMETERS
        return Parameter(argument.name, role, "Tensor" in str(argument.type), may_be_on_host)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with clock.hidden(), unobserved():
            operands = Operands()
            convert = operands.convert
            host_args = [convert(*pair) for pair in zip(args, self.parameters, strict=False)]
            host_kwargs = {key: convert(value, self.by_name[key]) for key, value in kwargs.items()}
            operands.require_one_device()
            index = operands.device.index if operands.device else None
            last_device = device.exchange(-1 if index is None else index)
            try:
                run = self._capture if graphs.is_capturing() else self._run
                results = run(operands, host_args, host_kwargs)
            finally:
                device.exchange(last_device)
        if not self.returns_arguments:
            return results
        given = dict(zip(self.by_name, args, strict=False), **kwargs)
        written = [given[name] for name in self.written][-len(self.overload._schema.returns) :]
        return written[0] if len(written) == 1 else tuple(written)

    def _compute(self, operands: Operands, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not self.is_random:
            return self.compute(*args, **kwargs)
        generator = operands.generator or torch.cuda.default_generators[library.current_device()]
        with _drawing_from(generator):
            return self.compute(*args, **kwargs)

    def _run(self, operands: Operands, args: list[Any], kwargs: dict[str, Any]) -> Any:
        operands.fetch_foreign()
        results = self._compute(operands, args, kwargs)
        operands.return_foreign()
        operands.follow_resizes()
        if self.has_own_results:
            results = operands.adopt(results)
        self._launch(operands, args)
        if self.waits or (self.name == "aten::_index_put_impl_" and _needs_mask_counted(*args)):
            device.wait_for_stream()
        return results

    def _capture(self, operands: Operands, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if self.waits:
            # A capture forbids it, so this raises what a GPU would.
            device.wait_for_stream()
        if operands.foreign:
            raise NotImplementedError(
                f"warpcamp's emulator cannot capture {self.name} on memory that is not PyTorch's"
            )
        results = None
        argument_count = len(operands.all)
        if self.has_own_results or any(it.view.numel() == 0 for it in operands.all):
            results, args, kwargs = self._shape_results(operands, args, kwargs)
        views = [operand.view for operand in operands.all[argument_count:]]
        # A graph does not keep its tensors alive.
        drawing = Operands()
        drawing.generator = operands.generator

        def replay() -> None:
            computed = self._compute(drawing, args, kwargs)
            tensors = [leaf for leaf in tree_leaves(computed) if isinstance(leaf, torch.Tensor)]
            for view, tensor in zip(views, tensors, strict=False):
                view.copy_(tensor)

        self._launch(operands, args, replay)
        return results

    def _shape_results(
        self, operands: Operands, args: list[Any], kwargs: dict[str, Any]
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        """Allocates the results without computing them, and gives the arguments as they are then."""
        shadows = {id(it.view): torch.empty_like(it.view, device="meta") for it in operands.all}
        shadow_args, shadow_kwargs = _replaced((args, kwargs), shadows)
        results = self.overload(*shadow_args, **shadow_kwargs)
        views = {}
        for index, operand in enumerate(operands.all):
            shape = shadows[id(operand.view)].shape
            if shape != operand.view.shape:
                view = library.host_view(operand.tensor.resize_(shape)._cdata)
                views[id(operand.view)] = view
                operands.all[index] = operand._replace(view=view)
        args, kwargs = _replaced((args, kwargs), views)
        return operands.adopt(results) if self.has_own_results else None, args, kwargs

    def _launch(
        self, operands: Operands, args: list[Any], replay: Callable[[], None] | None = None
    ) -> None:
        words: list[int] = []
        sizes = []
        for tensor, view, role in operands.all:
            extent = span(view)
            sizes.append(min(extent, view.nbytes))
            flags = IS_WRITTEN * (role is not Role.READ) | IS_DENSE * (extent <= view.nbytes)
            words += tensor.data_ptr(), extent, flags
            if role is Role.UPDATE:
                # It is read too. Any race on it is found by the write.
                words += tensor.data_ptr(), extent, 0
        # A GPU launches nothing for empty tensors.
        if not any(sizes):
            return
        work = costs.estimate(self.name, args, operands.all, sizes)
        if self.name in costs.PARTIAL:
            words[2] &= ~IS_DENSE
        description = struct.pack(f"{NAME_BYTES}s{len(words)}Q", self.name.encode(), *words)
        step = (
            (graphs.replay_function, graphs.add_step(replay)) if replay else (ctypes.c_void_p(), 0)
        )
        stream = device.current_stream()
        device.call("warpcampOperator", stream, description, len(description) // 8, *work, *step)


def _replaced(tree: Any, replacements: dict[int, torch.Tensor]) -> Any:
    return tree_map_only(torch.Tensor, lambda tensor: replacements.get(id(tensor), tensor), tree)


def _needs_mask_counted(_: Any, indices: list[Any], values: torch.Tensor, *rest: Any) -> bool:
    """For `x[mask] = values`. With one value, PyTorch fills and need not count."""
    has_mask = any(index is not None and index.dtype == torch.bool for index in indices)
    return has_mask and values.numel() > 1


@contextmanager
def _drawing_from(generator: torch.Generator) -> Iterator[None]:
    """The CPU's kernels draw from the CPU's generator. Meanwhile it is seeded from the GPU's."""
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    state = torch.default_generator.get_state()
    # The CPU's generator uses only the low 32 bits of a seed, and this hash mixes into them.
    torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)) & 0xFFFFFFFF)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def _kernel(name: str) -> Callable[..., Any]:
    """Looking all the operators up at the start would take a second."""
    operator = functools.cache(lambda: Operator(name))
    return lambda *args, **kwargs: operator()(*args, **kwargs)


def install() -> None:
    composite = registered("CompositeExplicitAutograd")
    is_whole = {name for name in composite if not name.endswith(("out", "Out"))}
    fused = {name for name in is_whole if name in FUSED or name.startswith(FUSED_PREFIX)}
    through_out = registered("CompositeExplicitAutogradNonFunctional") - WITH_OWN_RESULTS
    names = (registered("CPU") - through_out) | fused | set(kernels.OWN)
    for name in names - registered("CUDA"):
        register(name, _kernel(name))
    for library_name in ["cudnn", "miopen"]:
        for overload in ["", ".Tensor"]:
            register(f"aten::_use_{library_name}_ctc_loss{overload}", lambda *_: False)
