"""The built-in simulations with a fixed step, each as array code and as a CUDA kernel's body."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from peer import Fields


@dataclass(frozen=True)
class Library:
    """An array library, and the calls that PyTorch does not spell as NumPy does."""

    xp: Any
    arange: Callable[[int], Any]
    pad_with: Callable[[Any, int], Any]
    """Adds a cell of that value along each side."""
    pad_nearest: Callable[[Any], Any]
    pad_zeros: Callable[[Any, int], Any]
    """Adds that many cells along each side of a volume."""


@dataclass(frozen=True)
class Scheme:
    name: str
    state: dict[str, tuple[float, float]]
    """The assigned fields, with the range of the noise that each starts as."""
    medium: dict[str, tuple[float, float]]
    """The same for those that are only read."""
    step: Callable[[Library, Fields], Fields]
    cuda: str = ""
    """Sets NEXT(field) from AT(field, dy, dx), which wraps or takes the nearest cell."""
    wraps: bool = False
    options: tuple[str, ...] = ()
    released: str = ""
    """The file in tests/released/stencils that solves the same equations."""
    axes: int = 2
    text: str = ""
    """The stencil, if it is not the built-in of that name."""

    def start(self, size: int) -> Fields:
        """A large grid repeats a small one, which is quicker to make."""
        random = np.random.default_rng(1)
        side = 256 if self.axes == 2 else 32
        fields = {}
        for name, (low, high) in (self.state | self.medium).items():
            block = random.uniform(low, high, (side,) * self.axes).astype(np.float32)
            if name == "solid":
                block = np.rint(block).astype(np.uint8)
            fields[name] = np.ascontiguousarray(
                np.tile(block, (-(-size // side),) * self.axes)[(slice(size),) * self.axes]
            )
        return fields


def shallow_water(library: Library, fields: Fields) -> Fields:
    xp = library.xp
    h, ux, uy = (library.pad_nearest(fields[name]) for name in ("h", "ux", "uy"))
    index = library.arange(h.shape[0])
    in_wall = (index == 0) | (index == h.shape[0] - 1)
    ux, uy = xp.where(in_wall, -ux, ux), xp.where(in_wall[:, None], -uy, uy)
    ripple, pressure, hu, hv = xp.sqrt(9.81 * h), 0.5 * 9.81 * h * h, h * ux, h * uy
    wave_x, wave_y = (abs(ux) + ripple)[1:-1], (abs(uy) + ripple)[:, 1:-1]
    fastest_x = xp.maximum(wave_x[:, 1:], wave_x[:, :-1])
    fastest_y = xp.maximum(wave_y[1:], wave_y[:-1])

    def advanced(q: Any, flux_x: Any, flux_y: Any) -> Any:
        x = flux_x[1:-1, 1:] + flux_x[1:-1, :-1] - fastest_x * (q[1:-1, 1:] - q[1:-1, :-1])
        y = flux_y[1:, 1:-1] + flux_y[:-1, 1:-1] - fastest_y * (q[1:, 1:-1] - q[:-1, 1:-1])
        return q[1:-1, 1:-1] - 0.02 * ((x[:, 1:] - x[:, :-1]) + (y[1:] - y[:-1]))

    depth = advanced(h, hu, hv)
    per_depth = xp.where(depth > 1e-6, 1 / depth, 0.0)
    return {
        "h": depth,
        "ux": per_depth * advanced(hu, hu * ux + pressure, hu * uy),
        "uy": per_depth * advanced(hv, hu * uy, hv * uy + pressure),
    }


SHALLOW_WATER = """
  struct Cell { float q[3], flux[3], wave; };
  auto cell = [&](int dy, int dx, bool across) {
    const float d = AT(h, dy, dx), pressure = 0.5f * 9.81f * d * d;
    const float u = outside(0, dx) ? -AT(ux, dy, dx) : AT(ux, dy, dx);
    const float v = outside(dy, 0) ? -AT(uy, dy, dx) : AT(uy, dy, dx);
    const float hu = d * u, hv = d * v, ripple = sqrtf(9.81f * d);
    return across ? Cell{{d, hu, hv}, {hu, hu * u + pressure, hu * v}, fabsf(u) + ripple}
                  : Cell{{d, hu, hv}, {hv, hu * v, hv * v + pressure}, fabsf(v) + ripple};
  };
  auto face = [](const Cell& a, const Cell& b, int k) {
    return a.flux[k] + b.flux[k] - fmaxf(a.wave, b.wave) * (b.q[k] - a.q[k]);
  };
  const Cell west = cell(0, -1, true), here_x = cell(0, 0, true), east = cell(0, 1, true);
  const Cell north = cell(-1, 0, false), here_y = cell(0, 0, false), south = cell(1, 0, false);
  auto advanced = [&](int k) {
    return here_x.q[k] - 0.02f * ((face(here_x, east, k) - face(west, here_x, k)) +
                                  (face(here_y, south, k) - face(north, here_y, k)));
  };
  const float depth = advanced(0), per_depth = depth > 1e-6f ? 1 / depth : 0;
  NEXT(h) = depth;
  NEXT(ux) = per_depth * advanced(1);
  NEXT(uy) = per_depth * advanced(2);
"""


def moved(padded: Any, dy: int, dx: int) -> Any:
    rows, cols = padded.shape
    return padded[1 + dy : rows - 1 + dy, 1 + dx : cols - 1 + dx]


def lattice_boltzmann(library: Library, fields: Fields) -> Fields:
    xp = library.xp
    p, ux, uy, xx, yy, xy = (fields[name] for name in ("p", "ux", "uy", "xx", "yy", "xy"))
    walls = library.pad_with(fields["solid"], 1)
    under_lid = (library.arange(p.shape[0]) == 0)[:, None]

    def arriving(even: Any, odd: Any, cy: int, cx: int) -> Any:
        bounced = even - odd
        if cy == 1 and cx != 0:
            bounced = xp.where(under_lid, bounced + 0.2 * cx, bounced)
        streamed = moved(library.pad_with(even + odd, 0), -cy, -cx)
        return xp.where(moved(walls, -cy, -cx) != 0, bounced, streamed)

    def pair(even: Any, odd: Any, cy: int, cx: int) -> tuple[Any, Any]:
        ahead, back = arriving(even, odd, cy, cx), arriving(even, -odd, -cy, -cx)
        return ahead + back, ahead - back

    still = p - 0.5 * (xx + yy)
    level, level_odd = pair(still + 1.5 * xx, ux, 0, 1)
    upright, upright_odd = pair(still + 1.5 * yy, uy, 1, 0)
    falling, falling_odd = pair(p + (xx + yy) + 3 * xy, ux + uy, 1, 1)
    rising, rising_odd = pair(p + (xx + yy) - 3 * xy, ux - uy, -1, 1)
    corners = 0.25 * (falling + rising)
    pressure = 1 / 9 * (4 * still + level + upright + corners)
    vx = 1 / 3 * (level_odd + 0.25 * (falling_odd + rising_odd))
    vy = 1 / 3 * (upright_odd + 0.25 * (falling_odd - rising_odd))

    def relaxed(stress: Any, balance: Any) -> Any:
        return stress + 1 / 0.56 * (balance - stress)

    is_solid = fields["solid"] != 0
    return {
        "p": xp.where(is_solid, 0.0, pressure),
        "ux": xp.where(is_solid, 0.0, vx),
        "uy": xp.where(is_solid, 0.0, vy),
        "xx": relaxed(1 / 3 * (level + corners) - pressure, vx * vx),
        "yy": relaxed(1 / 3 * (upright + corners) - pressure, vy * vy),
        "xy": relaxed(1 / 12 * (falling - rising), vx * vy),
    }


LATTICE_BOLTZMANN = """
  auto population = [&](int cy, int cx, int dy, int dx) {
    const float a = AT(xx, dy, dx), b = AT(yy, dy, dx), base = AT(p, dy, dx);
    if (cy == 0) return base + a - 0.5f * b + cx * AT(ux, dy, dx);
    if (cx == 0) return base + b - 0.5f * a + cy * AT(uy, dy, dx);
    return base + (a + b) + 3 * cx * cy * AT(xy, dy, dx) +
           (cx * AT(ux, dy, dx) + cy * AT(uy, dy, dx));
  };
  auto arriving = [&](int cy, int cx) {
    const float drag = cy == 1 && outside(-1, 0) ? 0.2f * cx : 0;
    const float bounced = population(-cy, -cx, 0, 0) + drag;
    const float streamed = population(cy, cx, -cy, -cx);
    return outside(-cy, -cx) | (AT(solid, -cy, -cx) != 0) ? bounced : streamed;
  };
  auto relaxed = [](float stress, float balance) { return stress + (balance - stress) / 0.56f; };
  const float e = arriving(0, 1), w = arriving(0, -1), s = arriving(1, 0), n = arriving(-1, 0);
  const float se = arriving(1, 1), nw = arriving(-1, -1);
  const float ne = arriving(-1, 1), sw = arriving(1, -1);
  const float still = AT(p, 0, 0) - 0.5f * (AT(xx, 0, 0) + AT(yy, 0, 0));
  const float corners = 0.25f * ((se + nw) + (ne + sw));
  const float pressure = 1.f / 9 * (4 * still + (e + w) + (s + n) + corners);
  const float vx = 1.f / 3 * (e - w + 0.25f * ((se - nw) + (ne - sw)));
  const float vy = 1.f / 3 * (s - n + 0.25f * ((se - nw) - (ne - sw)));
  const bool is_solid = AT(solid, 0, 0);
  NEXT(p) = is_solid ? 0 : pressure;
  NEXT(ux) = is_solid ? 0 : vx;
  NEXT(uy) = is_solid ? 0 : vy;
  NEXT(xx) = relaxed(1.f / 3 * (e + w + corners) - pressure, vx * vx);
  NEXT(yy) = relaxed(1.f / 3 * (s + n + corners) - pressure, vy * vy);
  NEXT(xy) = relaxed(1.f / 12 * ((se + nw) - (ne + sw)), vx * vy);
"""


def maxwell(library: Library, fields: Fields) -> Fields:
    def at(cells: Any, dy: int, dx: int) -> Any:
        return moved(library.pad_with(cells, 0), dy, dx)

    hz, velocity = fields["hz"], fields["velocity"]
    ex = fields["ex"] + 0.5 * velocity * at(velocity, 1, 0) * (at(hz, 1, 0) - hz)
    ey = fields["ey"] - 0.5 * velocity * at(velocity, 0, 1) * (at(hz, 0, 1) - hz)
    return {"hz": hz + 0.5 * ((ex - at(ex, -1, 0)) - (ey - at(ey, 0, -1))), "ex": ex, "ey": ey}


MAXWELL = """
  auto rise = [&](int dy, int dx, int down, int across) {
    const float change = 0.5f * AT(velocity, dy, dx) * AT(velocity, dy + down, dx + across) *
                         (AT(hz, dy + down, dx + across) - AT(hz, dy, dx));
    return outside(dy + down, dx + across) ? 0 : change;
  };
  const float lower = AT(ex, 0, 0) + rise(0, 0, 1, 0), upper = AT(ex, -1, 0) + rise(-1, 0, 1, 0);
  const float right = AT(ey, 0, 0) - rise(0, 0, 0, 1), left = AT(ey, 0, -1) - rise(0, -1, 0, 1);
  NEXT(ex) = lower;
  NEXT(ey) = right;
  NEXT(hz) = AT(hz, 0, 0) + 0.5f * ((lower - (outside(-1, 0) ? 0 : upper)) -
                                    (right - (outside(0, -1) ? 0 : left)));
"""


def elastic(library: Library, fields: Fields) -> Fields:
    def ahead(cells: Any, axis: int) -> Any:
        return library.xp.roll(cells, -1, axis) - cells

    def behind(cells: Any, axis: int) -> Any:
        return cells - library.xp.roll(cells, 1, axis)

    sxx, syy, sxy, shear = (fields[name] for name in ("sxx", "syy", "sxy", "shear"))
    vx = fields["vx"] + 4e-8 * (ahead(sxx, 1) + behind(sxy, 0))
    vy = fields["vy"] + 4e-8 * (ahead(syy, 0) + behind(sxy, 1))
    stretch_x, stretch_y = behind(vx, 1), behind(vy, 0)
    swelling = 1e-4 * fields["bulk"] * (stretch_x + stretch_y)
    squeezing = 1e-4 * shear * (stretch_x - stretch_y)
    return {
        "vx": vx,
        "vy": vy,
        "sxx": sxx + (swelling + squeezing),
        "syy": syy + (swelling - squeezing),
        "sxy": sxy + 1e-4 * shear * (ahead(vx, 0) + ahead(vy, 1)),
    }


ELASTIC = """
  auto across = [&](int dy, int dx) {
    return AT(vx, dy, dx) + 4e-8f * ((AT(sxx, dy, dx + 1) - AT(sxx, dy, dx)) +
                                     (AT(sxy, dy, dx) - AT(sxy, dy - 1, dx)));
  };
  auto down = [&](int dy, int dx) {
    return AT(vy, dy, dx) + 4e-8f * ((AT(syy, dy + 1, dx) - AT(syy, dy, dx)) +
                                     (AT(sxy, dy, dx) - AT(sxy, dy, dx - 1)));
  };
  const float u = across(0, 0), v = down(0, 0), mu = 1e-4f * AT(shear, 0, 0);
  const float stretch_x = u - across(0, -1), stretch_y = v - down(-1, 0);
  const float swelling = 1e-4f * AT(bulk, 0, 0) * (stretch_x + stretch_y);
  const float squeezing = mu * (stretch_x - stretch_y);
  NEXT(vx) = u;
  NEXT(vy) = v;
  NEXT(sxx) = AT(sxx, 0, 0) + (swelling + squeezing);
  NEXT(syy) = AT(syy, 0, 0) + (swelling - squeezing);
  NEXT(sxy) = AT(sxy, 0, 0) + mu * ((across(1, 0) - u) + (down(0, 1) - v));
"""


def cahn_hilliard(library: Library, fields: Fields) -> Fields:
    def laplacian(x: Any) -> Any:
        roll = library.xp.roll
        return roll(x, 1, 0) + roll(x, -1, 0) + roll(x, 1, 1) + roll(x, -1, 1) - 4 * x

    u = fields["u"]
    return {"u": u + 0.01 * laplacian(u * (u * u - 1) - laplacian(u))}


CAHN_HILLIARD = """
  auto potential = [&](int dy, int dx) {
    const float here = AT(u, dy, dx);
    return here * (here * here + 3) -
           (AT(u, dy - 1, dx) + AT(u, dy + 1, dx) + AT(u, dy, dx - 1) + AT(u, dy, dx + 1));
  };
  NEXT(u) = AT(u, 0, 0) + 0.01f * (potential(-1, 0) + potential(1, 0) + potential(0, -1) +
                                   potential(0, 1) - 4 * potential(0, 0));
"""

SCHEMES = {
    scheme.name: scheme
    for scheme in [
        Scheme(
            "shallow-water",
            {"h": (1, 2), "ux": (-0.5, 0.5), "uy": (-0.5, 0.5)},
            {},
            shallow_water,
            SHALLOW_WATER,
            options=("--set", "dt=0.04"),
            released="shallow_water",
        ),
        Scheme(
            "lattice-boltzmann",
            dict.fromkeys(["p", "ux", "uy", "xx", "yy", "xy"], (-0.01, 0.01)),
            # A hundredth of these round to 1.
            {"solid": (0, 0.505)},
            lattice_boltzmann,
            LATTICE_BOLTZMANN,
            released="lbm_cavity",
        ),
        Scheme(
            "maxwell",
            dict.fromkeys(["hz", "ex", "ey"], (-1, 1)),
            {"velocity": (0.5, 1)},
            maxwell,
            MAXWELL,
            released="maxwell_tm",
        ),
        Scheme(
            "elastic",
            dict.fromkeys(["vx", "vy", "sxx", "syy", "sxy"], (-1, 1)),
            {"shear": (5e9, 7.5e9), "bulk": (1e10, 1.5e10)},
            elastic,
            ELASTIC,
            wraps=True,
        ),
        Scheme(
            "cahn-hilliard",
            {"u": (-1, 1)},
            {},
            cahn_hilliard,
            CAHN_HILLIARD,
            wraps=True,
            released="cahn_hilliard",
        ),
    ]
}
