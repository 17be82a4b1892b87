"""Traced stencils against NumPy and SciPy. Cases share a stencil to share its kernel."""

import inspect
import math
import os

import chunkrun
import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from chunkrun import _tracing as traced
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

IS_FULL = os.environ.get("CHUNKRUN_TEST_FULL") == "1"
TYPES = [np.float32, np.float64] if IS_FULL else [np.float32]
AWKWARD = [0, -0.0, 1, -1, 2, -3, 0.1, -0.1, 0.5, 2.5, -7.5, 1e-40, 1e30, np.inf, -np.inf, np.nan]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def noise(shape=(13, 21), dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def pairs(dtype):
    values = np.concatenate([AWKWARD, 10 * noise(16)]).astype(dtype)
    return np.meshgrid(values, values)


def run_cases(cases, u, v):
    """Runs up to 30 functions of `u` and `v`, and gives the results by the cases' names."""
    names = {f"out{i}": name for i, name in enumerate(cases)}
    stencil = traced.stencil(lambda u, v: {out: cases[name](u, v) for out, name in names.items()})
    fields = chunkrun.run(stencil, {"u": u, "v": v})
    return {name: fields[out] for out, name in names.items()}


def assert_same_bits(got, expected, name=""):
    expected = np.broadcast_to(expected, got.shape).astype(got.dtype)
    np.testing.assert_array_equal(got, expected, err_msg=name)
    numbers = ~np.isnan(got)
    np.testing.assert_array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]), name)


def by_source(*sources):
    return {source: eval(f"lambda u, v: {source}") for source in sources}


@pytest.mark.parametrize("dtype", TYPES)
def test_arithmetic_has_numpys_bits(dtype):
    cases = by_source(
        "u - (v - u) / (u * v) - -0.1",
        "1 / u - (3 - v) * -(u + v)",
        "u % v",
        "u // v",
        "7 % u + -7 // v",
        "divmod(u, -0.3)[1]",
        "np.fmod(u, v)",
        "u**2 + v**-1",
        "abs(u) ** 0.5 + v**1 + u**0",
        "np.maximum(u, v) + 1",
        "np.minimum(u, np.inf) + np.fmax(u, v) + 1",
        "np.clip(u, -1, v) + u.clip(None, 2) + 1",
        "np.where(u > v, u, np.nan)",
        "np.where(u, -np.inf, np.where(v, 1, -0.0))",
        "np.select([u > 1, v > 1], [u, v], 5)",
        "((u > 0) & ~(v > 0) | (u == v)) ^ (u <= 2)",
        "((u > 0) + (v > 0)) * 2 + (u != 0) * (v >= 0) + sum([u < 1, v < 1])",
        "(u < v) == (v < 1)",
        "np.logical_and(u, v) + 2 * np.logical_xor(u, v) + 4 * np.logical_not(u)",
        "np.isnan(u) + 2 * np.isinf(u) + 4 * np.isfinite(v) + 8 * np.signbit(np.nan_to_num(v))",
        "np.trunc(u)",
        "np.floor(u) + np.ceil(v) * np.rint(u)",
        "np.round(u, 1) + np.round(v, -1)",
        "np.sign(u) + np.copysign(u, np.nan_to_num(v, nan=-1))",
        "np.nan_to_num(u)",
        "np.heaviside(u, v)",
        "np.sqrt(u) * np.square(v) * np.reciprocal(u)",
        "np.degrees(u) + np.radians(v)",
        "np.float32(0.1) * u + np.int8(3) - np.array(2, 'f4') / v + np.True_ + 10**20 * v",
        "np.zeros_like(u) + np.full_like(u, 5e-324) + np.ones_like(v)",
    )
    u, v = pairs(dtype)
    for name, got in run_cases(cases, u, v).items():
        assert_same_bits(got, cases[name](u, v), name)


@pytest.mark.parametrize("dtype", TYPES)
def test_library_functions_are_close_to_numpys(dtype):
    names = (
        "exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan arcsin arccos arctan sinh cosh tanh"
    )
    cases = by_source(
        *(f"np.{name}(u)" for name in names.split()),
        *("np.hypot(u, v)", "np.arctan2(u, v)", "u**v", "u**3", "2**u", "scipy.special.erf(u)"),
    )
    u, v = pairs(dtype)
    u[u == 0.5] = 1e-6
    limits = np.finfo(dtype)
    for name, got in run_cases(cases, u, v).items():
        expected = cases[name](u, v)
        np.testing.assert_allclose(got, expected, 20 * limits.eps, limits.tiny, err_msg=name)


@pytest.mark.filterwarnings("ignore:.*has no coordinate")
def test_positions_are_integers():
    def cases(row, col, rows, cols):
        return {
            "a": (row - 5) % 3 + 10 * ((col - 7) % -4),
            "b": (row - 5) // 3 + 100 * (row // (col - 7)),
            "c": (col - 9) ** 5 % 7,
            "d": row / rows + cols * 0.5,
        }

    @traced.stencil
    def positions(u):
        results = cases(traced.row(), traced.col(), traced.rows(), traced.cols())
        moved = (traced.coord_x() * traced.cell_dx() + traced.coord_y() * traced.cell_dy())[2, 1]
        return {**results, "moved": moved, "u": u + traced.step()}

    u = np.zeros((16, 21), np.float32)
    got = chunkrun.run(positions, {"u": u}, steps=4)
    row, col = np.indices(u.shape)
    for name, expected in cases(row, col, *u.shape).items():
        assert_same_bits(got[name], expected, name)
    assert_same_bits(got["u"], 0 + 1 + 2 + 3)
    assert_same_bits(got["moved"], col + 1 - (row + 2))


def test_fields_change_at_once_and_params_are_worked_out_as_python_does():
    def advance(at, u, v, speed, dt, dx, is_damped):
        flux = (at(u, 0, 1) - u) * (speed * dt / dx**2)
        new_v = v + flux - at(flux, 0, -1) + at(at(u, -1, 0), 3, 1)
        return {"u": np.where(is_damped & (v > 0), v * (1 - dt), v), "v": new_v}

    @traced.stencil
    def wave(u, v, *, speed, dt=0.1, dx=0.7, is_damped=False):
        """A wave.

        It is of no real kind.
        """
        return advance(lambda e, dy, dx: e[dy, dx], u, v, speed, dt, dx, is_damped)

    assert isinstance(wave, chunkrun.Stencil)
    assert (wave.__name__, wave.__doc__.split()[-1]) == ("wave", "kind.")
    assert wave.text.startswith("# A wave.\n")
    start = {"u": noise(), "v": noise(seed=1)}
    for speed in (0.3, 1.7, 2.9):
        params = {"speed": speed, "dt": 0.013, "is_damped": True}
        got = chunkrun.run(wave, start, steps=3, params=params, boundary="wrap")
        fields = start
        for _ in range(3):
            rolled = lambda e, dy, dx: np.roll(e, (-dy, -dx), (0, 1))  # noqa: E731
            fields = advance(rolled, **fields, **params, dx=0.7)
        for name, expected in fields.items():
            assert_same_bits(got[name], expected, name)
    with pytest.raises(chunkrun.UsageError, match="speed needs a value"):
        chunkrun.run(wave, start)


def test_folds_of_windows_are_numpys():
    weights = noise((3, 4))
    cases = {
        **{
            name: lambda w, u, name=name, **axes: getattr(np, name)(w, **axes)
            for plain in ("sum", "mean", "min", "max", "median", "var", "std")
            for name in (plain, f"nan{plain}")
        },
        "method": lambda w, u, **axes: (2 * w + 1).mean(**axes),
        "two": lambda w, u, **axes: np.sum(w * np.abs(w), **axes),
        "weighted": lambda w, u, **axes: np.sum(w * weights, **axes),
        "rows": lambda w, u, **axes: np.max(weights[0] + w, **axes),
        "centre": lambda w, u, **axes: np.nanmean((w - u) ** 2, **axes),
        "count": lambda w, u, **axes: np.count_nonzero(w > u, **axes),
        "tests": lambda w, u, **axes: np.any(w > 2, **axes) | ~np.all(w > -2, **axes),
        "ptp": lambda w, u, **axes: np.ptp(w, **axes),
    }
    stencil = traced.stencil(
        lambda u: {f"{name}_": case(u[-1:2, -3:1], u) for name, case in cases.items()}
    )
    u = noise()
    u[3, 4] = u[8:12, 10:16] = np.nan
    got = chunkrun.run(stencil, {"u": u})
    windows = sliding_window_view(np.pad(u, ((1, 1), (3, 0)), "edge"), (3, 4))
    for name, case in cases.items():
        expected = case(windows, u[..., None, None], axis=(-2, -1))
        np.testing.assert_allclose(got[f"{name}_"], expected, 1e-5, 1e-6, err_msg=name)


def test_the_languages_own_windows_and_folds():
    weights = np.array([[1, -2.5, 0], [4, 0.5, 3]])

    @traced.stencil
    def filters(u, *, radius=5, sigma=1):
        return {
            "box": traced.sum(u[traced.box(radius, 2)]),
            "disk": traced.max(u[traced.disk(radius + 0.5)], u[0, 3]),
            "cells": sum(u[traced.box(1, 0)]),
            "line": np.sum(u[-1:2, 0] * [1, 2, 4]),
            "one": np.mean(u[1:2, 0]),
            "several": traced.median(u, u[0, 1], 0),
            "commonest": traced.mode(np.sign(u)[0, -1:2]),
            "rank": np.percentile(u[-1:2, -1:2], 30),
            "blur": traced.gaussian(u, sigma, 0),
            "weighted": traced.correlate(u * 2, weights),
            "fused": traced.fma(u, 3, 1),
        }

    def by_window(fold, **extent):
        return scipy.ndimage.generic_filter(u, fold, mode="nearest", **extent)

    u = noise()
    got = chunkrun.run(filters, {"u": u}, params={"radius": 1, "sigma": 0.6})
    at = lambda dy, dx: np.pad(u, 3, "edge")[3 + dy :, 3 + dx :][:13, :21]  # noqa: E731
    expected = {
        "box": by_window(np.sum, size=(3, 5)),
        "disk": np.maximum(by_window(np.max, size=3), at(0, 3)),
        "cells": by_window(np.sum, size=(3, 1)),
        "line": at(-1, 0) + 2 * u + 4 * at(1, 0),
        "one": at(1, 0),
        "several": np.median([u, at(0, 1), 0 * u], axis=0),
        "commonest": np.sign(by_window(np.median, size=(1, 3))),
        "rank": by_window(lambda cells: np.percentile(cells, 30), size=3),
        "blur": scipy.ndimage.gaussian_filter(u, (0.6, 0), mode="nearest"),
        "weighted": scipy.ndimage.correlate(u * 2, weights, mode="nearest"),
        "fused": u * 3 + 1,
    }
    for name, cells in expected.items():
        np.testing.assert_allclose(got[name], cells, atol=1e-5, err_msg=name)


def test_totals_and_draws():
    @traced.stencil
    def whole(u):
        draw = traced.random()
        return {
            "skips": traced.grid_max(u) - np.nanmin(u) + traced.grid_count(u > 0),
            "spoilt": np.max(u),
            "clean": (u > 0).mean(),
            "same": (draw - draw) + (traced.random() == traced.random()),
            "draws": draw,
        }

    u = noise()
    u[2, 2] = np.nan
    got = chunkrun.run(whole, {"u": u})
    assert_same_bits(got["skips"], np.nanmax(u) - np.nanmin(u) + np.float32(np.sum(u > 0)))
    assert_same_bits(got["spoilt"], np.nan)
    assert_same_bits(got["clean"], np.mean(u > 0))
    assert_same_bits(got["same"], 0)
    assert 0.4 < got["draws"].mean() < 0.6


def test_text_grows_with_the_operations_and_no_faster():
    @traced.stencil
    def doubling(u):
        for _ in range(200):
            u = u * u + u
        return u

    @traced.stencil
    def long_sum(u):
        return sum(u[i // 70, i % 70] for i in range(4900))

    @traced.stencil
    def deep(u):
        for _ in range(3000):
            u = 1 - np.sqrt(u)
        return u

    assert len(doubling.text) < 200 * 40
    assert long_sum.text.count("+") == 4900
    assert deep.text.count("sqrt") == 3000


def test_any_python_name_will_do():
    def helper(x, *, factor=2):
        return x * factor

    doubled = traced.stencil(helper)

    @traced.stencil
    def clash(field, field_, t1, table, sum, unused, *, step=2, α=3):
        shared = field + field_ * step
        return {"field": shared * shared + t1, "table": doubled(table) + α, "row": sum}

    assert clash.spellings == {"field": "field__", "step": "step_", "α": "alpha", "row": "row_"}
    names = ["field", "field_", "t1", "table", "sum", "unused"]
    inputs = {
        clash.spellings.get(name, name): np.full((2, 2), number, np.float32)
        for number, name in enumerate(names, 1)
    }
    got = chunkrun.run(clash, inputs, params={"step_": 4})
    assert [got[name][0, 0] for name in ("field__", "table", "row_")] == [84, 11, 5]
    with pytest.raises(chunkrun.UsageError, match="chunkrun.run"):
        doubled(np.ones((2, 2)))


MISTAKES = [
    (lambda u: 1 if u > 0 else 0, "chunkrun.where for if"),
    (lambda u: max(u, 0), "np.maximum"),
    (lambda u: 0 < u < 1, "a < u < b"),
    (lambda u: math.sqrt(u), "np.sqrt"),
    (lambda u, *, n=2: sum(u[0, i] for i in range(n)), "cannot be an int"),
    (lambda u, *, n=2: u[n, 0], "must be a constant"),
    (lambda u: u[0.5, 0], "whole number"),
    (lambda u: u[1], "two offsets"),
    (lambda u: u[u > 0], "use where"),
    (lambda u: u[1:-1, 1:-1], "offsets from this cell"),
    (lambda u: u[2:, :], "offsets from this cell"),
    (lambda u: u[0:2, 0:2][0, 0], "cannot be indexed"),
    (lambda u: sum(u), "only a window"),
    (lambda u: np.arcsinh(u), "arcsinh is not supported"),
    (lambda u: np.add.reduce(u), "add.reduce is not supported"),
    (lambda u: np.add(u, 1, dtype="f8"), "no dtype"),
    (lambda u: np.roll(u, 1), "A neighbour is written"),
    (lambda u: np.std(u[0:2, 0:2], ddof=1), "arguments of std"),
    (lambda u: np.sum(u[0:2, 0:2], axis=0), "arguments of sum"),
    (lambda u: np.median(u), "no median of the whole grid"),
    (lambda u: np.mean([u, u[0, 1]], axis=0), "chunkrun.mean"),
    (lambda u: traced.mean(u), "takes a window"),
    (lambda u: traced.grid_sum(u[0:2, 0:2]), "Fold a window"),
    (lambda u: traced.correlate(u, np.ones((2, 2, 2, 2))), "one to three axes"),
    (lambda u: u * np.ones((13, 21)), "make it a field"),
    (lambda u: np.sum(u[0:2, 0:2] * np.ones(3)), "do not match"),
    (lambda u: np.sum(u[traced.disk(2)] - u), "rectangle of a fixed size"),
    (lambda u: u * 1j, "not complex"),
    (lambda u: u & (u > 0), "take comparisons"),
    (lambda u: (u > 0) - (u < 0), "does not take comparisons"),
    (lambda u: traced.row() ** -1, "negative whole power"),
    (lambda u: u[0:2, 0:2], "must be folded"),
    (lambda u, v: u + v, "must return a dict"),
    (lambda u: None, "must return a dict"),
    (lambda u: {"a = 1; b": u}, "cannot be the name"),
    (lambda u, *, a=1: {"a": u}, "is a param"),
    (lambda u, a=1: u * a, "Params follow a star"),
    (lambda *fields: fields[0], "name each field"),
    (lambda u, *, a="1": u, "real number"),
]


@pytest.mark.parametrize(("function", "advice"), MISTAKES)
def test_a_mistake_is_shown_at_its_line(function, advice):
    with pytest.raises(chunkrun.UsageError, match=advice) as raised:
        traced.stencil(function)
    assert str(raised.value).startswith(f"{__file__}, line {function.__code__.co_firstlineno}: ")


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda u: u[100_000, 0], "at most 65536"),
        (lambda u: np.sum(u[traced.box(u)]), "a radius may use only numbers and params"),
    ],
)
def test_the_parsers_error_is_shown_at_the_line_that_caused_it(mistake, advice):
    def function(u):
        doubled = 2 * u
        return doubled + mistake(u) + 1

    with pytest.raises(chunkrun.UsageError, match=advice) as raised:
        traced.stencil(function)
    assert str(raised.value).endswith(inspect.getsource(mistake).strip())


def test_a_field_cannot_be_kept_for_another_stencil():
    kept = []
    traced.stencil(lambda v: kept.append(v) or v)
    with pytest.raises(chunkrun.UsageError, match="used in another one"):
        traced.stencil(lambda u: u + kept[0])


FORMULAS = st.recursive(
    st.sampled_from(["u", "v", "(u * -0.3)", "(2 - v)"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "/", "%", "//")]
            + ["(-{})", "({} ** 2)", "abs({})", "np.where({} < {}, {}, 1.5)"]
            + ["np.where(~({} == {}) & ({} > 0), u, v)", "(({} >= {}) * {})"]
        ),
        inner,
        inner,
        inner,
    ),
    max_leaves=12,
)


@settings(
    max_examples=40 if IS_FULL else 2,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.lists(FORMULAS, min_size=20, max_size=20), st.sampled_from(TYPES))
def test_random_formulas_have_numpys_bits(sources, dtype):
    cases = by_source(*sources)
    u, v = pairs(dtype)
    for name, got in run_cases(cases, u, v).items():
        assert_same_bits(got, cases[name](u, v), name)
