"""Stencils, however they are given."""

from __future__ import annotations

import functools
import os
from typing import Any, TypeAlias

from chunkrun import _keywords, _native


class Stencil:
    """A program in the stencil language, parsed once.

    `origin` names it in messages. A mistake raises UsageError, which shows the line.
    """

    def __init__(self, text: str, origin: str = "the stencil") -> None:
        self._native = _native.Stencil(_keywords.text(text), _keywords.text(origin))

    @staticmethod
    def load(name: _keywords.FileName) -> Stencil:
        """The built-in of that name, or else the file at that path."""
        stencil = Stencil.__new__(Stencil)
        # A Path is always a file, even if it has a built-in's name.
        is_path = isinstance(name, os.PathLike)
        stencil._native = _native.load_stencil(
            _keywords.file_name(os.path.join(".", name) if is_path else name)
        )
        return stencil

    @property
    def text(self) -> str:
        return self._native.text()

    @property
    def origin(self) -> str:
        return self._native.origin()

    @property
    def fields(self) -> list[str]:
        """In the order of their first mention."""
        return [name for name, _, _ in self._native.fields()]

    @property
    def inputs(self) -> list[str]:
        """The fields that it reads."""
        return [name for name, is_read, _ in self._native.fields() if is_read]

    @property
    def outputs(self) -> list[str]:
        """The fields that each step assigns."""
        return [name for name, _, is_assigned in self._native.fields() if is_assigned]

    @property
    def params(self) -> dict[str, float]:
        """Each with its default."""
        return dict(self._native.params())

    @property
    def records(self) -> list[str]:
        return self._native.records()

    def __repr__(self) -> str:
        return f"<chunkrun.Stencil {self.origin!r} of {', '.join(self.fields)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Stencil, (self.text, self.origin)


StencilLike: TypeAlias = "Stencil | str | os.PathLike[str]"


def built_ins() -> dict[str, str]:
    """The name of each built-in stencil, with a line about it."""
    return {name: parsed(name)._native.help() for name in _native.built_in_names()}


@functools.lru_cache(maxsize=128)
def parsed(name_or_text: str) -> Stencil:
    return Stencil(name_or_text) if "=" in name_or_text else Stencil.load(name_or_text)


def stencil_of(given: StencilLike) -> Stencil:
    if isinstance(given, Stencil):
        return given
    if isinstance(given, str) and ("=" in given or given in _native.built_in_names()):
        return parsed(given)
    if _keywords.is_file(given):
        return Stencil.load(given)
    hint = " Decorate a function with @chunkrun.stencil." if callable(given) else ""
    raise TypeError(
        f"a stencil is a built-in's name, its text or a Path, not {type(given).__name__}.{hint}"
    )


@functools.lru_cache(maxsize=128)
def for_volumes(given: Stencil) -> Stencil:
    """There, words such as `plane` are not fields."""
    stencil = Stencil.__new__(Stencil)
    stencil._native = given._native.for_volumes()
    return stencil


def step_keywords(keywords: dict[str, Any]) -> None:
    """Parts the tables that are arrays from those that are files, as the library takes them."""
    tables = keywords.pop("table", {})
    keywords["table"], keywords["table_values"] = [], []
    for key, table in tables.items():
        name = _keywords.converted("table", key, _keywords.text)
        if _keywords.is_file(table):
            keywords["table"].append(_native.spec_in_file(name, _keywords.file_name(table)))
        else:
            values = _keywords.converted("table", table, _keywords.real_array)
            keywords["table_values"].append((name, values.shape, values.ravel().tolist()))


def added_records(keywords: dict[str, Any]) -> list[str]:
    return [definition.partition("=")[0].strip() for definition in keywords.get("record", [])]
