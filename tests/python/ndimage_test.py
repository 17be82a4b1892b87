"""chunkrun.ndimage against SciPy.

Each window, mode and type has a kernel of its own, which takes a second to compile. So the short
form draws arrays for a few fixed calls, and few whole calls.
"""

import inspect
import os

import numpy as np
import pytest
import scipy.ndimage
from chunkrun import ndimage
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

IS_FULL = os.environ.get("CHUNKRUN_TEST_FULL") == "1"
SUMS = ["correlate", "convolve", "uniform_filter", "gaussian_filter", "sobel", "laplace"]
TYPES = ["f4", "f8", "u1", "i2", "?", "i1", "u2", "i4", "u4", "i8", "u8", ">f4", ">i2"]
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
MODES += ["grid-mirror", "grid-constant", "grid-wrap"]

pytestmark = pytest.mark.filterwarnings("error")


def examples(short, full):
    return settings(
        max_examples=full if IS_FULL else short,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def noise(shape, dtype, seed=0):
    """Runs of equal cells show a sum that is off by a bit, once it is truncated."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        cells = rng.normal(100, 50, shape)
    elif dtype.kind == "b":
        cells = rng.random(shape) < 0.5
    else:
        # C leaves open what becomes of a sum that is beyond 32 bits.
        low, high = np.clip([np.iinfo(dtype).min, float(np.iinfo(dtype).max)], -(2**25), 2**25)
        cells = rng.integers(low, high, shape, endpoint=True)
    cells = np.array(cells, dtype)
    if cells.size and seed % 2:
        cells.flat[cells.size // 3 :] = cells.flat[0]
    return cells


@st.composite
def arrays(draw, dtype, ndim=2):
    sides = st.sampled_from([9, 1, 2, 3, 17, 40, 70] if ndim < 3 else [4, 1, 2, 7, 19])
    cells = noise([draw(sides) for _ in range(ndim)], dtype, draw(st.integers(0, 9)))
    layout = draw(st.sampled_from([np.asarray, np.asfortranarray, np.flip]))
    return layout(cells)


def scipy_result(name, cells, options):
    """It steers clear of two of SciPy's faults."""
    # Its ranks of a single axis take no heed of a footprint's gaps, or of the output's type.
    if cells.ndim == 1 and name in ("median_filter", "percentile_filter"):
        return scipy_result(name, cells[None], {**options, "axes": [1]})[0]
    # Its windows of several axes misread a reflection that is several times the array's length.
    reflects = options.get("mode", "reflect") in ("reflect", "grid-mirror")
    if not reflects or name in SUMS[2:] or cells.ndim == 0:
        return getattr(scipy.ndimage, name)(cells, **options)
    width = 16 if cells.ndim < 3 else 8
    padded = getattr(scipy.ndimage, name)(np.pad(cells, width, "symmetric"), **options)
    return padded[(slice(width, -width),) * cells.ndim]


def check(name, cells, **options):
    before = cells.copy()
    expected = scipy_result(name, cells, options)
    got = getattr(ndimage, name)(cells, **options)
    np.testing.assert_array_equal(cells, before)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind == "f" and name in SUMS:
        gain = np.abs(options.get("weights", 8)).sum()
        largest = max(np.abs(cells[np.isfinite(cells)].astype(float)).max(), 300)
        tolerance = 4 * np.finfo(got.dtype).eps * gain * largest
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected != 0 if got.dtype == bool else expected)


DISK = np.add.outer(np.arange(-5, 6) ** 2, np.arange(-5, 6) ** 2) <= 27
CORNER = [[1, 1, 1], [1, 0, 1], [1, 0, 0]]
CALLS = [
    ("correlate", "f4", dict(weights=noise((2, 3), "f8") - 100, origin=(-1, 1), mode="mirror")),
    ("convolve", "u1", dict(weights=noise((6, 5), "f8") / 999, origin=(2, -1), mode="grid-wrap")),
    ("uniform_filter", "i2", dict(size=(4, 3), origin=(1, 0), mode=("constant", "wrap"), cval=-7)),
    ("gaussian_filter", "u1", dict(sigma=(1.3, 0.6), truncate=3)),
    ("gaussian_filter", "f8", dict(sigma=(0, 6), order=(0, 2), radius=20, mode="nearest")),
    ("sobel", "u4", dict(axis=0)),
    ("laplace", ">f4", dict(mode="grid-constant", cval=2.5)),
    ("laplace", "u8", dict(axes=1)),
    ("minimum_filter", "f4", dict(size=(1, 28), origin=(0, -3), output=np.int8)),
    ("maximum_filter", "?", dict(footprint=CORNER, origin=(0, 1), mode="constant")),
    ("median_filter", "i4", dict(footprint=CORNER, mode="constant", cval=2.7)),
    ("median_filter", "f4", dict(size=(4, 6))),
    ("percentile_filter", "f4", dict(percentile=-20, footprint=DISK)),
]


@pytest.mark.parametrize(("name", "dtype", "options"), CALLS)
@examples(10, 40)
@given(st.data())
def test_a_call_matches_scipy_on_any_array(name, dtype, options, data):
    check(name, data.draw(arrays(dtype)), **options)


VOLUME_CALLS = [
    ("gaussian_filter", "f4", dict(sigma=(0.6, 1, 0.4), mode=("wrap", "constant", "mirror"))),
    ("convolve", "i2", dict(weights=noise((2, 3, 2), "f8") / 999, origin=(0, 1, -1))),
    ("uniform_filter", "u1", dict(size=(4, 3, 9), origin=(1, 0, -2), mode="nearest")),
    ("sobel", "f8", dict(axis=1)),
    ("laplace", "i2", dict(mode="constant", cval=3)),
    ("maximum_filter", "f4", dict(footprint=[CORNER, np.transpose(CORNER)], mode="wrap")),
    ("median_filter", "u1", dict(size=3)),
    ("percentile_filter", "f4", dict(percentile=30, size=(2, 3, 4))),
    ("median_filter", "f8", dict(size=(5, 4, 5), mode="mirror")),
]


@pytest.mark.parametrize(("name", "dtype", "options"), VOLUME_CALLS[: None if IS_FULL else 2])
@examples(2, 6)
@given(st.data())
def test_a_call_along_three_axes_matches_scipy(name, dtype, options, data):
    check(name, data.draw(arrays(dtype, ndim=3)), **options)


@st.composite
def calls(draw, name):
    ndim = draw(st.sampled_from([2, 1, 3] if name == "sobel" else [2, 2, 1, 3, 4]))
    cells = draw(arrays(draw(st.sampled_from(TYPES)), ndim))
    options = {"mode": draw(st.sampled_from(MODES))}
    count = ndim
    if name != "sobel" and (ndim > 2 or draw(st.booleans())):
        count = draw(st.integers(1, min(ndim, 3)))
        axes = draw(st.permutations(range(ndim)))[:count]
        options["axes"] = [axis - draw(st.sampled_from([0, ndim])) for axis in axes]

    def for_each_axis(values):
        return [draw(values) for _ in range(count)]

    if name in SUMS[2:] and draw(st.booleans()):
        options["mode"] = for_each_axis(st.sampled_from(MODES))
    if "constant" in str(options["mode"]):
        options["cval"] = draw(st.sampled_from([0, 1] if cells.dtype == bool else [0, 3, 99.5]))
    if draw(st.booleans()):
        options["output"] = np.dtype(draw(st.sampled_from(TYPES[:-3])))
    if options.get("output", cells.dtype) == np.uint64 and name in ("sobel", "gaussian_filter"):
        # A negative number from the first pass would take the second beyond 64 bits.
        options["output"] = np.int64
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    if name == "sobel":
        options["axis"] = draw(st.integers(-ndim, ndim - 1))
    elif name == "gaussian_filter":
        options["sigma"] = for_each_axis(st.sampled_from([1, 0, 0.6, 2, 4.5]))
        options["order"] = for_each_axis(st.sampled_from([0, 0, 0, 1, 2, 3]))
        options["radius"] = for_each_axis(st.sampled_from([None, None, 0, 3, 18]))
        options["truncate"] = draw(st.sampled_from([4, 2.5]))
    elif name != "laplace":
        lengths = [3, 1, 2, 4, 5, 7] + ([12] if ndim < 3 else [])
        sides = for_each_axis(st.sampled_from(lengths + ([30] if name == SUMS[2] else [])))
        # SciPy pairs origins and sides in several ways, if the axes are out of order.
        is_in_order = count == 1 or np.diff(np.mod(options.get("axes", [0, 1]), ndim))[0] > 0
        limits = sides if is_in_order else [min(sides)] * count
        options["origin"] = [draw(st.integers(-(n // 2), (n - 1) // 2)) for n in limits]
        if name in SUMS[:2]:
            options["weights"] = rng.integers(-3, 8, sides) / draw(st.sampled_from([9, 10, 40]))
        elif name == "uniform_filter" or draw(st.booleans()):
            options["size"] = sides
        else:
            options["footprint"] = rng.random(sides) < 0.7
            options["footprint"].flat[0] = True
        if name == "percentile_filter":
            options["percentile"] = draw(st.sampled_from([30, 0, 100, 50, 99, -12.5, 4]))
    return cells, options


@examples(5, 500)
@given(st.sampled_from(ndimage.__all__), st.data())
def test_any_filter_matches_scipy(name, data):
    cells, options = data.draw(calls(name))
    check(name, cells, **options)


@pytest.mark.parametrize("name", ndimage.__all__)
def test_the_signature_is_scipys(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert described(ndimage) == described(scipy.ndimage)


def test_every_rank_is_a_cell_and_no_blend_of_two():
    cells = noise((9, 40), "f4")
    cells[cells > 150] = np.inf
    for rank in range(1, 41):
        check("percentile_filter", cells, percentile=(rank + 0.5) / 0.42, size=(6, 7))


@pytest.mark.parametrize("axes", [(0, 1), (0, 2), (-2, -1), 0, 2])
def test_a_stack_is_filtered_slice_by_slice(axes):
    check("median_filter", noise((17, 18, 3), "f4"), size=4, axes=axes)


def test_the_largest_integer_serves_as_a_constant():
    cells, options = noise((9, 9), "i8"), dict(footprint=CORNER, mode="constant")
    got = ndimage.minimum_filter(cells, cval=np.iinfo("i8").max, **options)
    expected = scipy.ndimage.minimum_filter(cells, cval=2**40, **options)
    np.testing.assert_array_equal(got[1:], expected[1:])


@pytest.mark.skipif(not IS_FULL, reason="long windows are slow to compile")
def test_many_small_slices():
    cells = noise((300, 10, 12), "f4")
    check("gaussian_filter", cells, sigma=(0, 5, 1))
    check("percentile_filter", cells, percentile=20, size=(1, 3, 4))


def test_a_line_and_a_single_cell_can_be_filtered():
    check("median_filter", noise(50, "f4"), size=4)
    check("median_filter", noise((), "f4"), size=4)


def test_the_output_may_be_an_array_or_the_input_itself():
    cells = noise((30, 20), "f4")
    expected = scipy.ndimage.median_filter(cells, 4)
    wide = np.zeros((20, 60), ">f4")
    output = wide.T[::2]
    assert ndimage.median_filter(cells, 4, output=output) is output
    np.testing.assert_array_equal(output, expected)
    assert not wide[:, 1::2].any()
    ndimage.median_filter(cells, 4, output=cells[::-1])
    np.testing.assert_array_equal(cells[::-1], expected)


@pytest.mark.parametrize("shape", [(0, 5), (3, 0), (0,)])
def test_an_empty_array_gives_an_empty_one(shape):
    got = ndimage.gaussian_filter(np.zeros(shape, "i8"), 2, output=float)
    assert (got.shape, got.dtype) == (shape, float)


def test_a_filter_of_one_cell_copies():
    check("gaussian_filter", noise((3, 4, 5), "f4"), sigma=0, output=np.int16)
    check("uniform_filter", noise((3, 4, 5), "u1"), size=1)


def test_a_nan_spoils_its_own_windows():
    cells = noise((20, 70), "f8")
    cells[5, 30] = np.nan
    # The weight at 16 cells is exactly 0.
    check("gaussian_filter", cells, sigma=(0, 16), order=(0, 2), radius=20, mode="nearest")
    spoilt = np.isnan(ndimage.median_filter(cells.astype("f4"), 4))
    np.testing.assert_array_equal(spoilt, scipy.ndimage.maximum_filter(np.isnan(cells), 4))


def test_a_small_curvature_survives_a_large_mean():
    cells = (3000 + noise((9, 9), "f8") / 1000).astype("f4")
    options = dict(weights=[[0.1, -0.3, 0.2], [0.7, -1.3, 0.6]], origin=(-1, 1), mode="mirror")
    expected = scipy.ndimage.correlate(cells, **options)
    np.testing.assert_allclose(ndimage.correlate(cells, **options), expected, rtol=0, atol=1e-7)
    got = ndimage.laplace(cells, mode="grid-constant", cval=2.5)
    np.testing.assert_array_equal(got[1:-1, 1:-1], scipy.ndimage.laplace(cells)[1:-1, 1:-1])


@pytest.mark.skipif(not IS_FULL, reason="long windows are slow to compile")
@pytest.mark.parametrize(
    ("name", "dtype", "options"),
    [
        ("uniform_filter", "u2", dict(size=(4500, 2), origin=(700, 0))),
        ("maximum_filter", "f4", dict(size=(3, 2002), mode="wrap")),
        ("gaussian_filter", "u1", dict(sigma=30)),
        ("gaussian_filter", "f4", dict(sigma=250, mode="mirror")),
        ("median_filter", "f8", dict(size=31)),
        ("minimum_filter", "i2", dict(footprint=DISK, origin=(2, -1), mode="nearest")),
    ],
)
def test_large_windows(name, dtype, options):
    check(name, noise((150, 130), dtype, seed=1), **options)


PLANE, VOLUME, VOLUMES = np.ones((4, 4)), np.ones((4, 4, 4)), np.ones((4, 4, 4, 4))


@pytest.mark.parametrize(
    ("call", "error", "advice"),
    [
        (lambda: ndimage.gaussian_filter(VOLUMES, 1), NotImplementedError, "4 axes"),
        (lambda: ndimage.sobel(VOLUMES), NotImplementedError, "4 axes"),
        (lambda: ndimage.median_filter(VOLUME, 10), NotImplementedError, "most is 729"),
        (lambda: ndimage.laplace(PLANE * 1j), NotImplementedError, "complex"),
        (lambda: ndimage.laplace(PLANE, complex), NotImplementedError, "complex"),
        (lambda: ndimage.laplace(PLANE, None, "constant", 1j), NotImplementedError, "complex"),
        (lambda: ndimage.convolve(PLANE, [[1j]]), NotImplementedError, "complex"),
        (lambda: ndimage.laplace([2**53 + 1]), NotImplementedError, "beyond 2"),
        (lambda: ndimage.laplace([-(2**63)]), NotImplementedError, "beyond 2"),
        (lambda: ndimage.median_filter(PLANE, 65), NotImplementedError, "4225 cells"),
        (lambda: ndimage.gaussian_filter(PLANE, 251), NotImplementedError, "radius is 1004"),
        (lambda: ndimage.uniform_filter(PLANE, 10**6), NotImplementedError, "at most 65536"),
        (lambda: ndimage.correlate(PLANE, np.ones((257, 256))), NotImplementedError, "weights"),
        (lambda: ndimage.laplace(PLANE, mode="edge"), RuntimeError, "not a mode"),
        (lambda: ndimage.laplace(PLANE, mode=["wrap"]), RuntimeError, "1 values"),
        (lambda: ndimage.laplace(PLANE, np.ones(4)), RuntimeError, "shape"),
        (lambda: ndimage.laplace(PLANE, np.broadcast_to(0.0, (4, 4))), ValueError, "read-only"),
        (lambda: ndimage.laplace(PLANE, axes=2), ValueError, "no axis 2"),
        (lambda: ndimage.laplace(PLANE, axes=(1, -1)), ValueError, "twice"),
        (lambda: ndimage.correlate(PLANE, [1, 2]), RuntimeError, "2 axes"),
        (lambda: ndimage.correlate(PLANE, PLANE, origin=2), ValueError, "from -2 to 1"),
        (lambda: ndimage.gaussian_filter(PLANE, 1, -1), ValueError, "order"),
        (lambda: ndimage.gaussian_filter(PLANE, 1, radius=1.5), ValueError, "radius"),
        (lambda: ndimage.minimum_filter(PLANE), RuntimeError, "size or a footprint"),
        (lambda: ndimage.minimum_filter(PLANE, footprint=0 * PLANE), ValueError, "no cell"),
        (lambda: ndimage.percentile_filter(PLANE, 101, 3), RuntimeError, "percentile"),
    ],
)
def test_what_cannot_be_done_raises(call, error, advice):
    with pytest.raises(error, match=advice) as raised:
        call()
    assert raised.type is error


def test_a_size_beside_a_footprint_warns():
    with pytest.warns(UserWarning, match="size is not used") as warned:
        ndimage.minimum_filter(PLANE, 3, [[1]])
    assert warned[0].filename == __file__
