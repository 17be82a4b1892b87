"""What a traced function computes with: Python's and NumPy's protocols over the graph."""

import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, Union

import numpy as np
from numpy.typing import ArrayLike

from chunkrun._tracing.array_functions import ARRAY_FUNCTIONS
from chunkrun._tracing.location import fail
from chunkrun._tracing.terms import Term, constant, shift
from chunkrun._tracing.ufuncs import UFUNCS
from chunkrun._tracing.windows import Extent, Traced, Window, cells_of, elementwise

Operand = Union["Expression", ArrayLike]


def traced_of(value: object) -> Traced:
    if isinstance(value, Expression):
        return value._traced
    if isinstance(value, list | tuple):
        value = np.asarray(value)
    if isinstance(value, np.ndarray) and value.size > 0 and value.dtype.kind in "biuf":
        cells = np.array([term_of(each) for each in value.flat], dtype=object)
        return cells.reshape(value.shape) if value.ndim else term_of(value.item())
    if isinstance(value, bool | np.bool_):
        return constant(bool(value))
    if isinstance(value, numbers.Integral):
        return constant(int(value))
    if isinstance(value, numbers.Real):
        return constant(float(value))
    fail(f"a stencil computes with fields, params and real numbers, not {type(value).__name__}.")


def term_of(value: object) -> Term:
    traced = traced_of(value)
    if not isinstance(traced, Term):
        fail("this needs one value for each cell. Fold a window first, as with np.mean.")
    return traced


def _ufunc(name: str, *operands: object) -> "Expression":
    return Expression(elementwise(UFUNCS[name], [traced_of(each) for each in operands]))


def _array_function(name: str, /, *args: object, **kwargs: object) -> "Expression":
    def convert(value: object) -> object:
        if isinstance(value, list | tuple) and name == "select":
            return [traced_of(each) for each in value]
        return None if value is None else traced_of(value)

    function = ARRAY_FUNCTIONS[name]
    signature = inspect.signature(function)
    kwargs = {key: value for key, value in kwargs.items() if value is not None}
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        fail(f"in a stencil, the arguments of {name} are just: {', '.join(signature.parameters)}.")
    return Expression(function(*map(convert, args), **{k: convert(v) for k, v in kwargs.items()}))


def _unary(name: str) -> Callable[["Expression"], "Expression"]:
    return lambda self: _ufunc(name, self)


def _binary(name: str) -> Callable[["Expression", Operand], "Expression"]:
    return lambda self, other: _ufunc(name, self, other)


def _reflected(name: str) -> Callable[["Expression", Operand], "Expression"]:
    return lambda self, other: _ufunc(name, other, self)


def _method(name: str) -> Callable[..., "Expression"]:
    return lambda *args, **kwargs: _array_function(name, *args, **kwargs)


def _refusal(message: str) -> Callable[..., NoReturn]:
    return lambda *args, **kwargs: fail(message)


def _offset(index: object) -> int:
    if isinstance(index, Expression):
        fail(
            "an offset must be a constant, and not a param or a field. A window's radius may be a "
            "param, as in u[chunkrun.box(r)]."
        )
    if not isinstance(index, numbers.Integral):
        fail(f"an offset must be a whole number, not {index!r}.")
    return int(index)


def _offsets(index: object) -> range:
    if not isinstance(index, slice):
        return range(_offset(index), _offset(index) + 1)
    if index.start is not None and index.stop is not None and index.step in (None, 1):
        offsets = range(_offset(index.start), _offset(index.stop))
        if offsets:
            return offsets
    fail(
        "a slice here is of offsets from this cell, so it needs a start, a greater stop and no "
        "step. u[-1:2, -1:2] is the 3x3 window, u[-1, 0] is the cell above, and u is this cell."
    )


class Expression:
    """A value at each cell, or a window of them, while a stencil is being traced.

    It takes Python's operators and NumPy's common functions. `e[dy, dx]` is its value at a
    neighbour, and `e[-1:2, -1:2]`, `e[box(r)]` and `e[disk(r)]` are windows.
    """

    __slots__ = ("_traced",)

    def __init__(self, traced: Traced) -> None:
        self._traced = traced

    def __repr__(self) -> str:
        return f"<a stencil's {'value' if isinstance(self._traced, Term) else 'window'}>"

    def __getitem__(self, index: Extent | tuple[int | slice, ...]) -> "Expression":
        if not isinstance(self._traced, Term):
            fail("a window cannot be indexed. Take the neighbour from the field, as in u[-1, 0].")
        if isinstance(index, Extent):
            return Expression(Window(self._traced, index))
        if not isinstance(index, tuple) or len(index) not in (2, 3):
            fail(
                "a neighbour has two offsets, rows first, as in u[-1, 0], or three in a volume. To "
                "select, use where."
            )
        ranges = tuple(map(_offsets, index))
        dropped = tuple(axis for axis, each in enumerate(index) if not isinstance(each, slice))
        if len(dropped) < len(index):
            return Expression(Window(self._traced, Extent.of_ranges(ranges, dropped)))
        return Expression(shift(self._traced, *(offsets[0] for offsets in ranges)))

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **kwargs: object
    ) -> "Expression":
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if name not in UFUNCS:
            fail(f"the ufunc {name} is not supported in a stencil.")
        if kwargs:
            fail(f"in a stencil, {name} takes no {' or '.join(kwargs)}.")
        return _ufunc(name, *inputs)

    def __array_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> "Expression":
        name = func.__name__
        if name not in ARRAY_FUNCTIONS:
            hint = " A neighbour is written u[-1, 0]." if name in ("roll", "pad", "diff") else ""
            fail(f"the function {name} is not supported in a stencil.{hint}")
        return _array_function(name, *args, **kwargs)

    def __iter__(self) -> Iterator["Expression"]:
        """A window's cells, row by row."""
        if isinstance(self._traced, Term):
            fail("only a window has cells to go through, as in u[-1:2, -1:2].")
        return map(Expression, cells_of(self._traced).flat)

    def __divmod__(self, other: Operand) -> tuple["Expression", "Expression"]:
        return self // other, self % other

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("power"), _reflected("power")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")
    __floor__, __ceil__, __trunc__ = _unary("floor"), _unary("ceil"), _unary("trunc")
    __round__ = round = _method("round")
    sum, mean, min, max = _method("sum"), _method("mean"), _method("min"), _method("max")
    var, std, any, all = _method("var"), _method("std"), _method("any"), _method("all")
    clip = _method("clip")

    __bool__ = _refusal(
        "this value is not known until the stencil runs, so Python cannot test it. Use "
        "chunkrun.where for if, &, | and ~ for and, or and not, np.maximum and np.minimum for max "
        "and min, and (a < u) & (u < b) for a < u < b."
    )
    __float__ = __complex__ = _refusal(
        "this value is not known until the stencil runs, so it cannot be a float. Use NumPy's "
        "functions, such as np.sqrt, in place of math's."
    )
    __int__ = __index__ = _refusal(
        "this value is not known until the stencil runs, so it cannot be an int. To round, use "
        "np.trunc. For a count or an index, use a constant in place of a param."
    )
    __array__ = _refusal(
        "this value is not known until the stencil runs, so it cannot be put in an array. To fold "
        "several, write chunkrun.mean(a, b, c) and so on."
    )
    __setitem__ = _refusal(
        "a stencil assigns only its own cell, by returning the value. To select, use where."
    )
