"""The stencils that peers.py compares, written once for every array library and code generator."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

# Gives a field's value at an offset of rows and columns. Past the grid's edges that is 0.
Reader = Callable[[str, int, int], Any]
# Gives the lesser and the greater of two values.
Sorter = Callable[[Any, Any], tuple[Any, Any]]


@dataclass(frozen=True)
class Workload:
    """A step gives the next `u`. If `previous` is a field, it becomes the `u` before."""

    name: str
    arguments: list[str]
    fields: list[str]
    radius: int
    step: Callable[[Reader, Sorter], Any]


def mean5(at: Reader, _: Sorter) -> Any:
    return 0.2 * (at("u", 0, 0) + at("u", -1, 0) + at("u", 1, 0) + at("u", 0, -1) + at("u", 0, 1))


def acoustic(at: Reader, _: Sorter) -> Any:
    laplacian = -205 / 36 * at("u", 0, 0)
    for k, weight in enumerate([8 / 5, -1 / 5, 8 / 315, -1 / 560], start=1):
        ring = at("u", -k, 0) + at("u", k, 0) + at("u", 0, -k) + at("u", 0, k)
        laplacian = laplacian + weight * ring
    courant = at("velocity", 0, 0) * 0.5
    return 2.0 * at("u", 0, 0) - at("previous", 0, 0) + courant * courant * laplacian


def merge_exchanges(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's sorting network."""
    run = 1
    while run < count:
        gap = run
        while gap >= 1:
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap
            gap //= 2
        run *= 2


def median(at: Reader, in_order: Sorter) -> Any:
    cells = [at("u", dy, dx) for dy in range(-2, 3) for dx in range(-2, 3)]
    for low, high in merge_exchanges(len(cells)):
        cells[low], cells[high] = in_order(cells[low], cells[high])
    return cells[len(cells) // 2]


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("mean5", ["--stencil", "mean5"], ["u"], 1, mean5),
        Workload(
            "acoustic",
            ["--stencil", "acoustic", "--set", "sponge=0", "--set", "dt=0.5", "--set", "dx=1"],
            ["u", "previous", "velocity"],
            4,
            acoustic,
        ),
        Workload("median", ["--stencil", "median", "--set", "radius=2"], ["u"], 2, median),
    ]
}


class Term:
    """A float in generated C. Each operation adds a statement to `lines`."""

    def __init__(self, lines: list[str], expression: str) -> None:
        self.lines = lines
        self.name = f"t{len(lines)}"
        lines.append(f"const float {self.name} = {expression};")

    def __str__(self) -> str:
        return self.name

    def __add__(self, other: "Term") -> "Term":
        return Term(self.lines, f"{self} + {other}")

    def __sub__(self, other: "Term") -> "Term":
        return Term(self.lines, f"{self} - {other}")

    def __mul__(self, other: "Term | float") -> "Term":
        return Term(self.lines, f"{self} * {other}{'' if isinstance(other, Term) else 'f'}")

    __rmul__ = __mul__


def c_statements(workload: Workload) -> str:
    """Sets `next[i]` from padded arrays whose rows are `pitch` cells apart."""
    lines: list[str] = []
    result = workload.step(
        lambda field, dy, dx: Term(lines, f"{field}[i + {dy} * pitch + {dx}]"),
        lambda a, b: (Term(lines, f"fminf({a}, {b})"), Term(lines, f"fmaxf({a}, {b})")),
    )
    return "\n".join([*lines, f"next[i] = {result};"])
