"""Runs a program exercise's script for the grader: `-m warpcamp.graded SCRIPT [HARNESS]`.

A harness is Python text. It gets the script's globals as `script`, and uses what that defines.
"""

import enum
import os
import runpy
import sys
import traceback
from typing import NoReturn

from warpcamp import runtime


class Failure(enum.IntEnum):
    """As the runtime numbers them."""

    COMPILE = 0
    EXCEPTION = 1
    REQUIREMENT = 2


def fail(failure: Failure, message: str, line: int | None) -> NoReturn:
    """Ends the run with a finding, at a line of the script."""
    sys.stdout.flush()
    text = message.encode(errors="replace")
    runtime.call("warpcampScriptFailure", failure, text, os.fsencode(sys.argv[0]), line or 0)
    raise AssertionError("warpcamp ends the process")


def line_of(error: BaseException) -> int | None:
    """The script's innermost line in the traceback, or in the code that Dynamo was tracing."""
    frames = [
        *traceback.extract_tb(error.__traceback__),
        *(getattr(error, "real_stack", None) or []),
    ]
    return next((it.lineno for it in reversed(frames) if it.filename == sys.argv[0]), None)


def summary_of(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": ")


def refuse(message: str, cause: BaseException | None = None) -> NoReturn:
    """For a harness, when the script does not do what the task asks."""
    if cause is None:
        fail(Failure.REQUIREMENT, message, None)
    fail(Failure.REQUIREMENT, f"{message} ({summary_of(cause)})", line_of(cause))


def main() -> None:
    path, *harness = sys.argv[1:]
    sys.argv = [path]
    # Only here may it write. So nothing that one script compiles can reach another.
    for variable in ["TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]:
        os.environ[variable] = os.getcwd()
    try:
        script = runpy.run_path(path, run_name="script" if harness else "__main__")
        for text in harness:
            exec(text, {"script": script})  # noqa: S102
    except Exception as error:  # noqa: BLE001
        if isinstance(error, SyntaxError) and error.filename == path:
            fail(Failure.COMPILE, error.msg, error.lineno)
        failure = Failure.COMPILE if isinstance(error, ImportError) else Failure.EXCEPTION
        fail(failure, f"Python raises {summary_of(error)}", line_of(error))


if __name__ == "__main__":
    main()
