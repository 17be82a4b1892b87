"""The graph that tracing builds. Each node is one operation of the stencil language."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from chunkrun._tracing.location import Location, here


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    REAL = 2


class Scope(IntEnum):
    """What a value depends on."""

    NOTHING = 0
    PARAMS = 1
    GRID = 2
    CELL = 3


class Precedence(IntEnum):
    CHOICE = 0
    OR = 1
    AND = 2
    COMPARISON = 3
    SUM = 4
    PRODUCT = 5
    PREFIX = 6
    ATOM = 7


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    form: str
    """Its text, with `{}` for each operand."""
    kind: Kind
    scope: Scope
    operands: tuple["Term", ...] = ()
    needs: tuple[Precedence, ...] = ()
    """For each operand, the least precedence that needs no brackets."""
    precedence: Precedence = Precedence.ATOM
    number: float | None = None
    """The value of a constant."""
    table: str | None = None
    """A table's values. Its name takes the last `{}`."""
    location: Location = field(default_factory=here)


class Argument(Term):
    """A field or a param of the traced function."""


def constant(number: float) -> Term:
    if isinstance(number, int) and abs(number) < 2**63:
        text, kind = str(int(number)), Kind.BOOL if isinstance(number, bool) else Kind.INTEGER
    else:
        text, kind = repr(float(number)), Kind.REAL
    precedence = Precedence.PREFIX if text.startswith("-") else Precedence.ATOM
    return Term(text, kind, Scope.NOTHING, precedence=precedence, number=number)


def compose(
    form: str,
    kind: Kind,
    operands: Sequence[Term],
    needs: Sequence[Precedence],
    precedence: Precedence = Precedence.ATOM,
) -> Term:
    scope = max(operand.scope for operand in operands)
    return Term(form, kind, scope, tuple(operands), tuple(needs), precedence)


def widest(*terms: Term) -> Kind:
    return max(term.kind for term in terms)


def call(function: str, *operands: Term, kind: Kind = Kind.REAL) -> Term:
    form = f"{function}({', '.join(['{}'] * len(operands))})"
    return compose(form, kind, operands, [Precedence.CHOICE] * len(operands))


def infix(left: Term, symbol: str, right: Term) -> Term:
    if symbol in ("+", "-", "*", "/", "%"):
        precedence = Precedence.SUM if symbol in "+-" else Precedence.PRODUCT
        kind = Kind.REAL if symbol == "/" else max(widest(left, right), Kind.INTEGER)
    else:
        precedence = {"||": Precedence.OR, "&&": Precedence.AND}.get(symbol, Precedence.COMPARISON)
        kind = Kind.BOOL
    tighter = Precedence(precedence + 1)
    needs = [tighter if precedence == Precedence.COMPARISON else precedence, tighter]
    return compose(f"{{}} {symbol} {{}}", kind, [left, right], needs, precedence)


def prefix(symbol: str, operand: Term) -> Term:
    kind = Kind.BOOL if symbol == "!" else operand.kind
    return compose(symbol + "{}", kind, [operand], [Precedence.ATOM], Precedence.PREFIX)


def choice(test: Term, if_true: Term, if_false: Term) -> Term:
    needs = [Precedence.OR, Precedence.OR, Precedence.CHOICE]
    kind = widest(if_true, if_false)
    return compose("{} ? {} : {}", kind, [test, if_true, if_false], needs, Precedence.CHOICE)


def shift(term: Term, *offsets: int) -> Term:
    # Three offsets are written even if they are 0, since they make it a volume stencil.
    if term.scope < Scope.CELL or offsets == (0, 0):
        return term
    return compose(f"{{}}[{','.join(map(str, offsets))}]", term.kind, [term], [Precedence.ATOM])


def total(name: str, term: Term) -> Term:
    return Term(f"grid_{name}({{}})", Kind.REAL, Scope.GRID, (term,), (Precedence.CHOICE,))
