"""Managers and their grids."""

import copy

import chunkrun
import h5py
import numpy as np
import pytest
import xarray
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices
from numpy.testing import assert_array_equal
from numpy_stencils import SHIFT, heated, shifted

SHAPE = (37, 45)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(basic_indices(SHAPE), basic_indices(SHAPE))
def test_a_grid_slices_as_an_array_does(written, read):
    array = np.arange(37 * 45, dtype="i2").reshape(SHAPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunkrun._indexing, "BAND_CELLS", 30 if isinstance(read, slice) else 500)
        grid = chunkrun.Manager(tile=(8, 16)).from_array(array, "i2")
        grid[written] = array[written] = -array[written] - 1
        assert_array_equal(grid[read], array[read], strict=True)
        grid[read] = array[read] = 7
        assert_array_equal(np.asarray(grid), array, strict=True)


@pytest.mark.parametrize("key", [37, (0, -46), (0, 0, 0), [1, 2], None, 1.0, (..., ...), True])
def test_a_bad_index_is_refused(key):
    with pytest.raises(IndexError):
        chunkrun.Manager().create(SHAPE)[key]


def test_a_grid_with_no_name_is_the_field_that_it_is_in_a_job():
    manager, ones = chunkrun.Manager(), np.ones((4, 4), "f4")
    text = "init gain = 2; level = gain * level"
    assert_array_equal(chunkrun.run(text, ones)["level"], 2)
    assert_array_equal(manager.run(text, manager.from_array(ones))["level"], 2)
    with pytest.raises(chunkrun.UsageError, match="which of the fields"):
        manager.run("c = a + b", manager.from_array(ones))


def test_grids_stay_on_the_device_between_calls(noise):
    u = noise(200, 300)
    with chunkrun.Manager(device_memory="64MiB") as manager:
        grid = manager.from_array(u)
        manager.run("heat", grid, steps=3)
        before = manager.statistics().devices[0]
        for done in range(3, 12, 3):
            result = manager.run("heat", {"u": grid}, steps=3, first_step=done)
        after = manager.statistics().devices[0]
    assert (after.bytes_up, after.bytes_down) == (before.bytes_up, before.bytes_down)
    assert after.launches > before.launches
    assert result["u"] is grid
    assert grid.step == result.report.steps == 12
    assert_array_equal(grid, heated(u, 12))
    with pytest.raises(chunkrun.UsageError, match="closed"):
        manager.create(3)


def test_a_result_carries_its_other_fields_to_the_next_call(noise):
    text = "init old = u\nu = u + old\nold = u\nrecord total = grid_sum(u)"
    u = noise(6, 7)
    manager = chunkrun.Manager()
    first = manager.run(text, manager.from_array(u), steps=2, records=["total"])
    second = manager.run(text, first, steps=2, first_step=2, record={"top": "grid_max(u)"})
    assert_array_equal(first["total"], [2 * u.sum(), 3 * u.sum()])
    assert_array_equal(second["top"], [5 * u.max(), 8 * u.max()])
    assert_array_equal(second["old"], 5 * u)


def test_reductions_and_algebra(noise):
    a, b = noise(50, 60, dtype="f8") - 30, noise(50, 60, dtype="f8")
    manager = chunkrun.Manager(tile=16)
    x, y = manager.from_array(a), manager.from_array(b)
    assert (x.minimum(), x.maximum(), x.count_nonzero()) == (a.min(), a.max(), (a != 0).sum())
    assert x.summarize().std == pytest.approx(a.std())
    assert (x.dot(y), x.asum()) == ((a * b).sum(), abs(a).sum())
    assert x.nrm2() == pytest.approx(np.linalg.norm(a))
    kept = y.clone()
    y.axpy(2, x)
    y.scal(0.5)
    y.move_to_host()
    assert_array_equal(y, (2 * a + b) / 2)
    x.copy_from(kept)
    kept.fill(3)
    x.prefetch()
    assert_array_equal(x, b)
    assert (kept[...] == 3).all()


def test_grids_come_from_files_and_arrays_and_go_to_both(data, noise):
    manager = chunkrun.Manager()
    sst = manager.attach(f"{data}/sst_oisst.nc:/sst[0,0]")
    assert sst.summarize().count == 90 * 180 - 4448
    chunkrun.save("sst.nc", {"sst": sst}, compress="gzip")
    with h5py.File("sst.nc") as file:
        assert_array_equal(file["sst"], sst)
        assert file["lat"].shape == (90,)
    u = noise(20, 30, dtype="u1")
    source, target = manager.attach(u), manager.create(u.shape)
    chunkrun.run(SHIFT, source, out=target)
    assert_array_equal(target, shifted(u))
    assert np.isnan(manager.from_array(np.ma.masked_less(u, 50))[...]).sum() == (u < 50).sum()


def test_a_copy_is_decoded_converted_and_parted_from_its_array(noise):
    u = noise(20, 30) * 3
    manager = chunkrun.Manager(tile=16)
    labelled = xarray.DataArray(u, attrs={"_FillValue": 3})
    expected = [u.copy(), np.where(u == 3, np.nan, u), np.minimum(u, 255).astype("u1")]
    grids = [manager.from_array(u), manager.from_array(labelled), manager.from_array(u, "u1")]
    u[...] = -1
    for grid, cells in zip(grids, expected, strict=True):
        assert_array_equal(grid[...], cells, strict=True)


def test_a_value_is_taken_a_band_at_a_time(noise, monkeypatch):
    monkeypatch.setattr(chunkrun._indexing, "BAND_CELLS", 100)
    u, sizes = noise(20, 30), []

    class Lazy:
        shape, dtype = u.shape, u.dtype

        def __getitem__(self, key):
            sizes.append(u[key].size)
            return u[key]

    grid = chunkrun.Manager().create(u.shape)
    grid[...] = Lazy()
    assert max(sizes) <= 100
    grid[::-1] = grid
    grid[0] = u[:1]
    assert_array_equal(grid, [u[0], *u[-2::-1]])
    whole = chunkrun.Manager().create(2, "int64")
    whole.fill(2**62 + 1)
    assert whole[1, 1] == 2**62 + 1


def test_misuse_is_refused(noise):
    manager = chunkrun.Manager()
    grid = manager.create((4, 4))
    with pytest.raises(TypeError, match="from_array"):
        manager.run("heat", {"u": noise(4, 4)})
    with pytest.raises(chunkrun.UsageError, match="another manager"):
        chunkrun.Manager().run("heat", grid)
    with pytest.raises(chunkrun.UsageError, match="float32"):
        manager.run("heat", manager.create(4, "int8"))
    with pytest.raises(chunkrun.UsageError, match="clone"):
        manager.attach(grid)
    with pytest.raises(chunkrun.UsageError):
        manager.create((0, 3))
    with pytest.raises(ValueError, match="broadcast"):
        grid[:2] = np.ones(3)
    with pytest.raises(TypeError, match="cannot be pickled"):
        copy.deepcopy(grid)
