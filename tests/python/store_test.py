"""Stores, and looking into files."""

import warnings

import chunkrun
import h5py
import numpy as np
import pytest
import xarray
import zarr
from numpy.testing import assert_array_equal
from numpy_stencils import SHIFT, shifted


@pytest.mark.parametrize(("name", "opened"), [("a.zarr", zarr.open), ("a.h5", h5py.File)])
def test_others_read_what_is_committed(name, opened):
    expected = np.full((3, 20, 30), -1, "i8")
    with chunkrun.create_store(name) as store:
        array = store.add("sea/t", expected.shape, "i8", dimensions=["k", "y", "x"], nodata=-1)
        for key, value in [(np.s_[1, ::-3, 5:9], 2**62 + 1), (np.s_[..., -1], np.arange(20))]:
            array[key] = expected[key] = value
        array.attrs.update(units="°C", levels=np.float32([1, 2]), count=3)
        del array.attrs["count"]
        store.attrs["title"] = "tides"
        assert_array_equal(store["/sea/t"][:, 1, ::-2], expected[:, 1, ::-2], strict=True)
        store.commit()
        array[...] = 0
        store.discard()
    theirs = opened(name, mode="r")
    assert_array_equal(theirs["sea/t"][...], expected, strict=True)
    assert list(theirs["sea/t"].attrs["levels"]) == [1, 2]
    with chunkrun.open_store(name) as store:
        assert (list(store), store.attrs["title"]) == (["/sea/t"], "tides")
        array = store["sea/t"]
        assert (array.attrs["units"], array.dimensions) == ("°C", ("k", "y", "x"))
        assert "count" not in array.attrs and "salt" not in store
        assert chunkrun.stats(array).missing == (expected == -1).sum()
        with pytest.raises(chunkrun.UsageError, match="not open for writing"):
            array[0] = 1
    with pytest.raises(chunkrun.UsageError, match="closed"):
        array[0]


@pytest.mark.parametrize("name", ["a.zarr", "a.h5"])
def test_attributes_that_are_not_finite_stay_numbers(name):
    given = {"gap": np.nan, "top": np.inf, "range": [-np.inf, 2.5], "words": ["NaN", "none"]}
    with chunkrun.create_store(name) as store:
        store.add("u", (2, 2), "f4").attrs.update(given)
        store.commit()
    with chunkrun.open_store(name) as store:
        for key, value in given.items():
            assert_array_equal(store["u"].attrs[key], value)


def test_closing_discards_with_a_warning_and_lets_the_next_writer_in(noise):
    u = noise(10, 10)
    xarray.Dataset({"u": (("y", "x"), u)}).to_zarr("a.zarr", consolidated=False)
    store = chunkrun.open_store("a.zarr", "write")
    with pytest.raises(chunkrun.UsageError, match="writ"):
        chunkrun.open_store("a.zarr", "write")
    store.remove("u")
    with pytest.warns(chunkrun.ChunkrunWarning, match="not committed"):
        store.close()
    with chunkrun.open_store("a.zarr", "write") as store:
        assert_array_equal(store["u"], u)


def test_stencils_run_on_a_stores_arrays(noise):
    u = noise(2, 40, 50)
    manager = chunkrun.Manager()
    with chunkrun.create_store("a.zarr") as store:
        store.add("u", u.shape, compress="zstd", chunks=(1, 16, 16))[...] = u
        chunkrun.run(SHIFT, store["u"], out=store.add("v", u.shape))
        with pytest.raises(chunkrun.UsageError, match="overlaps"):
            chunkrun.run(SHIFT, store["u"], out=store["u"])
        grid = store.attach(manager, "u", 1)
        manager.run(SHIFT, grid)
        store.write("u", grid, 0)
        store.commit()
    group = zarr.open("a.zarr")
    assert_array_equal(group["v"][...], shifted(u))
    assert_array_equal(group["u"][...], [shifted(u[1]), u[1]])


def test_a_stores_array_has_its_encoding_and_coordinates(data):
    u = np.array([[1, np.nan], [3, 4]])
    manager = chunkrun.Manager()
    with chunkrun.create_store("a.zarr") as store:
        plain, packed = (store.add(name, (2, 2), "i2", nodata=-9) for name in ("plain", "packed"))
        packed.attrs["scale_factor"] = 0.5
        chunkrun.run(None, u, out=plain)
        with pytest.raises(chunkrun.UsageError, match="packed"):
            chunkrun.run(None, plain, out=packed)
        store.write("packed", manager.attach(plain))
        assert (plain[...].tolist(), packed[...].tolist()) == ([[1, -9], [3, 4]], [[2, -9], [6, 8]])
        store.commit()
    for file in (data / "dem_trinidad.nc", data / "rasters/dem_utm_strips.tif"):
        with chunkrun.open_store(file) as store, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            array = next(array for array in store.values() if array.ndim == 2)
            ours, theirs = (chunkrun.run("terrain", z, out=["slope"]) for z in (array, file))
        assert_array_equal(ours["slope"], theirs["slope"])


def test_update_takes_an_array(noise):
    u, patch = noise(10, 10), noise(2, 3)
    with h5py.File("a.h5", "w") as file:
        file["u"] = u
    chunkrun.update("a.h5:/u[4:6, :3]", patch)
    u[4:6, :3] = patch
    with h5py.File("a.h5") as file:
        assert_array_equal(file["u"], u)


def test_info_stats_and_plot_of_a_real_file(data):
    file = data / "sst_oisst.nc"
    grids = {grid.dataset: grid for grid in chunkrun.info(file).grids}
    assert (grids["/sst"].shape, grids["/sst"].type) == ([1, 1, 90, 180], "int16")
    figures = chunkrun.stats(f"{file}:/sst")
    assert (figures.missing, figures.mean) == (4448, pytest.approx(12.99408))
    drawn = chunkrun.plot(f"{file}:/sst[0,0]", "sst.png", range=(0, "100%"), size=(500, 400))
    assert (drawn.width, drawn.height, drawn.range[0]) == (500, 400, 0)
    with pytest.raises(chunkrun.UsageError, match="force=True"):
        chunkrun.plot(np.eye(3), "sst.png")


def test_stats_and_plot_of_arrays(noise):
    u = noise(3, 20, 30)
    assert chunkrun.stats(u.T).std == pytest.approx(u.std(dtype="f8"))
    assert chunkrun.stats([[1, np.inf]]).max == np.inf
    assert np.isnan(chunkrun.stats([[np.nan]]).mean)
    assert chunkrun.stats(u[0, 0, ::-2]).max == u[0, 0, ::-2].max()
    assert chunkrun.plot(u[0, 0], "line.png", range="0,100").range == [0, 100]
    assert chunkrun.devices()[0].index == 0
