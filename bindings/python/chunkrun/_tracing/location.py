"""The user's line that is being traced, for errors."""

import linecache
import sys
from types import FrameType
from typing import NamedTuple, NoReturn

from chunkrun._errors import UsageError

_LIBRARIES = ("chunkrun", "numpy")


class Location(NamedTuple):
    file: str
    line: int

    def error(self, message: str) -> UsageError:
        source = linecache.getline(self.file, self.line).strip()
        return UsageError(f"{self.file}, line {self.line}: {message}\n    {source}".rstrip())


def here() -> Location:
    """The innermost call that is neither chunkrun's nor NumPy's."""
    frame = sys._getframe()
    while frame.f_back is not None and _is_library(frame):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno)


def fail(message: str) -> NoReturn:
    raise here().error(message)


def _is_library(frame: FrameType) -> bool:
    # NumPy 1.24 dispatches through functions that it compiles from text.
    return (
        str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES
        or frame.f_code.co_filename == "<__array_function__ internals>"
    )
