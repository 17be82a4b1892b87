"""Volume stencils as array code. They have zeros past every side."""

from typing import Any

from peer import Fields
from schemes import Library, Scheme

ACOUSTIC_WEIGHTS = [8 / 5, -1 / 5, 8 / 315, -1 / 560]
SPONGE = 30
COURANT_PER_VELOCITY = 0.001 / 10


def moved(padded: Any, reach: int, offsets: tuple[int, ...]) -> Any:
    return padded[
        tuple(
            slice(reach + offset, length - reach + offset)
            for offset, length in zip(offsets, padded.shape, strict=True)
        )
    ]


def ring(padded: Any, reach: int, radius: int) -> Any:
    """The sum of the six cells at that distance along the axes."""
    first, *others = (
        moved(padded, reach, tuple(offset if axis == along else 0 for axis in range(3)))
        for along in range(3)
        for offset in (-radius, radius)
    )
    return sum(others, first)


def mean7(library: Library, fields: Fields) -> Fields:
    u = fields["u"]
    return {"u": (u + ring(library.pad_zeros(u, 1), 1, 1)) * (1 / 7)}


def box27(library: Library, fields: Fields) -> Fields:
    padded = library.pad_zeros(fields["u"], 1)
    near = (-1, 0, 1)
    first, *others = (moved(padded, 1, (z, y, x)) for z in near for y in near for x in near)
    return {"u": sum(others, first) * (1 / 27)}


def acoustic3d(library: Library, fields: Fields) -> Fields:
    xp, u = library.xp, fields["u"]
    reach = len(ACOUSTIC_WEIGHTS)
    padded = library.pad_zeros(u, reach)
    laplacian = -205 / 24 * u
    for radius, weight in enumerate(ACOUSTIC_WEIGHTS, 1):
        laplacian = laplacian + weight * ring(padded, reach, radius)
    index = library.arange(u.shape[0])
    sunk = xp.clip(SPONGE - xp.minimum(index, u.shape[0] - 1 - index), 0, SPONGE)
    squares = xp.asarray(sunk * sunk, dtype=u.dtype)
    loss = 10 / SPONGE**3 * (squares[:, None, None] + squares[:, None] + squares)
    courant = fields["velocity"] * COURANT_PER_VELOCITY
    keep = 1 - courant * loss
    newer = keep * (2 * u - keep * fields["previous"] + courant * courant * laplacian)
    return {"u": newer, "previous": u}


ZEROS = ("--boundary", "constant")
VOLUME_SCHEMES = {
    scheme.name: scheme
    for scheme in [
        Scheme("mean7", {"u": (0, 1)}, {}, mean7, axes=3, options=ZEROS),
        Scheme(
            "box27", {"u": (0, 1)}, {}, box27, axes=3, options=ZEROS, text="u = mean(u[box(1,1,1)])"
        ),
        Scheme(
            "acoustic3d",
            dict.fromkeys(["u", "previous"], (-1, 1)),
            {"velocity": (1500, 4500)},
            acoustic3d,
            axes=3,
        ),
    ]
}
