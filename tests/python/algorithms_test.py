import chunkrun
import chunkrun.xarray
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage

# A pit beside a notch in the eastern edge.
BOWL = np.array([[9, 9, 9, 9], [9, 3, 1, 4], [9, 9, 9, 9]], "int16")


def test_drain_gives_four_new_arrays():
    flow = chunkrun.drain(BOWL)
    assert [each.dtype.name for each in flow.values()] == ["float32", "uint8", "uint32", "uint32"]
    assert flow["filled"].tolist() == [[9, 9, 9, 9], [9, 4, 4, 4], [9, 9, 9, 9]]
    assert flow["direction"].tolist() == [[2, 4, 4, 4], [1, 1, 1, 0], [128, 64, 64, 64]]
    assert flow["accumulation"].tolist() == [[1, 1, 1, 1], [1, 6, 9, 12], [1, 1, 1, 1]]
    assert (flow["basins"] == 1).all()
    assert (flow.report.raised_cells, flow.report.outlets) == (2, 1)
    assert repr(flow) == "<chunkrun.Result with filled, direction, accumulation, basins>"


def test_masked_cells_stay_masked(noise):
    dem = np.ma.masked_less(noise(30, 40), 5)
    own = np.ma.zeros(dem.shape, "int64")
    flow = chunkrun.drain(dem, out={"filled": None, "direction": None, "accumulation": own})
    for cells in flow.values():
        np.testing.assert_array_equal(cells.mask, dem.mask)
    assert own[flow["direction"].filled(1) == 0].sum() == dem.count()


def test_outputs_go_to_files_and_to_arrays_of_any_type_and_layout(noise):
    dem = noise(50, 60)
    expected = chunkrun.drain(dem)
    chunkrun.run(None, dem, out="dem.zarr")
    own = np.empty((60, 50), "float32").T
    out = {"basins": "basins.nc", "accumulation": own, "direction": None}
    flow = chunkrun.drain("dem.zarr", out=out, tile=16, dtype={"direction": "int16"})
    assert flow["direction"].dtype == "int16"
    np.testing.assert_array_equal(flow["direction"], expected["direction"])
    np.testing.assert_array_equal(own, expected["accumulation"])
    np.testing.assert_array_equal(xr.load_dataset("basins.nc").basins, expected["basins"])


def test_a_data_arrays_coordinates_give_north_and_the_cells_sizes(noise):
    axes = {"y": 10.0 * np.arange(20), "x": 30.0 * np.arange(25)}
    coords = {name: (name, values, {"units": "m"}) for name, values in axes.items()}
    dem = xr.DataArray(noise(20, 25), coords, ["y", "x"], attrs={"units": "m"})
    expected = chunkrun.drain(dem.values[::-1], cell_size=(30, 10))["direction"][::-1]
    np.testing.assert_array_equal(chunkrun.drain(dem)["direction"], expected)
    flow = dem.chunkrun.drain()
    np.testing.assert_array_equal(flow.direction, expected)
    assert flow.y.equals(dem.y) and flow.filled.units == "m" and "units" not in flow.basins.attrs
    lakes = (flow.filled > dem).chunkrun.label()
    np.testing.assert_array_equal(lakes.labels, ndimage.label(flow.filled > dem)[0])


@pytest.mark.parametrize("neighbours, structure", [(None, None), (8, np.ones((3, 3)))])
def test_labels_are_scipys(noise, neighbours, structure):
    cells = noise(90, 70) > 50
    expected, count = ndimage.label(cells, structure)
    result = chunkrun.label(cells, neighbours=neighbours, tile=(16, 32))
    np.testing.assert_array_equal(result["labels"], expected)
    assert result.report.regions == count
    own = np.empty(cells.shape, "int32")
    assert chunkrun.label(cells, out=own, neighbours=neighbours)["labels"] is own
    np.testing.assert_array_equal(own, expected)


def test_an_edge_may_wrap():
    assert chunkrun.label([[1, 0, 1]], boundary="x=wrap")["labels"].tolist() == [[1, 0, 1]]


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="no option 'steps'"):
        chunkrun.drain(BOWL, steps=3)
    with pytest.raises(chunkrun.UsageError, match="cell_size"):
        chunkrun.drain(BOWL, cell_size=(1, -1))
    with pytest.raises(chunkrun.UsageError, match="Did you mean 'basins'"):
        chunkrun.drain(BOWL, out=["basin"])
    with pytest.raises(chunkrun.UsageError, match="overlaps an input"):
        chunkrun.drain(BOWL, out={"filled": BOWL})
    with pytest.raises(chunkrun.UsageError, match="4 or 8"):
        chunkrun.label(BOWL, neighbours=6)


@pytest.mark.parametrize("fold, dtype", [("mean", "f4"), ("max", "u1"), ("sum", "i8")])
def test_blocks_are_numpys_in_a_type_that_holds_them(noise, fold, dtype):
    cells = noise(3, 40, 60).astype("u1")
    coarse = chunkrun.coarsen(cells, (8, 5), with_=fold)["u"]
    expected = getattr(cells.reshape(3, 5, 8, 12, 5), fold)((2, 4)).astype(dtype)
    np.testing.assert_array_equal(coarse, expected, strict=True)


@pytest.mark.parametrize("fold, expected", [("mean", 4), ("max", 7), ("sum", 8)])
def test_a_block_of_masked_cells_is_masked(fold, expected):
    cells = np.ma.masked_equal(np.array([[0, 0, 0, 1, 0, 7]], "int16"), 0)
    assert chunkrun.coarsen(cells, 3, with_=fold)["u"].tolist() == [[None, expected]]


def test_a_coarse_data_array_has_its_blocks_coordinates_and_transform(noise):
    mapping = {"grid_mapping_name": "latitude_longitude", "GeoTransform": "0 2 0 20 0 -1"}
    coords = {
        "time": np.array(["2001-01", "2001-02"], "datetime64[ns]"),
        "y": 19.5 - np.arange(12),
        "x": 1.0 + 2 * np.arange(20),
        "spatial_ref": ((), 0, mapping),
    }
    fine = xr.DataArray(noise(2, 12, 20), coords, ["time", "y", "x"], attrs={"units": "K"})
    coarse = fine.chunkrun.coarsen((3, 4)).u
    xr.testing.assert_allclose(coarse, fine.coarsen(y=3, x=4).mean())
    assert (coarse.units, coarse.spatial_ref.GeoTransform) == ("K", "0 8 0 20 0 -3")
    assert fine.spatial_ref.GeoTransform == mapping["GeoTransform"]


def test_solve_finds_a_parabola_and_reports():
    y, x = 0.5 * np.mgrid[:40, :50]
    exact = x**2 + 2 * y**2
    start = exact.copy()
    start[1:-1, 1:-1] = 0
    inputs = {"f": np.full(exact.shape, 6.0), "u": start}
    result = chunkrun.solve("poisson", inputs, params={"dx": 0.5}, tolerance=1e-10)
    np.testing.assert_allclose(result["u"], exact, atol=1e-6)
    assert result.report.converged and result.report.residual <= 1e-10
    with pytest.warns(chunkrun.ChunkrunWarning, match="did not converge"):
        short = chunkrun.solve("poisson", inputs, max_iterations=1, tolerance=1e-12)
    assert (short.report.converged, short.report.iterations) == (False, 1)


def test_a_data_arrays_gaps_are_filled_beside_land_in_any_order():
    coords = {"lat": np.arange(6.0), "lon": np.arange(9.0)}
    full = xr.DataArray(np.tile(coords["lon"], (6, 1)), coords, name="sst", attrs={"units": "K"})
    land = full.lat + 0 * full == 5
    filled = full.where(abs(full - 4) > 2).chunkrun.solve("gap-fill", {"land": land.T}).u
    xr.testing.assert_allclose(filled, full.where(~land), atol=1e-6)
    assert filled.units == "K"


def test_mistakes_in_a_solve_or_a_coarsening_are_named():
    with pytest.raises(chunkrun.UsageError, match="gap-fill"):
        chunkrun.solve("gap_fil", BOWL)
    with pytest.raises(chunkrun.UsageError, match="needs the input u"):
        chunkrun.solve("poisson", {"f": BOWL})
    with pytest.raises(chunkrun.UsageError, match="only one is dx"):
        chunkrun.solve("poisson", BOWL, params={"dy": 2})
    with pytest.raises(chunkrun.UsageError, match="by: "):
        chunkrun.coarsen(BOWL, 0)
    with pytest.raises(chunkrun.UsageError, match="with_: "):
        chunkrun.coarsen(BOWL, 2, with_="median")
