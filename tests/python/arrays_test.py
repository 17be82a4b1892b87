"""Arrays of every kind as inputs and outputs."""

import os
import threading

import chunkrun
import dask.array
import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from numpy_stencils import SHIFT, shifted

TYPES = ["u1", "i1", "<u2", ">i2", "i4", ">u4", "i8", "u8", "f2", "f4", ">f4", "f8", ">f8"]
SMALL = {"device_memory": "256KiB", "host_memory": "1MiB"}


class Counted:
    """Has only what the interface asks for, and counts the reads of each cell."""

    def __init__(self, cells, chunks=None):
        self.cells, self.shape, self.dtype, self.chunks = cells, cells.shape, cells.dtype, chunks
        self.reads = np.zeros(cells.shape, int)
        self.keys = []
        self.is_in_use = threading.Lock()

    def __getitem__(self, key):
        assert self.is_in_use.acquire(blocking=False), "two threads are in it"
        self.reads[key] += 1
        self.is_in_use.release()
        return self.cells[key]

    def __setitem__(self, key, value):
        self.keys.append(key)
        self.cells[key] = value


@st.composite
def holders(draw, shape, types):
    """A function that gives an array of that shape, of any kind and layout, with those cells."""
    dtype = np.dtype(draw(st.sampled_from(types)))
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in shape]
    chunks = tuple(draw(st.integers(1, side + 2)) for side in shape)
    kind = draw(st.sampled_from(["strided", "strided", "unaligned", "sliced", "chunked"]))

    def hold(cells):
        sides = [shape[axis] * abs(steps[axis]) for axis in order]
        offset = int(kind == "unaligned")
        memory = bytearray(offset + int(np.prod(sides)) * dtype.itemsize)
        whole = np.frombuffer(memory, dtype, offset=offset).reshape(sides)
        view = whole.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)]
        view[...] = cells
        if kind in ("sliced", "chunked"):
            return Counted(view, chunks if kind == "chunked" else None), view
        return view, view

    return hold


@settings(
    max_examples=2000 if "CHUNKRUN_TEST_FULL" in os.environ else 80,
    derandomize=True,
    deadline=None,
    database=None,
)
@given(st.data())
def test_any_layout_under_any_schedule_gives_numpys_bits(data):
    leading = data.draw(st.lists(st.integers(1, 3), max_size=2))
    shape = (*leading, data.draw(st.integers(1, 70)), data.draw(st.integers(1, 70)))
    cells = np.random.default_rng(shape).integers(0, 50, shape)
    source, view = data.draw(holders(shape, TYPES))(cells)
    target, result = data.draw(holders(shape, TYPES))(0)
    options = data.draw(st.sampled_from([{}, SMALL, {"tile": (16, 32)}, {"devices": [0, 0]}]))
    chunkrun.run(SHIFT, source, out=target, kernel="general", **options)
    expected = shifted(view)
    assert_array_equal(result, np.rint(expected) if result.dtype.kind in "iu" else expected)
    assert_array_equal(view, cells)


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "f2", "f4", "i4", "u8", "f8"])
def test_the_result_is_float32_unless_the_input_needs_more(noise, dtype):
    u = noise(5, 6, dtype=dtype)
    result = chunkrun.run(SHIFT, u)["u"]
    assert result.dtype == np.promote_types(dtype, "float32")
    assert_array_equal(result, shifted(u))


def test_a_copy_keeps_every_bit():
    u = np.array([[2**63 - 1, -(2**63)], [2**53 + 1, 0]])
    assert_array_equal(chunkrun.run(None, u.T)["u"], u.T, strict=True)


def test_broadcast_arrays_and_lists_are_inputs(noise):
    u = np.broadcast_to(noise(6), (4, 6))
    assert_array_equal(chunkrun.run(SHIFT, u)["u"], shifted(u))
    assert_array_equal(chunkrun.run(SHIFT, u.tolist())["u"], shifted(u))


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_masked_cells_are_missing_and_the_result_is_masked(noise, dtype):
    u = np.ma.masked_less(noise(40, 50, dtype=dtype), 5)
    before = u.copy()
    expected = shifted(u.astype("f4").filled(np.nan))
    given = np.ma.zeros(u.shape)
    whole = chunkrun.run(SHIFT, u, out=np.ma.zeros(u.shape, "i2"))["u"]
    assert_array_equal(whole.astype("f4").filled(np.nan), np.rint(expected))
    for result in (chunkrun.run(SHIFT, u)["u"], chunkrun.run(SHIFT, u, out=given)["u"]):
        assert_array_equal(result.mask, np.isnan(expected))
        assert_array_equal(result.filled(np.nan), expected)
    assert_array_equal(u.data, before.data)
    rounded = chunkrun.run(SHIFT, u, dtype="int16", nodata=-1)["u"]
    assert_array_equal(rounded.mask, np.isnan(expected))
    assert_array_equal(rounded.data, np.nan_to_num(np.rint(expected), nan=-1).astype("i2"))


def test_integers_need_a_nodata_for_missing_cells_and_warn_if_they_saturate():
    u = np.array([[1, np.nan, 300, 300]], "f4")
    with pytest.raises(chunkrun.IoError, match="missing cells.*nodata"):
        chunkrun.run(SHIFT, u, dtype="uint8")
    with pytest.warns(chunkrun.ChunkrunWarning) as caught:
        result = chunkrun.run(SHIFT, u, dtype="uint8", nodata=0)
    assert "2 cells of 'u' were outside the range of uint8" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert result["u"].tolist() == [[0, 0, 255, 255]]
    assert result.report.saturated_cells == 2


def test_each_chunk_is_read_once_and_written_whole(noise):
    u = Counted(noise(2, 1000, 1100), chunks=(1, 300, 500))
    out = Counted(np.zeros(u.shape, "f4"), chunks=(1, 150, 70))
    result = chunkrun.run(SHIFT, u, out=out, device_memory="2MiB", host_memory="8MiB")
    assert result.report.plan.windows > 1
    assert_array_equal(out.cells, shifted(u.cells))
    assert u.reads.max() == 1
    assert all(rows.start % 150 == 0 and cols.start % 70 == 0 for _, rows, cols in out.keys)


def test_h5py_zarr_dask_and_netcdf4_stream_in_and_out(noise):
    u = noise(3, 150, 170)
    with h5py.File("a.h5", "w") as h5, netCDF4.Dataset("a.nc", "w") as nc:
        for name, side in zip("tyx", u.shape, strict=True):
            nc.createDimension(name, side)

        def arrays(name):
            return [
                h5.create_dataset(name, u.shape, "f4", chunks=(2, 40, 40), compression="gzip"),
                zarr.create_array(f"{name}.zarr", shape=u.shape, chunks=(2, 50, 33), dtype="f4"),
                zarr.create_array(
                    {}, shape=u.shape, chunks=(1, 25, 25), shards=(3, 75, 50), dtype="f8"
                ),
                nc.createVariable(name, "f4", tuple("tyx"), zlib=True),
            ]

        sources = arrays("in")
        for source in sources:
            source[...] = u
        pairs = zip(sources, arrays("out"), strict=True)
        for source, target in [*pairs, (dask.array.from_array(u, (1, 64, 90)) * 1, u * 0)]:
            assert chunkrun.run(SHIFT, source, out=target, steps=2, **SMALL)["u"] is target
            assert_array_equal(target[...], shifted(u, 2))


def test_dask_takes_turns_with_an_array_that_is_not_thread_safe(noise):
    shared = Counted(noise(300, 300))

    class Output(Counted):
        def __setitem__(self, key, value):
            shared[key]
            super().__setitem__(key, value)

    out = Output(np.zeros((300, 300), "f4"))
    source = dask.array.from_array(shared, 300, name=False, meta=np.empty((0, 0), "f4"))
    chunkrun.run(SHIFT, source, out=out, **SMALL)
    assert_array_equal(out.cells, shifted(shared.cells))


def test_chunks_that_cannot_be_cached_get_a_warning():
    u = Counted(np.zeros((3000, 3000), "f4"), chunks=(3000, 3000))
    with pytest.warns(chunkrun.ChunkrunWarning, match="too large to cache"):
        chunkrun.stats(u, host_memory="16MiB")


def test_a_packed_netcdf4_variable_has_the_values_of_its_file(data):
    with netCDF4.Dataset(data / "sst_oisst.nc") as file:
        result = chunkrun.run(SHIFT, file["sst"])["u"]
        assert_array_equal(result.filled(np.nan), shifted(file["sst"][...].filled(np.nan)))


def test_a_memmap_takes_no_more_memory_for_being_larger(script):
    peaks = script(f"""
        import threading, time
        def anonymous():
            return int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0]) >> 10
        for rows in (1024, 1024, 16384):
            u = np.memmap("u.bin", "f4", "w+", shape=(rows, 4096))
            out = np.memmap("out.bin", "f4", "w+", shape=u.shape)
            u[:] = np.arange(4096)
            seen, is_over = [anonymous()], threading.Event()
            def watch():
                while not is_over.wait(0.005):
                    seen.append(anonymous())
            watcher = threading.Thread(target=watch)
            watcher.start()
            chunkrun.run({SHIFT!r}, u, out=out, device_memory="8MiB", host_memory="8MiB")
            is_over.set()
            watcher.join()
            assert (out[:, :-1] == np.arange(4095) * 1.5 + 1).all()
            print(max(seen) - seen[0])
    """).split()
    # The larger is 256 MiB. The first run may compile.
    assert int(peaks[2]) < 48


@pytest.mark.parametrize("stage", ["read", "write"])
@pytest.mark.parametrize("nth", [1, 2, 7])
def test_an_arrays_own_exception_comes_through(noise, stage, nth):
    calls = iter(range(1, 10**6))

    class Failing(Counted):
        def __getitem__(self, key):
            if stage == "read" and key[0].stop > 0 and next(calls) == nth:
                raise KeyError("the disk has gone")
            return super().__getitem__(key)

        def __setitem__(self, key, value):
            if stage == "write" and next(calls) == nth:
                raise KeyError("the disk has gone")

    u = noise(100, 100)
    out = {"u": Failing(u.copy())} if stage == "write" else "out.h5"
    with pytest.raises(KeyError, match="the disk has gone"):
        chunkrun.run(SHIFT, Failing(u), out=out, tile=32)
    assert os.listdir() == []
    assert_array_equal(chunkrun.run(SHIFT, u, tile=32)["u"], shifted(u))


def test_an_output_may_not_overlap_an_input(noise):
    u = noise(8, 8)
    np.save("u.npy", u)
    stored = zarr.create_array("u.zarr", data=u)
    with h5py.File("u.h5", "w") as file:
        file["u"] = u
        for source, target in [
            (u, u),
            (u[:4], u[3:7]),
            (np.load("u.npy", "r"), np.load("u.npy", "r+")),
            (file["u"], file["u"]),
            (xarray.DataArray(u)[1:], xarray.DataArray(u)[:-1]),
            (chunkrun.Manager().attach(u), u),
        ]:
            with pytest.raises(chunkrun.UsageError, match="overlaps an input"):
                chunkrun.run(SHIFT, source, out=target)
        for source, target in [
            (stored, zarr.open_array(os.path.abspath("u.zarr"))),
            ("u.zarr", stored),
            (stored, "u.zarr"),
            (file["u"], "u.h5"),
            (np.load("u.npy", "r"), "u.npy"),
        ]:
            with pytest.raises(chunkrun.UsageError, match="an input, and inputs are never"):
                chunkrun.run(SHIFT, source, out=target, force=True)
    expected = shifted(u[:, ::2])
    chunkrun.run(SHIFT, u[:, ::2], out=u[:, 1::2])
    assert_array_equal(u[:, 1::2], expected)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (np.zeros(5), None, "two"),
        (np.float32(1), None, "two"),
        (np.zeros((0, 5)), None, "each side must be"),
        (np.zeros((2, 2), complex), None, "real numbers"),
        (np.zeros((2, 2), np.longdouble), None, "up to 64 bits"),
        (np.zeros((2, 2), "datetime64[s]"), None, "real numbers"),
        ([["a", "b"]], None, "real numbers"),
        (np.zeros((2, 3)), np.zeros((3, 2)), "is 2x3, but its array is 3x2"),
        (np.zeros((2, 3)), np.broadcast_to(np.zeros(3), (2, 3)), "read-only"),
    ],
)
def test_what_is_no_grid_is_refused(source, target, message):
    with pytest.raises(chunkrun.UsageError, match=message):
        chunkrun.run(SHIFT, source, out=target)
