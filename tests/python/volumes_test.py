"""Volumes, from arrays to arrays."""

import chunkrun
import numpy as np
import pytest
import scipy.ndimage

CELLS = np.random.default_rng(0).integers(0, 9, (5, 7, 19)).astype(np.float32)


def test_a_traced_function_takes_three_offsets_and_boxes():
    @chunkrun.stencil
    def looks(u):
        return {
            "moved": u[1, -2, 3] + chunkrun.plane() / chunkrun.planes(),
            "cube": np.max(u[chunkrun.box(1, 1, 1)] * chunkrun.col()),
            "weighted": np.sum(u[-1:2, 0, 0:2] * np.array([[1, 2], [3, 4], [5, 6]])),
            "blurred": chunkrun.gaussian(u, 0.3, 0, 0.5),
            "correlated": chunkrun.correlate(u, [[[0, 1, 2]], [[0, 3, 4]], [[0, 5, 6]]]),
        }

    result = chunkrun.run(looks, {"u": CELLS}, boundary="wrap")
    planes = np.arange(5, dtype=np.float32)[:, None, None] / 5
    np.testing.assert_array_equal(result["moved"], np.roll(CELLS, (-1, 2, -3), (0, 1, 2)) + planes)
    cube = scipy.ndimage.maximum_filter(CELLS, 3, mode="wrap") * np.arange(19)
    np.testing.assert_array_equal(result["cube"], cube)
    weights = [[[0, 1, 2]], [[0, 3, 4]], [[0, 5, 6]]]
    for name in "weighted", "correlated":
        np.testing.assert_array_equal(
            result[name], scipy.ndimage.correlate(CELLS, weights, mode="wrap")
        )
    blurred = scipy.ndimage.gaussian_filter(CELLS, (0.3, 0, 0.5), mode="wrap")
    np.testing.assert_allclose(result["blurred"], blurred, atol=1e-5)


def test_a_size_and_a_source_have_a_plane():
    result = chunkrun.run("u = u + planes", size=(2, 3, 4), source={("u", 1, 2, 0): [5]})
    expected = np.full((2, 3, 4), 2)
    expected[1, 2, 0] += 5
    np.testing.assert_array_equal(result["u"], expected)


@pytest.fixture
def manager():
    with chunkrun.Manager(tile=(2, 3)) as made:
        yield made


def test_a_managers_volume_is_indexed_as_an_array_is(manager):
    grid, expected = manager.create(CELLS.shape, "int16"), np.zeros(CELLS.shape, "int16")
    assert (grid.shape, grid.tile) == ((5, 7, 19), (2, 3, 19))
    assert repr(grid) == "<chunkrun.Grid of 5x7x19 int16>"
    for key in np.s_[1:4, 2:, 17], np.s_[::-2, 5, 18::-3], np.s_[..., :4], np.s_[4, 6, 0], 2, ...:
        grid[key] = expected[key] = CELLS[key] + 1
        np.testing.assert_array_equal(grid[key], expected[key], strict=True)
        np.testing.assert_array_equal(grid, expected)
    assert grid.summarize().sum == expected.sum()
    for sides in (1, 7, 19), (5, 7, 1):
        part = CELLS[: sides[0], :, : sides[2]]
        np.testing.assert_array_equal(manager.from_array(part)[...], part, strict=True)
    assert manager.from_array(CELLS, "uint8")[1, 2, 3] == CELLS[1, 2, 3]


def test_a_managers_volume_is_stepped_saved_and_attached(manager, tmp_path):
    grid = manager.from_array(CELLS)
    result = manager.run("u = u + plane", grid, steps=2)
    expected = CELLS + 2 * np.arange(5, dtype="f4")[:, None, None]
    assert list(result) == ["u"]
    chunkrun.save(tmp_path / "u.zarr", result)
    attached = manager.attach(tmp_path / "u.zarr")
    np.testing.assert_array_equal(attached[...], expected, strict=True)
    assert attached.dot(grid) == (expected**2).sum()
    with pytest.raises(chunkrun.UsageError, match="three offsets"):
        manager.run("heat", grid)
    with pytest.raises(chunkrun.UsageError, match="for volumes"):
        manager.run("mean7", manager.create((4, 5)))
    with pytest.raises(chunkrun.UsageError, match="two axes or three"):
        manager.attach(np.stack([CELLS, CELLS]))


@pytest.mark.parametrize("name", ["kept.zarr", "kept.h5"])
def test_a_volume_goes_to_and_from_a_store(manager, tmp_path, name):
    expected = np.zeros((5, 2, 7, 19), "f4")
    with chunkrun.create_store(tmp_path / name) as store:
        store.add("u", expected.shape)
        store.write("u", manager.from_array(CELLS), np.s_[::-1, 1])
        expected[::-1, 1] = CELLS
        grid = store.attach(manager, "u", np.s_[:, 1])
        grid[3, 2:5, 7] = expected[3, 1, 2:5, 7] = -1
        store.write("u", grid, np.s_[:, 1])
        with pytest.raises(chunkrun.UsageError, match="the grid is 5x7x19"):
            store.write("u", grid, 0)
        store.commit()
    with chunkrun.open_store(tmp_path / name) as store:
        np.testing.assert_array_equal(store["u"], expected)
