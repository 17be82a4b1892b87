"""Jobs between Zarr stores that xarray writes, and that it, zarr-python and TensorStore read."""

import json
import os
from pathlib import Path

from newer_tools import ZarrScenario, main, np, save_h5, xr, zarr

# isort: split
import rasterio
import rioxarray  # noqa: F401


def ocean():
    cells = np.random.default_rng(1).uniform(-2, 30, (3, 20, 30)).round(2)
    cells[:, 4:6, 7] = np.nan
    coordinates = {
        "time": np.array(["2020-01-01", "2020-01-02", "2020-01-04"], "M8[ns]"),
        "y": 5e6 - 30.0 * np.arange(20),
        "x": 4e5 + 30.0 * np.arange(30),
        "label": ("time", ["a", "b\N{DEGREE SIGN}", "ccc"]),
        "depth": 2.5,
    }
    attributes = {"units": "degC", "note": 'a "NaN" \\ \n'}
    sst = xr.DataArray(cells, coordinates, ("time", "y", "x"), attrs=attributes)
    return sst.rio.write_crs(32633).to_dataset(name="sst").assign_attrs(title="sea")


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Outputs(ZarrScenario):
    def test_cells_coordinates_and_place_pass_between_versions(self):
        data = ocean()
        packing = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}
        data.sst.encoding |= packing
        for version, to, codec in [(2, "zarr", "zstd"), (3, "zarr2", "gzip"), (3, "zarr", "none")]:
            data.to_zarr("in.zarr", mode="w", zarr_format=version)
            options = f"--format {to} --compress {codec} --precision float64 --force"
            self.chunkrun(f"run in.zarr --steps 0 -o out.zarr {options}")
            for consolidated in (True, False):
                out = xr.open_zarr("out.zarr", consolidated=consolidated, decode_coords="all")
                np.testing.assert_allclose(out.sst, data.sst, atol=1e-9)
                for name in ("time", "y", "x", "label", "depth"):
                    self.assertEqual(out[name].values.tolist(), data[name].values.tolist())
                self.assertEqual(bool(out.sst.attrs.pop("_CRS", None)), to == "zarr2")
                self.assertEqual(out.sst.attrs, {"units": "degC", "note": data.sst.note})
                self.assertEqual(out.title, "sea")
                self.assertEqual(out.sst.rio.crs, data.sst.rio.crs)
                self.assertEqual(out.sst.rio.transform(), data.sst.rio.transform())
            np.testing.assert_array_equal(self.tensorstore("out.zarr/sst").read().result(), out.sst)
        self.chunkrun("run in.zarr:/sst[0] --steps 0 -o flat.zarr --format zarr2")
        with rasterio.open('ZARR:"flat.zarr":/sst') as raster:
            self.assertEqual(raster.crs, data.sst.rio.crs)
            self.assertEqual(raster.transform, data.sst.rio.transform())
        self.chunkrun("run in.zarr/sst --steps 0 -o out.nc")
        self.assertEqual(xr.open_dataset("out.nc").x.values.tolist(), data.x.values.tolist())

    def test_gdals_coordinate_system_is_carried(self):
        place = {"crs": "EPSG:2056", "transform": rasterio.Affine(2, 0, 26e5, 0, -2, 12e5)}
        with rasterio.open("a.zarr", "w", "Zarr", 5, 4, 1, dtype="int16", **place) as raster:
            raster.write(np.ones((1, 4, 5), "i2"))
        self.chunkrun("run a.zarr --steps 0 -o a.nc:/a")
        with rasterio.open("netcdf:a.nc:a") as raster:
            self.assertEqual(raster.crs, place["crs"])
            self.assertEqual(raster.transform, place["transform"])

    def test_zeros_and_missing_cells_stay_apart(self):
        cells = np.zeros((600, 700), "f4")
        cells[300:] = np.nan
        cells[0, 0] = 255
        save_h5("in.h5", cells)
        for to in ("zarr", "zarr2"):
            for dtype in ("float32", "uint8", "int16 --nodata -1"):
                options = f"--format {to} --dtype {dtype} --force"
                self.chunkrun(f"run in.h5 --steps 0 -o out.zarr {options}")
                np.testing.assert_array_equal(xr.open_zarr("out.zarr").u, cells)
                self.chunkrun("diff in.h5 out.zarr")

    def test_snapshots_and_traces_that_a_stop_test_cuts_short(self):
        save_h5("in.h5", np.zeros((9, 11), "f4"))
        job = "run in.h5 --expr 'u = u + 1' --until 'max(u) >= 6' --check-every 2 --every 2"
        for to in ("zarr", "zarr2"):
            self.chunkrun(f"{job} --receivers r=u[1,:] -o o.zarr -o r=o.zarr --format {to} --force")
            out = xr.open_zarr("o.zarr")
            self.assertEqual(out.u[:, 8, 10].values.tolist(), [2, 4, 6])
            self.assertEqual(out.r[:, 10].values.tolist(), [1, 2, 3, 4, 5, 6])

    def test_many_chunks_go_in_few_shards(self):
        self.chunkrun("generate -o big.zarr --shape 4500x4200 --expr row+col --compress zstd")
        self.assertLess(len(files_in("big.zarr")), 20)
        expected = np.add.outer(np.arange(4500, dtype="f4"), np.arange(4200, dtype="f4"))
        np.testing.assert_array_equal(zarr.open("big.zarr")["u"][...], expected)
        np.testing.assert_array_equal(self.tensorstore("big.zarr/u").read().result(), expected)

        slices = np.arange(3000 * 6, dtype="i4").reshape(3000, 2, 3)
        save_h5("slices.h5", slices)
        self.chunkrun("run slices.h5 --steps 0 -o slices.zarr")
        self.assertLess(len(files_in("slices.zarr")), 5)
        np.testing.assert_array_equal(self.tensorstore("slices.zarr/u").read().result(), slices)

        self.chunkrun("generate -o sparse.zarr --shape 100000x100000 --expr 0")
        self.assertLess(sum(map(len, files_in("sparse.zarr").values())), 10000)
        self.assertEqual(xr.open_zarr("sparse.zarr").u[99999, 99999], 0)

    def test_only_a_store_is_replaced_and_never_an_input(self):
        save_h5("in.h5", np.ones((4, 4)))
        copy = "run in.h5 --steps 0 --force -o"
        self.chunkrun(f"{copy} a.zarr/")
        before = files_in("a.zarr")
        self.chunkrun("run in.h5 --steps 0 -o a.zarr", status=2, says="--force")
        for output in ("a.zarr", "a.zarr:/v", "a.zarr/v.zarr", "a.zarr/u/x.h5"):
            self.chunkrun(f"run a.zarr/u --steps 0 --force -o {output}", status=2, says="an input")
        self.chunkrun(f"{copy} a.zarr/v.zarr", status=2, says="in another Zarr store")
        for folder in ("a.zarr/saves", "new.zarr/saves"):
            job = f"run a.zarr --stencil heat -o new.zarr --checkpoint {folder}"
            self.chunkrun(job, status=2, says="cannot keep checkpoints in")
        self.chunkrun(f"{copy} b.zarr:/../../out", status=2, says="outside the store")
        self.assertEqual(files_in("a.zarr"), before)

        Path("mine.zarr").mkdir()
        Path("mine.zarr/zarr.json").write_text("{}")
        self.chunkrun(f"{copy} mine.zarr", status=2, says="is not a Zarr store")
        self.chunkrun(f"{copy} old.zarr --format hdf5")
        self.assertTrue(Path("old.zarr").read_bytes().startswith(b"\x89HDF"))
        self.chunkrun(f"{copy} old.zarr")
        self.chunkrun(f"{copy} a.zarr:/other")
        self.assertEqual(list(zarr.open("a.zarr")), ["other"])
        self.assertEqual(sorted(os.listdir()), ["a.zarr", "in.h5", "mine.zarr", "old.zarr"])

    def test_a_full_disk_leaves_the_old_store(self):
        self.chunkrun("generate -o a.zarr --shape 300x300 --expr 1")
        before = files_in(".")
        noise = "generate -o a.zarr --force --shape 300x300 --noise uniform"
        self.chunkrun(noise, status=1, says="File too large", shell="ulimit -f 100")
        self.assertEqual(files_in("."), before)


class BadInputs(ZarrScenario):
    def make(self, **options):
        array = zarr.create_array(
            "a.zarr", name="u", shape=(40, 40), dtype="f4", overwrite=True, **options
        )
        array[...] = np.random.default_rng(1).random((40, 40))

    def test_a_damaged_chunk_or_shard_is_named(self):
        for options in ({"compressors": None}, {}, {"shards": (40, 40), "compressors": None}):
            for damage in (lambda old: old[:-9], lambda old: b"", lambda old: old + b"more"):
                self.make(chunks=(20, 20), **options)
                chunk = Path("a.zarr/u/c/0/0")
                chunk.write_bytes(damage(chunk.read_bytes()))
                self.chunkrun("stats a.zarr", status=1, says="'u/c/0/0'")
        self.make(compressors=zarr.codecs.Crc32cCodec())
        chunk.write_bytes(b"\xff" + chunk.read_bytes()[1:])
        self.chunkrun("stats a.zarr", status=1, says="checksum is wrong")
        chunk.unlink()
        chunk.symlink_to("nowhere")
        self.chunkrun("stats a.zarr", status=1, says="link to nothing")
        chunk.unlink()
        os.mkfifo(chunk)
        self.chunkrun("stats a.zarr", status=1, says="not an ordinary file")

    def test_metadata_that_cannot_be_followed_is_refused_by_its_fault(self):
        def grid(*sides):
            return {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": sides}}}

        self.make()
        file = Path("a.zarr/u/zarr.json")
        sound = json.loads(file.read_text())
        for change, cause in [
            ({"codecs": [{"name": "bytes"}, {"name": "numcodecs.zfpy"}]}, "the codec 'zfpy'"),
            ({"shape": [2**62, 2**62]}, "2^40"),
            ({"shape": [2**20, 2**20]} | grid(1, 1), "2^28"),
            ({"shape": [-1, 4]}, "its shape"),
            (grid(0, 4), "shape of chunks"),
            (grid(2**40, 2**40), "2^59"),
            (grid(2**20, 2**20), "room to decode"),
            ({"data_type": "complex64"}, "'complex64'"),
            ({"fill_value": "many"}, "fill_value"),
            ({"future": {}}, "the extension 'future'"),
            ({"attributes": json.loads('{"a":' * 99 + "1" + "}" * 99)}, "nested"),
        ]:
            file.write_text(json.dumps(sound | change))
            self.chunkrun("stats a.zarr", status=2, says=cause)
        file.write_text(json.dumps(sound)[:-20])
        self.chunkrun("stats a.zarr", status=2, says="valid JSON")

    def test_names_and_links_do_not_reach_outside(self):
        self.make()
        zarr.create_group("b.zarr")
        Path("b.zarr/u").symlink_to("../a.zarr/u")
        for name in ("b.zarr:/../a.zarr/u", "b.zarr:/u"):
            self.chunkrun(f"stats {name}", status=2, says="outside the store")
            self.chunkrun(f"update {name} --from a.zarr", status=2, says="outside the store")

    def test_an_absurd_coordinate_is_left_out(self):
        for name, chunks in (("x", (1,)), ("u", (1, 2**20))):
            axes = ("y", "x")[-len(chunks) :]
            shape = (1, 2**23)[-len(chunks) :]
            zarr.create_array(
                "a.zarr", name=name, shape=shape, chunks=chunks, dtype="u1", dimension_names=axes
            )
        self.chunkrun("run a.zarr --steps 0 -o b.zarr", warns="lack the coordinates 'x'")

    def test_a_fill_that_looks_like_a_marker_gets_a_warning(self):
        zarr.create_array("a.zarr", shape=(4, 4), dtype="f4", fill_value=-9999)
        self.check_stats("a.zarr", 0, -9999, warns="no _FillValue")


class Updates(ZarrScenario):
    def test_values_are_packed_and_all_else_is_kept(self):
        data = ocean().assign(other=("x", np.arange(30)))
        data.attrs["limit"] = float("inf")
        data.sst.encoding |= {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}
        patch = (data.sst[1, 2:9, 5:20] + 1).isel(y=slice(None, None, -1))
        patch.drop_encoding().to_netcdf("patch.nc")
        expected = data.copy(deep=True)
        expected.sst[1, 2:9, 5:20] += 1
        data.to_zarr("2.zarr", zarr_format=2)
        data.to_zarr("3.zarr")
        data.to_netcdf("plain.nc")
        data.sst.encoding |= {"zlib": True, "fletcher32": True, "chunksizes": (2, 7, 7)}
        data.to_netcdf("gzip.nc")
        for name in ("2.zarr", "3.zarr", "plain.nc", "gzip.nc"):
            self.chunkrun(f"update {name}:/sst[1,2:9,5:20] --from patch.nc", warns="flipped")
            with xr.open_dataset(name, decode_coords="all") as result:
                xr.testing.assert_allclose(result, expected)
                self.assertEqual(result.attrs, data.attrs)
        self.assertEqual(len(os.listdir()), 5)

    def test_a_value_that_does_not_fit_changes_nothing(self):
        array = zarr.create_array("a.zarr", shape=(2, 3), chunks=(1, 1), dtype="i2")
        before = files_in("a.zarr")
        for name, value, cause in [("big", 4e4, "outside the range"), ("nan", np.nan, "_Fill")]:
            save_h5(f"{name}.h5", [[1, 2, 3], [4, 5, value]])
            self.chunkrun(f"update a.zarr --from {name}.h5", status=2, says=cause)
        self.chunkrun("update a.zarr[:,0] --from big.h5:/u[0]", status=2, says="Slice one")
        self.assertEqual(files_in("a.zarr"), before)
        save_h5("half.h5", [2.5, 3.5])
        self.chunkrun("update a.zarr[:,0] --from half.h5", warns="rounded")
        self.chunkrun("update a.zarr[0,2] --from a.zarr[1,0]")
        self.assertEqual(array[...].tolist(), [[2, 0, 4], [4, 0, 0]])

    def test_a_line_is_lined_up_and_units_are_compared(self):
        data = ocean()
        data.to_zarr("a.zarr")
        other = (data + 1).isel(y=slice(None, None, -1))
        other["time"] = data.time + np.timedelta64(99, "D")
        other.sst.attrs["units"] = "K"
        other.to_netcdf("b.nc")
        column = "update a.zarr:/sst[0,:,3] --from b.nc:/sst[0,:,3]"
        self.chunkrun(column, warns=["flipped", "not converted"])
        np.testing.assert_array_equal(xr.open_zarr("a.zarr").sst[0, :, 3], data.sst[0, :, 3] + 1)
        self.chunkrun("update a.zarr:/time --from b.nc:/time", status=2, says="the same units")

    def test_a_group_named_as_the_store_leads_to_its_own_array(self):
        inner, outer = (
            zarr.create_array("a.zarr", name=name, shape=(1, 1), dtype="i2")
            for name in ("g/g/u", "g/u")
        )
        save_h5("one.h5", [[1]])
        self.chunkrun("update a.zarr/g:/u --from one.h5")
        self.assertEqual((inner[0, 0], outer[0, 0]), (0, 1))

    def test_protected_files_stay_so(self):
        zarr.create_array("a.zarr", name="u", shape=(2, 2), chunks=(1, 2), dtype="i2")[...] = 5
        save_h5("ones.h5", np.ones((2, 2)))
        os.chmod("a.zarr/u/c/0/0", 0o600)
        os.chmod("a.zarr/u/c/1", 0o555)
        before = files_in("a.zarr")
        plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
        self.chunkrun("update a.zarr --from ones.h5", status=1, says="u/c/1", launcher=plain_user)
        self.assertEqual(files_in("a.zarr"), before)
        os.chmod("a.zarr/u/c/1", 0o755)
        self.chunkrun("update a.zarr --from ones.h5")
        self.assertEqual(os.stat("a.zarr/u/c/0/0").st_mode & 0o777, 0o600)

    def test_long_integers_pass_between_fill_values_exactly(self):
        array = zarr.create_array("a.zarr", shape=(1, 2), dtype="i8", attributes={"_FillValue": 7})
        save_h5("in.h5", [[2**62 + 1, -1]], attributes={"_FillValue": -1})
        self.chunkrun("update a.zarr --from in.h5")
        self.assertEqual(array[...].tolist(), [[2**62 + 1, 7]])


if __name__ == "__main__":
    main()
