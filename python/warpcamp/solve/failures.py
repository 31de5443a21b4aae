"""From an exception to what the grader needs to word a finding."""

import traceback
from typing import Literal, TypedDict

from triton.compiler.errors import CompilationError
from triton.runtime.errors import OutOfResources

Cause = Literal["compile", "no-solve", "signature", "resources", "library", "exception"]


class Failure(TypedDict):
    cause: Cause
    message: str
    line: int | None


class RefusedError(BaseException):
    """The file breaks the exercise's terms. Its own `except Exception` does not hide that."""

    def __init__(self, cause: Cause, message: str = "", line: int | None = None) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.line = line


def describe(error: BaseException, path: str, kernels: dict[str, int]) -> Failure:
    """`kernels` has the line of each `def` that Triton compiles, by the function's source."""
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == path), None)
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    match error:
        case RefusedError():
            return {"cause": error.cause, "message": str(error), "line": error.line or line}
        case SyntaxError() if error.filename == path:
            return {"cause": "compile", "message": error.msg, "line": error.lineno}
        case CompilationError():
            return _of_kernel(error, kernels, line)
        case ImportError():
            return {"cause": "compile", "message": str(error), "line": line}
        case OutOfResources():
            return {"cause": "resources", "message": str(error), "line": line}
    return {"cause": "exception", "message": message, "line": line}


def _of_kernel(outermost: BaseException, kernels: dict[str, int], line: int | None) -> Failure:
    """Each function that a kernel calls adds an error. The innermost cause has the reason."""
    message = ""
    error: BaseException | None = outermost
    while error is not None:
        if isinstance(error, CompilationError):
            message = error.error_message or message
            if error.src in kernels and hasattr(error.node, "lineno"):
                line = kernels[error.src] + error.node.lineno - 1
        else:
            message = str(error) or message
        error = error.__cause__
    return {"cause": "compile", "message": message or type(outermost).__name__, "line": line}
