"""Adapts a library when a script imports it, so that one that is never imported costs nothing.

An adapter is a module with a function `install()`.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_before: dict[str, list[str]] = {}
_after: dict[str, list[str]] = {}


def before(module: str, adapter: str) -> None:
    """Installs the adapter just before the module is first loaded."""
    _before.setdefault(module, []).append(adapter)


def after(module: str, adapter: str) -> None:
    """Installs the adapter just after the module's code has first run."""
    _after.setdefault(module, []).append(adapter)


def _install(adapters: list[str]) -> None:
    for adapter in adapters:
        importlib.import_module(adapter).install()


class _Loader:
    """Stands in for a module's own loader until the module is loaded."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        _install(_before.pop(spec.name, []))
        return self.loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        _install(_after.pop(name, []))


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _before and name not in _after:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target)
            if spec is not None:
                spec.loader = spec.loader and _Loader(spec.loader)
                return spec
        return None


sys.meta_path.insert(0, _Finder())
