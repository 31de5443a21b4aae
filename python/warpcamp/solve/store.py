"""Triton's cache, in memory: a fork may write no file. The grader carries it from case to case."""

from pathlib import PurePath

from triton import knobs
from triton.compiler import code_generator, compiler  # noqa: F401
from triton.runtime.cache import CacheManager

# A launch needs only these, and the steps between them are large.
_KEPT = (".json", ".cubin")

# Each file's text, by its key and name.
known: dict[str, str] = {}
added: dict[str, str] = {}


class _File(PurePath):
    def read_text(self) -> str:
        return known[str(self)]

    def read_bytes(self) -> bytes:
        return self.read_text().encode()


class _Manager(CacheManager):
    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self._folder = f"{key}/"

    def get_file(self, filename: str) -> None:
        """Only groups are found again."""

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        path = self._folder + filename
        known[path] = data.decode() if isinstance(data, bytes) else str(data)
        if filename.endswith(_KEPT):
            added[path] = known[path]
        return path

    def get_group(self, filename: str) -> dict[str, str]:
        return {PurePath(path).name: path for path in known if path.startswith(self._folder)}

    def put_group(self, filename: str, group: dict[str, str]) -> None:
        """A group is all the files of one key."""


def install() -> None:
    knobs.cache.manager_class = _Manager
    compiler.Path = _File
