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
        }

    result = chunkrun.run(looks, {"u": CELLS}, boundary="wrap")
    planes = np.arange(5, dtype=np.float32)[:, None, None] / 5
    np.testing.assert_array_equal(result["moved"], np.roll(CELLS, (-1, 2, -3), (0, 1, 2)) + planes)
    cube = scipy.ndimage.maximum_filter(CELLS, 3, mode="wrap") * np.arange(19)
    np.testing.assert_array_equal(result["cube"], cube)
    weights = [[[0, 1, 2]], [[0, 3, 4]], [[0, 5, 6]]]
    np.testing.assert_array_equal(
        result["weighted"], scipy.ndimage.correlate(CELLS, weights, mode="wrap")
    )


def test_a_size_and_a_source_have_a_plane():
    result = chunkrun.run("u = u + planes", size=(2, 3, 4), source={("u", 1, 2, 0): [5]})
    expected = np.full((2, 3, 4), 2)
    expected[1, 2, 0] += 5
    np.testing.assert_array_equal(result["u"], expected)


def test_a_managers_2d_grid_is_refused():
    with chunkrun.Manager() as manager, pytest.raises(chunkrun.UsageError, match="for volumes"):
        manager.run("mean7", manager.create((4, 5)))
