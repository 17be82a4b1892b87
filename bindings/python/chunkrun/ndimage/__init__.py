"""Filters with the signatures, defaults and result types of `scipy.ndimage`.

They take real arrays with any number of axes, and filter along up to three of them. What is not
supported raises NotImplementedError. These arguments are common to them:

- `output` is an array to fill, which may be the input, or the type of a new one. By default the
  result has the input's type. Integer results are truncated and wrap round, after each axis.
- `mode` says what lies past an edge: `reflect`, `constant`, `nearest`, `mirror`, `wrap`, or the
  synonyms `grid-mirror`, `grid-constant` and `grid-wrap`. `cval` is the constant.
- `origin` moves the window towards lower indices.
- `axes` are the axes to filter, by default all. `mode`, `origin` and sizes may be given for each.
"""

from chunkrun.ndimage._linear import (
    convolve,
    correlate,
    gaussian_filter,
    laplace,
    sobel,
    uniform_filter,
)
from chunkrun.ndimage._order import (
    maximum_filter,
    median_filter,
    minimum_filter,
    percentile_filter,
)

__all__ = [
    "convolve",
    "correlate",
    "gaussian_filter",
    "laplace",
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "percentile_filter",
    "sobel",
    "uniform_filter",
]
