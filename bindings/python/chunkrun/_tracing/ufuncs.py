"""NumPy's ufuncs, in the operations of the stencil language."""

import math
from collections.abc import Callable
from functools import partial

from chunkrun._tracing.location import fail
from chunkrun._tracing.terms import Kind, Scope, Term, call, choice, constant, infix, prefix, widest

ZERO, ONE, TWO, HALF = constant(0), constant(1), constant(2), constant(0.5)
INFINITY, PI, HALF_TURN = constant(math.inf), constant(math.pi), constant(180)


def _operator(symbol: str, for_bools: str | None = None) -> Callable[[Term, Term], Term]:
    return lambda a, b: infix(
        a, for_bools if for_bools and widest(a, b) == Kind.BOOL else symbol, b
    )


def _keeping_kind(function: str) -> Callable[..., Term]:
    return lambda *operands: call(function, *operands, kind=widest(*operands))


def _of_numbers(apply: Callable[..., Term]) -> Callable[..., Term]:
    def checked(*operands: Term) -> Term:
        if widest(*operands) == Kind.BOOL:
            fail("as in NumPy, '-' does not take comparisons alone. Use ~ or ^, or multiply by 1.")
        return apply(*operands)

    return checked


def _of_bools(apply: Callable[..., Term]) -> Callable[..., Term]:
    def checked(*operands: Term) -> Term:
        if widest(*operands) != Kind.BOOL:
            fail(
                "&, |, ^ and ~ take comparisons, and not numbers. Put each in brackets, as in "
                "(u > 0) & (mask != 0)."
            )
        return apply(*operands)

    return checked


def _is_nan(x: Term) -> Term:
    return call("isnan", x, kind=Kind.BOOL)


def _has_other_sign(rest: Term, divisor: Term) -> Term:
    signs_differ = infix(infix(rest, "<", ZERO), "!=", infix(divisor, "<", ZERO))
    return infix(infix(rest, "!=", ZERO), "&&", signs_differ)


def _remainder(a: Term, b: Term) -> Term:
    rest = infix(a, "%", b)
    moved = choice(_has_other_sign(rest, b), infix(rest, "+", b), rest)
    return call("copysign", moved, b) if rest.kind == Kind.REAL else moved


def _floor_divide(a: Term, b: Term) -> Term:
    """This starts from the exact remainder, since `floor(a / b)` can be 1 too high."""
    by_zero = infix(b, "==", ZERO)
    if widest(a, b) < Kind.REAL:
        quotient = infix(infix(a, "-", _remainder(a, b)), "/", b)
        # An integer has no -0.
        return choice(by_zero, ZERO, infix(quotient, "+", ZERO))
    rest, ratio = infix(a, "%", b), infix(a, "/", b)
    nearly = infix(infix(infix(a, "-", rest), "/", b), "-", _has_other_sign(rest, b))
    below = call("floor", nearly)
    whole = infix(below, "+", infix(infix(nearly, "-", below), ">", HALF))
    return choice(by_zero, ratio, call("copysign", whole, ratio))


def _whole_power(base: Term, exponent: int) -> Term:
    if exponent < 2:
        return infix(base, "*", ONE) if exponent else ONE
    root = _whole_power(base, exponent // 2) if exponent > 3 else base
    square = infix(root, "*", root)
    return infix(square, "*", base) if exponent % 2 else square


def _power(base: Term, exponent: Term) -> Term:
    """NumPy has exact forms for integers and for a few exponents."""
    number = exponent.number
    if number is not None and widest(base, exponent) < Kind.REAL:
        if number < 0:
            fail("as in NumPy, an integer cannot have a negative whole power. Write it as a float.")
        return _whole_power(base, int(number))
    if base.kind == Kind.REAL and base.scope > Scope.PARAMS:
        if number in (1, 2):
            return base if number == 1 else infix(base, "*", base)
        if number in (-1, 0.5):
            return infix(ONE, "/", base) if number == -1 else call("sqrt", base)
    return call("pow", base, exponent)


def _truncate(x: Term) -> Term:
    if x.kind < Kind.REAL:
        return x
    return choice(infix(x, "<", ZERO), call("ceil", x), call("floor", x))


def _log1p(x: Term) -> Term:
    """The last factor undoes the rounding of `1 + x`."""
    rounded = infix(ONE, "+", x)
    result = infix(call("log", rounded), "*", infix(x, "/", infix(rounded, "-", ONE)))
    return choice(infix(infix(rounded, "==", ONE), "||", infix(x, "==", INFINITY)), x, result)


def _expm1(x: Term) -> Term:
    half = infix(x, "*", HALF)
    near_0 = infix(infix(TWO, "*", call("sinh", half)), "*", call("exp", half))
    return choice(infix(call("abs", x), "<", ONE), near_0, infix(call("exp", x), "-", ONE))


def _heaviside(x: Term, at_0: Term) -> Term:
    elsewhere = choice(_is_nan(x), x, infix(x, ">", ZERO))
    return choice(infix(x, "==", ZERO), at_0, elsewhere)


def _differ(a: Term, b: Term) -> Term:
    return infix(prefix("!", a), "!=", prefix("!", b))


_SAME_NAMES = "sqrt cbrt exp log log2 log10 sin cos tan sinh cosh tanh hypot copysign erf"

UFUNCS: dict[str, Callable[..., Term]] = {
    **{name: partial(call, name) for name in _SAME_NAMES.split()},
    **{f"arc{name}": partial(call, f"a{name}") for name in ("sin", "cos", "tan", "tan2")},
    "add": _operator("+", for_bools="||"),
    "subtract": _of_numbers(_operator("-")),
    "multiply": _operator("*", for_bools="&&"),
    "divide": _operator("/"),
    "fmod": _operator("%"),
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "power": _power,
    "negative": _of_numbers(partial(prefix, "-")),
    "positive": lambda x: x,
    "less": _operator("<"),
    "less_equal": _operator("<="),
    "greater": _operator(">"),
    "greater_equal": _operator(">="),
    "equal": _operator("=="),
    "not_equal": _operator("!="),
    "logical_and": _operator("&&"),
    "logical_or": _operator("||"),
    "logical_xor": _differ,
    "logical_not": partial(prefix, "!"),
    "bitwise_and": _of_bools(_operator("&&")),
    "bitwise_or": _of_bools(_operator("||")),
    "bitwise_xor": _of_bools(_differ),
    "invert": _of_bools(partial(prefix, "!")),
    "absolute": _keeping_kind("abs"),
    "fabs": _keeping_kind("abs"),
    "sign": _keeping_kind("sign"),
    "floor": _keeping_kind("floor"),
    "ceil": _keeping_kind("ceil"),
    "rint": _keeping_kind("round"),
    "trunc": _truncate,
    "minimum": _keeping_kind("min"),
    "maximum": _keeping_kind("max"),
    "fmin": _keeping_kind("nanmin"),
    "fmax": _keeping_kind("nanmax"),
    "isnan": _is_nan,
    "isinf": lambda x: infix(call("abs", x), "==", INFINITY),
    "isfinite": lambda x: infix(call("abs", x), "<", INFINITY),
    "signbit": lambda x: infix(call("copysign", ONE, x), "<", ZERO),
    "square": lambda x: infix(x, "*", x),
    "reciprocal": lambda x: _power(x, constant(-1)),
    "exp2": partial(call, "pow", TWO),
    "log1p": _log1p,
    "expm1": _expm1,
    "heaviside": _heaviside,
    **dict.fromkeys(("radians", "deg2rad"), lambda x: infix(x, "*", infix(PI, "/", HALF_TURN))),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: infix(x, "*", infix(HALF_TURN, "/", PI))),
}
