"""NumPy's functions other than ufuncs. Each takes the arguments that a stencil supports."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from chunkrun._tracing.location import fail
from chunkrun._tracing.terms import Kind, Scope, Term, call, choice, constant, infix, total
from chunkrun._tracing.ufuncs import INFINITY, ONE, UFUNCS, ZERO
from chunkrun._tracing.windows import Traced, elementwise, fold

_TOTALS = ("sum", "mean", "min", "max")


def _reduce(name: str, a: Traced) -> Term:
    """A window is folded, and anything else stands for the whole grid, as an array would."""
    if not isinstance(a, Term):
        return fold(name, [a])
    if a.scope < Scope.CELL:
        fail(f"{name} needs a window or a field, but this value is the same in every cell.")
    if name.removeprefix("nan") not in _TOTALS:
        fail(f"there is no {name} of the whole grid. Give it a window, as in u[-1:2, -1:2].")
    of_present = total(name.removeprefix("nan"), a)
    if name.startswith("nan") or a.kind < Kind.REAL:
        return of_present
    return choice(total("count", UFUNCS["isnan"](a)), constant(math.nan), of_present)


def percentile(name: str, a: Traced, q: Traced) -> Term:
    if isinstance(a, Term | np.ndarray) or not isinstance(q, Term):
        fail(f"{name} takes a window of one expression, such as u[-2:3, -2:3], and one number.")
    return fold(name, [a], q)


def _count_nonzero(a: Traced) -> Term:
    return _reduce("sum", elementwise(lambda x: infix(x, "!=", ZERO), [a]))


def _any(a: Traced) -> Term:
    return infix(_count_nonzero(a), ">", ZERO)


def _all(a: Traced) -> Term:
    return infix(_count_nonzero(elementwise(UFUNCS["logical_not"], [a])), "==", ZERO)


def _ptp(a: Traced) -> Term:
    return infix(_reduce("max", a), "-", _reduce("min", a))


def where(condition: Traced, x: Traced, y: Traced) -> Traced:
    return elementwise(choice, [condition, x, y])


def _select(
    condlist: Sequence[Traced], choicelist: Sequence[Traced], default: Traced = ZERO
) -> Traced:
    if len(condlist) != len(choicelist):
        fail("select needs as many choices as conditions.")
    for condition, value in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = where(condition, value, default)
    return default


def _clip(
    a: Traced,
    a_min: Traced | None = None,
    a_max: Traced | None = None,
    *,
    min: Traced | None = None,
    max: Traced | None = None,
) -> Traced:
    for name, bounds in (("maximum", (a_min, min)), ("minimum", (a_max, max))):
        for bound in bounds:
            a = a if bound is None else elementwise(UFUNCS[name], [a, bound])
    return a


def _round(a: Traced, decimals: Traced = ZERO) -> Traced:
    places = decimals.number if isinstance(decimals, Term) else None
    if not isinstance(places, int):
        fail("the number of decimals must be a whole number, and not a param or a field.")
    scale = constant(10.0 ** abs(places))
    there, back = ("*", "/") if places > 0 else ("/", "*")

    def rounded(x: Term) -> Term:
        return infix(call("round", infix(x, there, scale)), back, scale)

    return elementwise(rounded if places else UFUNCS["rint"], [a])


def _nan_to_num(
    x: Traced, *, nan: Traced = ZERO, posinf: Traced | None = None, neginf: Traced | None = None
) -> Traced:
    single, double = (constant(float(np.finfo(kind).max)) for kind in (np.float32, np.float64))
    # Literals take the compute type, so in float32 the larger one is infinite.
    largest = choice(infix(double, "<", INFINITY), double, single)

    def replaced(cell: Term, for_nan: Term, high: Term, low: Term) -> Term:
        finite = choice(UFUNCS["isinf"](cell), choice(infix(cell, ">", ZERO), high, low), cell)
        return choice(UFUNCS["isnan"](cell), for_nan, finite)

    high = largest if posinf is None else posinf
    low = UFUNCS["negative"](largest) if neginf is None else neginf
    return elementwise(replaced, [x, nan, high, low])


def _full_like(a: Traced, fill_value: Traced) -> Traced:
    if not isinstance(a, Term) or a.kind < Kind.REAL:
        fail("write the number itself here. It stands for every cell.")
    return elementwise(lambda value: infix(value, "*", constant(1.0)), [fill_value])


ARRAY_FUNCTIONS: dict[str, Callable[..., Traced]] = {
    **{
        nan + name: partial(_reduce, nan + name)
        for name in (*_TOTALS, "median", "var", "std")
        for nan in ("", "nan")
    },
    "amin": partial(_reduce, "min"),
    "amax": partial(_reduce, "max"),
    "percentile": partial(percentile, "percentile"),
    "nanpercentile": partial(percentile, "nanpercentile"),
    "count_nonzero": _count_nonzero,
    "any": _any,
    "all": _all,
    "ptp": _ptp,
    "where": where,
    "select": _select,
    "clip": _clip,
    **dict.fromkeys(("round", "round_", "around"), _round),
    "nan_to_num": _nan_to_num,
    "full_like": _full_like,
    "zeros_like": lambda a: _full_like(a, ZERO),
    "ones_like": lambda a: _full_like(a, ONE),
}
