"""The functions of the stencil language that NumPy has no name for, and the folds."""

import dataclasses
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from chunkrun._tracing import array_functions
from chunkrun._tracing.expression import Expression, Operand, term_of, traced_of
from chunkrun._tracing.location import fail
from chunkrun._tracing.terms import Kind, Scope, Term, call, total
from chunkrun._tracing.windows import Extent, elementwise, fold


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expression:
    """`if_true` in the cells where the condition is not 0, and otherwise `if_false`."""
    return Expression(array_functions.where(*map(traced_of, (condition, if_true, if_false))))


def fma(a: Operand, b: Operand, c: Operand) -> Expression:
    """`a * b + c`, rounded once."""
    return Expression(elementwise(lambda *terms: call("fma", *terms), [*map(traced_of, (a, b, c))]))


def box(radius: Operand, across: Operand | None = None, along: Operand | None = None) -> Extent:
    """The offsets up to `radius` each way, as in `u[box(2)]`. Radii may use params.

    With `across`, the first radius is down the columns and the second along the rows. Three
    radii are for a volume, planes first.
    """
    if across is None and along is not None:
        fail("a box has one radius, or one for each axis.")
    radii = tuple(term_of(each) for each in (radius, across, along) if each is not None)
    numbers: list[int] = []
    for each in radii:
        if not isinstance(each.number, int):
            return Extent(f"box({', '.join(['{}'] * len(radii))})", radii)
        numbers.append(each.number)
    if any(number < 0 for number in numbers):
        fail("the radius of a box cannot be negative.")
    # Taken cell by cell, a box of one radius is a square.
    rectangle = tuple(range(-n, n + 1) for n in (numbers * 2 if across is None else numbers))
    return Extent(f"box({', '.join(f'{number:d}' for number in numbers)})", rectangle=rectangle)


def disk(radius: Operand) -> Extent:
    """The offsets with dy² + dx² <= radius², as in `u[disk(2.5)]`. The radius may use params."""
    term = term_of(radius)
    return Extent("disk({})", (term,)) if term.number is None else Extent(f"disk({term.form})")


class _Fold(Protocol):
    def __call__(self, *values: Operand) -> Expression: ...


def _folds(name: str, summary: str) -> tuple[_Fold, _Fold]:
    def make(own_name: str, rule: str) -> _Fold:
        def apply(*values: Operand) -> Expression:
            arguments = [traced_of(value) for value in values]
            if len(arguments) < 2 and not [
                each for each in arguments if not isinstance(each, Term)
            ]:
                fail(
                    f"{own_name} takes a window, such as u[-1:2, -1:2], or several values. For the "
                    "whole grid, there are grid_sum, grid_mean, grid_min and grid_max."
                )
            return Expression(fold(own_name, arguments))

        apply.__name__ = apply.__qualname__ = own_name
        apply.__doc__ = f"{summary} of a window, or of several values, at each cell. {rule}"
        return apply

    return make(name, "A NaN gives NaN."), make(f"nan{name}", "NaNs are skipped.")


sum, nansum = _folds("sum", "The sum")
mean, nanmean = _folds("mean", "The mean")
min, nanmin = _folds("min", "The least")
max, nanmax = _folds("max", "The greatest")
median, nanmedian = _folds("median", "The median")
var, nanvar = _folds("var", "The population variance")
std, nanstd = _folds("std", "The population standard deviation")
mode, nanmode = _folds("mode", "The commonest value, or the least among ties,")


def percentile(window: Expression, q: Operand) -> Expression:
    """A window's percentile from 0 to 100, interpolated as NumPy's is. A NaN gives NaN."""
    return Expression(array_functions.percentile("percentile", traced_of(window), traced_of(q)))


def nanpercentile(window: Expression, q: Operand) -> Expression:
    """As `percentile`, but NaNs are skipped."""
    return Expression(array_functions.percentile("nanpercentile", traced_of(window), traced_of(q)))


def grid_sum(value: Operand) -> Expression:
    """The exact sum over the whole grid, skipping NaNs."""
    return Expression(total("sum", term_of(value)))


def grid_mean(value: Operand) -> Expression:
    """The mean over the whole grid, skipping NaNs."""
    return Expression(total("mean", term_of(value)))


def grid_min(value: Operand) -> Expression:
    """The least value in the whole grid, skipping NaNs."""
    return Expression(total("min", term_of(value)))


def grid_max(value: Operand) -> Expression:
    """The greatest value in the whole grid, skipping NaNs."""
    return Expression(total("max", term_of(value)))


def grid_count(value: Operand) -> Expression:
    """The number of cells in the whole grid where the value is neither 0 nor NaN."""
    return Expression(total("count", term_of(value)))


def gaussian(
    value: Operand, sigma: Operand, across: Operand | None = None, along: Operand | None = None
) -> Expression:
    """A blur with SciPy's weights. There is one deviation, or one for each axis as in `box`."""
    return _blur("gaussian", value, sigma, across, along)


def nangaussian(
    value: Operand, sigma: Operand, across: Operand | None = None, along: Operand | None = None
) -> Expression:
    """As `gaussian`, but divided by the weights of the cells that are not NaN."""
    return _blur("nangaussian", value, sigma, across, along)


def _blur(name: str, *operands: Operand | None) -> Expression:
    if operands[-2] is None and operands[-1] is not None:
        fail("a Gaussian has one sigma, or one for each axis.")
    blurred = call(name, *(term_of(each) for each in operands if each is not None))
    return Expression(dataclasses.replace(blurred, scope=Scope.CELL))


def correlate(value: Operand, weights: ArrayLike) -> Expression:
    """SciPy's correlation with an array of numbers, which lies along the last axes."""
    table = np.asarray(weights)
    if table.dtype.kind not in "biuf" or table.ndim not in (1, 2, 3) or table.size == 0:
        fail("the weights must be an array of real numbers, with one to three axes.")
    values = str(table.astype(np.float64).tolist())
    weighted = call("correlate", term_of(value))
    # Three offsets make it a volume stencil.
    form = "correlate(({})[0,0,0], {})" if table.ndim == 3 else "correlate({}, {})"
    return Expression(dataclasses.replace(weighted, form=form, scope=Scope.CELL, table=values))


def random() -> Expression:
    """A draw from 0 up to 1, for each cell and step. It follows the run's `seed`."""
    return Expression(Term("random()", Kind.REAL, Scope.CELL))


def normal() -> Expression:
    """A draw with mean 0 and deviation 1, for each cell and step. It follows the run's `seed`."""
    return Expression(Term("normal()", Kind.REAL, Scope.CELL))


def plane() -> Expression:
    """The cell's plane in a volume, from 0."""
    return Expression(Term("plane", Kind.INTEGER, Scope.CELL))


def row() -> Expression:
    """The cell's row, from 0."""
    return Expression(Term("row", Kind.INTEGER, Scope.CELL))


def col() -> Expression:
    """The cell's column, from 0."""
    return Expression(Term("col", Kind.INTEGER, Scope.CELL))


def step() -> Expression:
    """The number of the step, from 0."""
    return Expression(Term("step", Kind.INTEGER, Scope.GRID))


def planes() -> Expression:
    """The number of planes in a volume."""
    return Expression(Term("planes", Kind.INTEGER, Scope.GRID))


def rows() -> Expression:
    """The number of rows in the grid."""
    return Expression(Term("rows", Kind.INTEGER, Scope.GRID))


def cols() -> Expression:
    """The number of columns in the grid."""
    return Expression(Term("cols", Kind.INTEGER, Scope.GRID))


def cell_dx() -> Expression:
    """The cell's signed size in metres along its row, or 1 without coordinates."""
    return Expression(Term("cell_dx", Kind.REAL, Scope.CELL))


def cell_dy() -> Expression:
    """The cell's signed size in metres down its column, or -1 without coordinates."""
    return Expression(Term("cell_dy", Kind.REAL, Scope.CELL))


def cell_dz() -> Expression:
    """The signed metres upwards to a volume's next plane, or 1 without coordinates."""
    return Expression(Term("cell_dz", Kind.REAL, Scope.CELL))


def coord_x() -> Expression:
    """The cell's x coordinate in the input's own units, or its column without coordinates."""
    return Expression(Term("coord_x()", Kind.REAL, Scope.CELL))


def coord_y() -> Expression:
    """The cell's y coordinate in the input's own units, or its row without coordinates."""
    return Expression(Term("coord_y()", Kind.REAL, Scope.CELL))
