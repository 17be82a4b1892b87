"""What a call gives back."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Mapping
from typing import Any


class Report(dict[str, Any]):
    """What the command's `--json` prints. Its keys are its attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the report has no {name!r}. It has {', '.join(self)}.")
        return self[name]


def report_of(text: str) -> Report:
    report: Report = json.loads(text, object_hook=Report)
    return report


class Result(Mapping[str, Any]):
    """The outputs of a run by name, and its `report`."""

    def __init__(self, outputs: dict[str, Any], report: str) -> None:
        self._outputs = outputs
        self._report = report

    @functools.cached_property
    def report(self) -> Report:
        return report_of(self._report)

    def __getitem__(self, name: str) -> Any:
        if name not in self._outputs:
            raise KeyError(f"{name!r} is not among the outputs {list(self)}. Name it in `out`.")
        return self._outputs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __repr__(self) -> str:
        steps = f" of {self.report.steps} steps," if "steps" in self.report else ""
        return f"<chunkrun.Result{steps} with {', '.join(self)}>"
