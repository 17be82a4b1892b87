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
