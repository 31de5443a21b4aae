"""What the GPU was given to do."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpcamp import runtime


@contextmanager
def launches() -> Iterator[list[str]]:
    """Once the block has ended, the list has the name of each kernel and copy that it queued."""
    names: list[str] = []
    with runtime.call_log() as calls:
        yield names
    names.extend(work["name"] for call in calls for work in call["work"])
