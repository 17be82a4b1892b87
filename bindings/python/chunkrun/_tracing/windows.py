"""Neighbourhoods of cells: arithmetic on them, and their folds."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkrun._tracing.location import fail
from chunkrun._tracing.terms import Kind, Precedence, Scope, Term, compose, shift, widest

_MOST_CELLS_APART = 4096


@dataclass(frozen=True)
class Extent:
    """The offsets of a window, as `box` and `disk` give them."""

    form: str
    """The text between the square brackets, with `{}` for each radius that is not a number."""
    radii: tuple[Term, ...] = ()
    rectangle: tuple[range, ...] | None = None
    """The offsets along each axis, if they are known now."""
    dropped: tuple[int, ...] = ()
    """The axes that it lacks, because their indices were numbers."""

    @staticmethod
    def of_ranges(ranges: tuple[range, ...], dropped: tuple[int, ...]) -> "Extent":
        form = ",".join(f"{offsets[0]}..{offsets[-1]}" for offsets in ranges)
        return Extent(form, rectangle=ranges, dropped=dropped)


@dataclass(frozen=True)
class Window:
    """One expression at each offset of an extent."""

    term: Term
    extent: Extent


Cells = NDArray[Any]
"""An array of terms, for a window whose cells are different expressions."""

Traced = Term | Window | Cells


def cells_of(traced: Traced) -> Cells:
    if not isinstance(traced, Window):
        return np.asarray(traced, dtype=object)
    rectangle = traced.extent.rectangle
    if rectangle is None or math.prod(map(len, rectangle)) > _MOST_CELLS_APART:
        fail(
            f"this takes a window's cells one by one, so it needs a rectangle of a fixed size, and "
            f"at most {_MOST_CELLS_APART} cells."
        )
    cells = [shift(traced.term, *offsets) for offsets in itertools.product(*rectangle)]
    shape = [len(offsets) for offsets in rectangle]
    return np.array(cells, dtype=object).reshape(shape).squeeze(traced.extent.dropped)


def elementwise(apply: Callable[..., Term], operands: Sequence[Traced]) -> Traced:
    """Broadcasts as NumPy does. Windows stay whole if they can, since those fold far faster."""
    if all(isinstance(each, Term) for each in operands):
        return apply(*operands)
    extents = {each.extent for each in operands if isinstance(each, Window)}
    if len(extents) == 1 and all(_moves_with_window(each) for each in operands):
        terms = [each.term if isinstance(each, Window) else each for each in operands]
        return Window(apply(*terms), extents.pop())
    arrays = [cells_of(each) for each in operands]
    if not any(isinstance(each, Window) or _has_variable(each) for each in operands):
        fail(
            "an array can be combined only with a window. For a value at each cell, make it a "
            "field, and for weights, use chunkrun.correlate."
        )
    try:
        cells = np.broadcast(*arrays)
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays if array.ndim)
        fail(f"the shapes {shapes} do not match.")
    return np.array([apply(*terms) for terms in cells], dtype=object).reshape(cells.shape)


def _moves_with_window(traced: Traced) -> bool:
    return isinstance(traced, Window) or (isinstance(traced, Term) and traced.scope < Scope.CELL)


def _has_variable(traced: Traced) -> bool:
    return isinstance(traced, np.ndarray) and any(term.number is None for term in traced.flat)


def fold(name: str, arguments: Sequence[Traced], *extra: Term) -> Term:
    """Calls one of the language's folds. `extra` follows the cells, as a percentile's rank does."""
    parts: list[Term | Window] = []
    for argument in arguments:
        parts += list(argument.flat) if isinstance(argument, np.ndarray) else [argument]
    if len(parts) == 1 and _is_one_cell(parts[0]):
        parts = [Window(cells_of(parts[0]).item(), Extent("box(0)"))]
    kind = widest(*(part.term if isinstance(part, Window) else part for part in parts))
    if name.removeprefix("nan") not in ("min", "max"):
        kind = Kind.REAL
    forms: list[str] = []
    operands: list[Term] = []
    needs: list[Precedence] = []
    for part in (*parts, *extra):
        if isinstance(part, Window):
            forms.append(f"{{}}[{part.extent.form}]")
            operands += [part.term, *part.extent.radii]
            needs += [Precedence.ATOM] + [Precedence.CHOICE] * len(part.extent.radii)
        else:
            forms.append("{}")
            operands.append(part)
            needs.append(Precedence.CHOICE)
    return compose(f"{name}({', '.join(forms)})", kind, operands, needs)


def _is_one_cell(part: Term | Window) -> bool:
    """The language takes no range of one cell for a window."""
    if isinstance(part, Term):
        return True
    rectangle = part.extent.rectangle
    return rectangle is not None and math.prod(map(len, rectangle)) == 1
