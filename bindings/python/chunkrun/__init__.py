"""Stencils on grids larger than GPU memory, and larger than RAM.

>>> import chunkrun, numpy
>>> chunkrun.run("heat", {"u": numpy.ones((4, 4), "float32")}, steps=100)["u"].shape
(4, 4)
"""

from chunkrun import _native
from chunkrun._errors import (
    BudgetError,
    Cancelled,
    ChunkrunWarning,
    DeviceError,
    DeviceMemoryError,
    Error,
    ForkError,
    IoError,
    UsageError,
)
from chunkrun._grid import Grid
from chunkrun._inspection import devices, info, plot, stats
from chunkrun._jobs import run
from chunkrun._manager import Manager, save
from chunkrun._result import Report, Result
from chunkrun._stencil import Stencil, built_ins
from chunkrun._store import Store, create_store, open_store, update
from chunkrun._stored_array import StoredArray

__version__: str = _native.version

__all__ = [
    "BudgetError",
    "Cancelled",
    "ChunkrunWarning",
    "DeviceError",
    "DeviceMemoryError",
    "Error",
    "ForkError",
    "Grid",
    "IoError",
    "Manager",
    "Report",
    "Result",
    "Stencil",
    "Store",
    "StoredArray",
    "UsageError",
    "built_ins",
    "create_store",
    "devices",
    "info",
    "open_store",
    "plot",
    "run",
    "save",
    "stats",
    "update",
]
