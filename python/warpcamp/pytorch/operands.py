"""An operator's arguments, as PyTorch's CPU kernels need them."""

import enum
from typing import Any, NamedTuple

import torch

from warpcamp.pytorch import device, library
from warpcamp.pytorch.tensors import span

CPU = torch.device("cpu")


class Role(enum.Enum):
    READ = enum.auto()
    UPDATE = enum.auto()
    WRITE = enum.auto()


class Parameter(NamedTuple):
    name: str
    role: Role
    is_tensor: bool
    # A GPU's operator takes it from the host too, whatever its size.
    may_be_on_host: bool


class Operand(NamedTuple):
    tensor: torch.Tensor
    # The same elements, where the host can reach them.
    view: torch.Tensor
    role: Role


def as_tensor(value: Any) -> torch.Tensor:
    """The dispatcher hands Python a number that was wrapped in a tensor as a plain number."""
    if isinstance(value, torch.Tensor):
        return value
    types = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
    tensor = torch.scalar_tensor(value, dtype=types[type(value)], device=CPU)
    library.mark_as_number(tensor._cdata)
    return tensor


class Operands:
    """Those of one call."""

    def __init__(self) -> None:
        self.all: list[Operand] = []
        self.device: torch.device | None = None
        self.generator: torch.Generator | None = None
        # The operands in memory that is not PyTorch's own. Their views are copies.
        self.foreign: list[Operand] = []
        self._misplaced: str | None = None
        # The index of each one that is written, and where its view began.
        self._written: list[tuple[int, int]] = []

    def convert(self, value: Any, parameter: Parameter) -> Any:
        """What the CPU's kernel gets in the place of an argument."""
        if isinstance(value, torch.Tensor):
            if value.is_cuda:
                return self.add(value, parameter.role)
            is_scalar = value.dim() == 0 and parameter.role is Role.READ
            if not (is_scalar or parameter.may_be_on_host):
                self._misplaced = str(value.device)
            # A graph keeps the value that it has now.
            return value.clone() if is_scalar else value
        if value is None:
            return None
        if parameter.is_tensor:
            if isinstance(value, list | tuple):
                return [self.convert(element, parameter) for element in value]
            return as_tensor(value)
        if isinstance(value, torch.device):
            self.device = self.device or value
            return CPU
        if isinstance(value, torch.Generator):
            if value.device.type != "cuda":
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
            self.generator = value
            return None
        return value

    def add(self, tensor: torch.Tensor, role: Role) -> torch.Tensor:
        """Gives its view."""
        if self.device is None:
            self.device = tensor.device
        elif tensor.device != self.device and self.device.index is not None:
            self._misplaced = str(tensor.device)
        view = library.host_view(tensor._cdata)
        is_foreign = view is None
        if is_foreign:
            view = torch.empty_strided(
                tensor.shape, tensor.stride(), dtype=tensor.dtype, device=CPU
            )
            self.foreign.append(Operand(tensor, view, role))
        if role is not Role.READ:
            self._written.append((len(self.all), view.data_ptr()))
        self.all.append(Operand(tensor, view, role))
        return view

    def require_one_device(self) -> None:
        if self._misplaced:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{self.device} and {self._misplaced}!"
            )

    def fetch_foreign(self) -> None:
        for tensor, view, _ in self.foreign:
            device.call("warpcampOperandTransfer", view.data_ptr(), tensor.data_ptr(), span(view))

    def return_foreign(self) -> None:
        for tensor, view, role in self.foreign:
            if role is not Role.READ:
                device.call(
                    "warpcampOperandTransfer", tensor.data_ptr(), view.data_ptr(), span(view)
                )

    def follow_resizes(self) -> None:
        """An operator may give its `out` another shape, and other memory with it."""
        for index, address in self._written:
            tensor, view, role = self.all[index]
            if view.shape != tensor.shape or view.data_ptr() != address:
                contents = view.clone()
                resized = library.host_view(tensor.resize_(view.shape)._cdata)
                self.all[index] = Operand(tensor, resized.copy_(contents), role)

    def adopt(self, result: Any) -> Any:
        """What the caller gets in the place of a result of the CPU's kernel."""
        if isinstance(result, torch.Tensor):
            tensor = torch.empty_like(result, device=self.device)
            view = self.add(tensor, Role.WRITE)
            if not result.is_meta:
                view.copy_(result)
            return tensor
        if isinstance(result, list | tuple):
            return type(result)([self.adopt(element) for element in result])
        return result
