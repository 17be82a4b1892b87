"""Stencils on grids larger than GPU memory, and larger than RAM.

>>> import chunkrun, numpy
>>> chunkrun.run("heat", {"u": numpy.ones((4, 4), "float32")}, steps=100)["u"].shape
(4, 4)
"""

from chunkrun import _native, ndimage
from chunkrun._algorithms import coarsen, drain, label, solve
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
from chunkrun._tracing import (
    Expression,
    TracedStencil,
    box,
    cell_dx,
    cell_dy,
    cell_dz,
    col,
    cols,
    coord_x,
    coord_y,
    correlate,
    disk,
    fma,
    gaussian,
    grid_count,
    grid_max,
    grid_mean,
    grid_min,
    grid_sum,
    mean,
    median,
    mode,
    nangaussian,
    nanmax,
    nanmean,
    nanmedian,
    nanmin,
    nanmode,
    nanpercentile,
    nanstd,
    nansum,
    nanvar,
    normal,
    percentile,
    plane,
    planes,
    row,
    rows,
    std,
    stencil,
    step,
    var,
    where,
)

# `import *` leaves these out, so that it hides neither the builtins nor the module `random`.
from chunkrun._tracing import max as max
from chunkrun._tracing import min as min
from chunkrun._tracing import random as random
from chunkrun._tracing import sum as sum

__version__: str = _native.version

__all__ = [
    "BudgetError",
    "Cancelled",
    "ChunkrunWarning",
    "DeviceError",
    "DeviceMemoryError",
    "Error",
    "Expression",
    "ForkError",
    "Grid",
    "IoError",
    "Manager",
    "Report",
    "Result",
    "Stencil",
    "Store",
    "StoredArray",
    "TracedStencil",
    "UsageError",
    "box",
    "built_ins",
    "cell_dx",
    "cell_dy",
    "cell_dz",
    "coarsen",
    "col",
    "cols",
    "coord_x",
    "coord_y",
    "correlate",
    "create_store",
    "devices",
    "disk",
    "drain",
    "fma",
    "gaussian",
    "grid_count",
    "grid_max",
    "grid_mean",
    "grid_min",
    "grid_sum",
    "info",
    "label",
    "mean",
    "median",
    "mode",
    "nangaussian",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanmode",
    "nanpercentile",
    "nanstd",
    "nansum",
    "nanvar",
    "ndimage",
    "normal",
    "open_store",
    "percentile",
    "plane",
    "planes",
    "plot",
    "row",
    "rows",
    "run",
    "save",
    "solve",
    "stats",
    "std",
    "stencil",
    "step",
    "update",
    "var",
    "where",
]
