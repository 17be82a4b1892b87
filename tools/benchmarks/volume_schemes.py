"""Stencils on cubes, as array code. They have zeros past every side."""

from typing import Any

from peer import Fields
from schemes import Library, Scheme

ACOUSTIC_WEIGHTS = [8 / 5, -1 / 5, 8 / 315, -1 / 560]
SPONGE = 30
COURANT_PER_VELOCITY = 0.001 / 10


def moved(padded: Any, reach: int, dz: int, dy: int, dx: int) -> Any:
    side = padded.shape[0] - 2 * reach
    return padded[reach + dz :, reach + dy :, reach + dx :][:side, :side, :side]


def ring(padded: Any, reach: int, radius: int) -> Any:
    """The sum of the six cells at that distance along the axes."""
    return (
        moved(padded, reach, -radius, 0, 0)
        + moved(padded, reach, radius, 0, 0)
        + moved(padded, reach, 0, -radius, 0)
        + moved(padded, reach, 0, radius, 0)
        + moved(padded, reach, 0, 0, -radius)
        + moved(padded, reach, 0, 0, radius)
    )


def mean7(library: Library, fields: Fields) -> Fields:
    u = fields["u"]
    return {"u": (u + ring(library.pad_zeros(u, 1), 1, 1)) * (1 / 7)}


def box27(library: Library, fields: Fields) -> Fields:
    padded = library.pad_zeros(fields["u"], 1)
    near = (-1, 0, 1)
    cells = [moved(padded, 1, z, y, x) for z in near for y in near for x in near]
    return {"u": sum(cells[1:], cells[0]) * (1 / 27)}


def acoustic3d(library: Library, fields: Fields) -> Fields:
    xp, u = library.xp, fields["u"]
    reach = len(ACOUSTIC_WEIGHTS)
    padded = library.pad_zeros(u, reach)
    laplacian = -205 / 24 * u
    for radius, weight in enumerate(ACOUSTIC_WEIGHTS, 1):
        laplacian = laplacian + weight * ring(padded, reach, radius)
    # Every library spells this range of float32 alike.
    index = xp.cumsum(xp.ones_like(u[0, 0]), 0) - 1
    sunk = xp.clip(SPONGE - xp.minimum(index, u.shape[0] - 1 - index), 0, SPONGE)
    squares = sunk * sunk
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
