"""Writes the graph as the statements of a stencil."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from chunkrun._tracing.location import Location
from chunkrun._tracing.terms import Argument, Kind, Precedence, Scope, Term

# A longer expression is given a name, which also keeps it within the parser's limit on nesting.
_LONGEST_INLINE = 80
# The language allows 128, and cell sizes are params too.
_MOST_PARAMS = 126


class Line(NamedTuple):
    text: str
    location: Location


def write(results: Mapping[str, Term], arguments: Collection[Argument]) -> list[Line]:
    """The `let`s and assignments that give each field its result."""
    order = _in_order(results.values())
    for term in order:
        if isinstance(term, Argument) and term not in arguments:
            raise term.location.error(f"'{term.form}' of this stencil is used in another one.")
    taken = {*results, *(argument.form for argument in arguments)}
    names = (name for number in itertools.count(1) if (name := f"t{number}") not in taken)
    params_left = _MOST_PARAMS - sum(argument.scope == Scope.PARAMS for argument in arguments)
    derived = set(_derived_params(order, results.values())[: max(params_left, 0)])
    named = _needing_names(order, results.values())

    # A field that is never read must still take an input.
    lines = [
        Line(f"let {next(names)} = {argument.form}", argument.location)
        for argument in arguments
        if argument.scope == Scope.CELL and argument.form not in results and argument not in order
    ]
    written: dict[Term, tuple[str, Precedence]] = {}
    for term in order:
        parts = [
            written[operand][0] if written[operand][1] >= needed else f"({written[operand][0]})"
            for operand, needed in zip(term.operands, term.needs, strict=True)
        ]
        if term.table is not None:
            parts.append(next(names))
            lines.append(Line(f"table {parts[-1]} = {term.table}", term.location))
        text = term.form.format(*parts)
        written[term] = (text, term.precedence)
        if term in derived or term in named or len(text) > _LONGEST_INLINE:
            name = next(names)
            keyword = "param" if term in derived else "let"
            lines.append(Line(f"{keyword} {name} = {text}", term.location))
            written[term] = (name, Precedence.ATOM)
    return lines + [Line(f"{name} = {written[t][0]}", t.location) for name, t in results.items()]


def _in_order(roots: Iterable[Term]) -> list[Term]:
    """Operands before their users. It does not recurse, since a long sum is a deep graph."""
    done: dict[Term, None] = {}
    left = [(root, False) for root in roots][::-1]
    while left:
        term, has_operands = left.pop()
        if has_operands:
            done[term] = None
        elif term not in done:
            left.append((term, True))
            left.extend((operand, False) for operand in reversed(term.operands))
    return list(done)


def _derived_params(order: list[Term], roots: Iterable[Term]) -> list[Term]:
    """Arithmetic on params alone. As a param's default it is done in float64, as Python's is."""
    used = {operand for term in order if term.scope > Scope.PARAMS for operand in term.operands}
    used.update(roots)
    return [
        term
        for term in order
        if term in used and term.operands and (term.scope, term.kind) == (Scope.PARAMS, Kind.REAL)
    ]


def _needing_names(order: list[Term], roots: Iterable[Term]) -> set[Term]:
    """Those that are used twice, or on another line. So each statement has one line of Python."""
    uses = Counter(roots)
    named: set[Term] = set()
    for term in order:
        uses.update(term.operands)
        named.update(operand for operand in term.operands if operand.location != term.location)
    named.update(term for term, count in uses.items() if count > 1)
    # Each draw that is written out is a new one.
    return {term for term in named if term.operands or term.form.endswith("()")}
