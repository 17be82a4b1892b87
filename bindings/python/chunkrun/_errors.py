"""The library's exceptions and warnings."""

from __future__ import annotations


class Error(Exception):
    """The base of chunkrun's exceptions. The message names the cause and the remedy."""

    step: int | None = None
    """If it ended a run whose grids still have their cells, the step that those are at."""


class UsageError(Error, ValueError):
    """A request was refused before any work began, so nothing has changed."""


class BudgetError(UsageError):
    """The device's budget cannot hold one window."""

    smallest_budget: int = 0
    """The fewest bytes of `device_memory` with which the same request would run."""


class DeviceError(Error, RuntimeError):
    """OpenCL reported a failure."""


class DeviceMemoryError(DeviceError):
    """The device could not provide memory that its budget allows."""


class IoError(Error, OSError):
    """A file or array could not be read or written after work had begun."""


class Cancelled(Error):
    """The work was asked to stop."""


class ForkError(Error, RuntimeError):
    """A forked child used threads or drivers that only its parent has."""


class ChunkrunWarning(UserWarning):
    """Something was assumed, or could not be kept."""


# The library's words for a remedy, and Python's.
REMEDIES = {
    "or ask to replace it.": "or pass force=True to replace it.",
    "Resume from it, or ask to replace it and": "Pass resume=True to go on, or force=True to",
    "Store it in a wider type.": "Choose a wider dtype.",
    "Solve in float64.": "Pass precision='float64'.",
    "apart. Compute in float64.": "apart. Pass precision='float64'.",
    "attributes, or read it raw if": "attributes, or pass raw=True if",
    "Align by position to take": "Pass align='position' to take",
    "or align by position if": "or pass align='position' if",
    "there is no input. Give one as [NAME=]FILE[:/DATASET], or give the grid's size.": (
        "there is no input. Give one as {name: array}, or give size=(rows, cols)."
    ),
    "=FILE, or define it.": "=FILE (in Python, as a key of `inputs`), or define it.",
    "Give each its own, as NAME=FILE.": "Give each its own key in `inputs`.",
}


def reworded(message: str) -> str:
    for librarys, pythons in REMEDIES.items():
        message = message.replace(librarys, pythons)
    return message
