"""The decorator, which calls a function on stand-ins and parses what it did with them."""

import functools
import inspect
import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from chunkrun._errors import UsageError
from chunkrun._stencil import Stencil
from chunkrun._tracing.expression import Expression, term_of, traced_of
from chunkrun._tracing.location import Location, here
from chunkrun._tracing.terms import Argument, Kind, Scope, Term, constant, infix
from chunkrun._tracing.writer import Line, write

_RESERVED = frozenset(
    "param let require init then field until boundary "
    "pi nan inf row col step rows cols cell_dx cell_dy".split()
)


class TracedStencil(Stencil):
    """A stencil that was traced from a Python function. Its `text` is the translation.

    `spellings` maps each name that the language cannot have, such as `field` or `α`, to the one
    that stands for it in the text. Another traced function may call this one.
    """

    __name__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        trace = _Trace(function)
        lines = trace.lines()
        origin = f"the stencil {trace.name}"
        try:
            super().__init__("".join(f"{line.text}\n" for line in lines), origin)
        except UsageError as error:
            found = re.match(rf"{re.escape(origin)}, line (\d+): (.*)", str(error))
            if found is None:
                raise trace.location.error(str(error)) from None
            raise lines[int(found[1]) - 1].location.error(found[2]) from None
        self.spellings = {name: own for name, own in trace.spellings.items() if own != name}
        self._function = function
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not any(isinstance(each, Expression) for each in (*args, *kwargs.values())):
            raise UsageError(
                "a stencil can be called only from another. To run it, write "
                "chunkrun.run(stencil, {'u': array})."
            )
        return self._function(*args, **kwargs)


def stencil(function: Callable[..., Any]) -> TracedStencil:
    """Turns a function into a stencil for `chunkrun.run`, by calling it once.

    Its arguments are the fields, and those after a star are params. It returns a dict of the
    fields' next values, or just the value if it has one field. Every read sees the previous step.

        @chunkrun.stencil
        def heat(u, *, alpha=0.2):
            return u + alpha * (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1] - 4 * u)

    Raises UsageError, which names the line, for anything that cannot be translated.
    """
    return TracedStencil(function)


class _Trace:
    def __init__(self, function: Callable[..., Any]) -> None:
        code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
        self.location = Location(code.co_filename, code.co_firstlineno) if code else here()
        if not callable(function):
            raise self.location.error("stencil takes a function. For text, use chunkrun.Stencil.")
        self.name = getattr(function, "__name__", "function")
        self.spellings: dict[str, str] = {}
        self._function = function
        self._parameters = inspect.signature(function).parameters
        self._arguments: list[Argument] = []
        summary = (inspect.getdoc(function) or "").splitlines()[:1] if code else []
        self._heading = [f"# {line}" for line in summary]

    def lines(self) -> list[Line]:
        self._spell(self._parameters)
        fields: dict[str, Expression] = {}
        params: dict[str, Expression] = {}
        for name, parameter in self._parameters.items():
            if parameter.kind == parameter.KEYWORD_ONLY:
                params[name] = self._param(name, parameter.default)
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise self.location.error(f"name each field and param, in place of {parameter}.")
            elif parameter.default is not parameter.empty:
                raise self.location.error(
                    f"'{name}' has a default, but is a field. Params follow a star, as in "
                    f"def {self.name}(u, *, {parameter})."
                )
            else:
                fields[name] = Expression(self._argument(name, Scope.CELL))
        results = self._results(self._function(*fields.values(), **params), list(fields))
        heading = [Line(text, self.location) for text in self._heading]
        return heading + write(results, self._arguments)

    def _spell(self, names: Iterable[str]) -> None:
        taken = {*_RESERVED, *names, *self.spellings.values()}
        for name in names:
            spelling = "".join(map(_in_ascii, name))
            if spelling != name or name in _RESERVED or name in self.spellings.values():
                while spelling in taken:
                    spelling += "_"
            taken.add(self.spellings.setdefault(name, spelling))

    def _argument(self, name: str, scope: Scope) -> Argument:
        argument = Argument(self.spellings[name], Kind.REAL, scope, location=self.location)
        self._arguments.append(argument)
        return argument

    def _param(self, name: str, default: object) -> Expression:
        param = self._argument(name, Scope.PARAMS)
        if default is inspect.Parameter.empty:
            self._heading.append(f"param {param.form} = nan")
            self._heading.append(f'require !isnan({param.form}), "{param.form} needs a value"')
        elif isinstance(default, numbers.Real | np.bool_):
            self._heading.append(f"param {param.form} = {term_of(default).form}")
        else:
            raise self.location.error(f"the default of '{name}' must be a real number.")
        is_switch = isinstance(default, bool | np.bool_)
        return Expression(infix(param, "!=", constant(0)) if is_switch else param)

    def _results(self, returned: object, fields: list[str]) -> dict[str, Term]:
        if len(fields) == 1 and isinstance(returned, Expression | numbers.Real):
            returned = {fields[0]: returned}
        if not isinstance(returned, Mapping) or not returned:
            raise self.location.error(
                f"{self.name} must return a dict of fields, as in {{'u': u + 1}}, or one value if "
                "it has just one field."
            )
        for name, value in returned.items():
            if not isinstance(name, str) or not name.isidentifier():
                raise self.location.error(f"{name!r} cannot be the name of a field.")
            if name in self._parameters and name not in fields:
                raise self.location.error(f"'{name}' is a param, so it cannot be assigned.")
            is_value = isinstance(value, Expression | numbers.Real | np.bool_)
            if not is_value or not isinstance(traced_of(value), Term):
                raise self.location.error(
                    f"'{name}' needs one value for each cell, and not {value!r}. A window must be "
                    "folded, as with np.mean."
                )
        self._spell(returned)
        return {self.spellings[name]: term_of(value) for name, value in returned.items()}


def _in_ascii(letter: str) -> str:
    if letter.isascii():
        return letter
    words = unicodedata.name(letter, "").split()
    return words[-1].lower() if words[:1] == ["GREEK"] else f"u{ord(letter):04x}"
