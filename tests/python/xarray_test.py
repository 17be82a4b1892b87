"""The accessor keeps xarray's labels, and the library reads them as it would a file's."""

import chunkrun
import chunkrun.xarray
import numpy as np
import pandas
import pytest
import rasterio
import rioxarray
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from numpy_stencils import SHIFT, shifted


@pytest.fixture
def days(noise):
    coords = {
        "time": pandas.date_range("2020-02-28", periods=3),
        "lat": ("lat", np.linspace(50, 40, 11), {"units": "degrees_north"}),
        "lon": ("lon", np.linspace(0, 12, 13), {"units": "degrees_east"}),
        "area": (("lat", "lon"), noise(11, 13)),
        "label": ("time", ["a", "b", "é"]),
        "depth": 5,
    }
    attrs = {"units": "K", "count": 3, "flags": {"raw": True}, "levels": [1.5, 2.5]}
    return xarray.DataArray(noise(3, 11, 13), coords, ("time", "lat", "lon"), "sst", attrs)


def slope_of_plane(y_step=-10):
    """It rises 3 m in 4 to the east, in a projected system."""
    x, y = 500_005 + 10.0 * np.arange(30), 5_000_000 + y_step * np.arange(20.0)
    dem = xarray.DataArray(np.tile(7.5 * np.arange(30), (20, 1)), {"y": y, "x": x}, name="dem")
    return dem.astype("f4").assign_attrs(units="m").rio.write_crs(32632).rio.write_transform()


def test_labels_are_kept_in_memory_from_a_file_and_through_dask(days):
    days.assign_attrs(flags="none").to_netcdf("days.nc")
    with xarray.open_dataarray("days.nc") as lazy:
        for source in (days, days.chunk(time=1, lat=4), lazy):
            result = source.chunkrun.run(SHIFT)
            assert result.encoding["report"].slices == 3
            assert source is not lazy or not lazy.variable._in_memory
            expected = source.copy(data=shifted(days.values)).rename("u")
            xarray.testing.assert_identical(result["u"], expected)


def test_other_calendars_and_indexes_are_kept(days):
    noleap = xarray.date_range("2020-02-28", periods=3, calendar="noleap", use_cftime=True)
    pairs = days.expand_dims(member=[1, 2]).stack(run=["member", "time"]).transpose("run", ...)
    for source in (days.assign_coords(time=noleap), pairs, days.drop_vars(["lat", "time"])):
        expected = source.copy(data=shifted(source.values)).rename("u")
        xarray.testing.assert_identical(source.chunkrun.run(SHIFT)["u"], expected)


def test_labels_go_into_a_file(days):
    assert len(days.chunkrun.run(SHIFT, out="out.nc")) == 0
    with xarray.open_dataset("out.nc") as saved:
        xarray.testing.assert_equal(saved["u"], days.copy(data=shifted(days.values)))
        assert saved["u"].units == "K"


@pytest.mark.parametrize("transposes", [False, True])
@pytest.mark.parametrize("y_step", [10, -10])
def test_cell_sizes_and_the_crs_come_from_the_coordinates(y_step, transposes):
    dem = slope_of_plane(y_step)
    result = (dem.T if transposes else dem).chunkrun.run("terrain")
    assert_allclose(result["slope"][1:-1, 1:-1], np.degrees(np.arctan(0.75)), rtol=1e-5)
    assert_allclose(result["aspect"][1:-1, 1:-1], 270, rtol=1e-5)
    assert result["slope"].rio.crs == "EPSG:32632"
    assert result["slope"].units.startswith("degree")


def test_a_cut_and_thinned_raster_is_saved_where_it_lies():
    part = slope_of_plane()[4::2, 6::3]
    chunkrun.run(None, part, out="part.tif")
    with rasterio.open("part.tif") as raster:
        assert raster.crs == "EPSG:32632"
        assert_allclose(raster.xy(1, 2), (part.x[2], part.y[1]))
        assert_array_equal(raster.read(1), part)


@pytest.mark.filterwarnings("ignore::chunkrun.ChunkrunWarning")
def test_real_files_give_what_their_paths_do(data):
    raster = data / "rasters/dem_swiss_lzw.tif"
    for path, opened in [
        (data / "dem_trinidad.nc", lambda path: xarray.open_dataset(path)),
        (raster, lambda path: rioxarray.open_rasterio(path)[0]),
        (raster, lambda path: rioxarray.open_rasterio(path, masked=True, chunks=100)[0]),
    ]:
        expected = chunkrun.run("terrain", path, out=["slope"])["slope"]
        result = opened(path).chunkrun.run("terrain", out=["slope"])["slope"]
        assert_allclose(result, expected, atol=1e-3)


def test_a_range_that_unpacking_has_outdated_masks_nothing(data):
    with xarray.open_dataset(data / "goes_cloud_top.nc", decode_times=False) as file:
        result = file.chunkrun.run(SHIFT, {"u": "HT"})["u"]
        assert_array_equal(result, shifted(file["HT"].values))
        assert result.encoding["grid_mapping"] in result.coords


def test_a_datasets_variables_are_fields_and_are_lined_up(days):
    u = days[0].rename("u")
    dataset = xarray.Dataset({"u": u, "other": u * 2}, attrs={"title": "sums"})
    result = dataset.chunkrun.run("w = u + v", {"v": "other"})
    assert_array_equal(result["w"], 3 * u)
    assert result.title == "sums"
    bare = xarray.DataArray(days.values[0, :, :11], dims=["y", "x"])
    assert_array_equal(bare.chunkrun.run("w = u + v", {"v": bare.T})["w"], 2 * bare)
    with pytest.warns(chunkrun.ChunkrunWarning, match="flipped"):
        result = u.chunkrun.run("w = u + v", {"v": u[::-1].T})
    xarray.testing.assert_equal(result["w"], 2 * u)
    with pytest.raises(chunkrun.UsageError, match="Say which"):
        dataset.rename(u="one").chunkrun.run(SHIFT)


def test_an_outputs_labels_must_agree_and_its_nodata_is_declared(days):
    u = days[0].where(days[0] > 5)
    for target in (xarray.zeros_like(u)[::-1], xarray.zeros_like(u[:, :11]).T):
        with pytest.raises(chunkrun.UsageError, match="other coordinates"):
            chunkrun.run(None, u[:, : target.sizes["lon"]], out=target)
    assert_array_equal(chunkrun.run(None, u, out=xarray.zeros_like(u))["u"], u)
    stored = u.chunkrun.run(None, dtype="int16", nodata=-99)
    assert stored["sst"].dtype == "int16"
    assert_array_equal(xarray.decode_cf(stored)["sst"], u)


def test_a_slice_of_a_rotated_raster_keeps_its_place(data):
    part = rioxarray.open_rasterio(data / "rasters/rotated_point.tif")[0, 2:10:2, 3:9]
    chunkrun.run(None, part, out="part.tif")
    with rasterio.open("part.tif") as raster:
        assert_allclose(raster.xy(3, 4), (part.xc[3, 4], part.yc[3, 4]), atol=1e-6, rtol=0)


def test_snapshots_and_records_have_a_step_axis(days):
    result = days[0].chunkrun.run(SHIFT, steps=4, every=2, record="top = grid_max(u)")
    assert result["u"].dims[1:] == ("lat", "lon")
    assert result["u"].step.values.tolist() == [2, 4]
    assert result["top"].top_step.values.tolist() == [1, 2, 3, 4]
    forecast = days[0].assign_coords(step=3).chunkrun.run(SHIFT, steps=2, record="top=grid_max(u)")
    assert forecast["top"].shape == (2,)
    assert_array_equal(result["top"], [shifted(days[0].values, n).max() for n in (1, 2, 3, 4)])
