"""Rasters as inputs: their cells, their place on the ground, mosaics, and bad files."""

import os
import socket
import struct
from pathlib import Path

from harness import Scenario, h5py, main, np, xr
from rasters import UTM, gdal, noise, opened, samples, save_raster, system

same = np.testing.assert_array_equal
close = np.testing.assert_allclose


def mosaic(*sources, band='dataType="Float32"'):
    named = "".join(
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
        for source in sources
    )
    return (
        '<VRTDataset rasterXSize="30" rasterYSize="20">'
        f'<VRTRasterBand {band} band="1">{named}</VRTRasterBand></VRTDataset>'
    )


class RasterScenario(Scenario):
    def copy(self, spec, options="", **expected):
        self.chunkrun(f"run '{spec}' --steps 0 -o copy.h5:/u --force --quiet {options}", **expected)
        with h5py.File("copy.h5") as file:
            return file["u"][:]


class Samples(RasterScenario):
    def test_each_reads_as_its_readme_says_and_keeps_its_place(self):
        folder = samples(self)
        table = [line.split("|") for line in (folder / "README.md").read_text().splitlines()]
        rows = [[cell.strip() for cell in row[1:7]] for row in table if ".tif " in "".join(row[:2])]
        self.assertEqual({row[0] for row in rows}, {file.name for file in folder.glob("*.tif")})
        for name, _, missing, *figures in rows:
            with self.subTest(name):
                stats = self.report(f"stats {folder / name}")
                self.assertEqual(stats["missing"], int(missing))
                close([stats[key] for key in ("min", "max", "mean")], np.float64(figures), 2e-7)
                self.chunkrun(f"run {folder / name} --steps 0 -o copy.nc --force")
                self.chunkrun("run copy.nc --steps 0 -o copy.tif --force")
                with opened(folder / name) as old, opened("copy.tif") as new:
                    self.assertEqual((new.transform, new.crs), (old.transform, old.crs))
                    self.assertEqual(*(r.tags().get("AREA_OR_POINT") for r in (old, new)))
                    values = old.read(masked=True).T * old.scales + old.offsets
                    close(new.read().T, values.astype("f8").filled(np.nan), 1e-7)

    def test_degrees_with_no_system_are_recognised_aloud(self):
        dem = samples(self) / "dem_bonn_degrees.tif"
        slope = self.result(f"{dem} --stencil terrain", "slope", warns="look like degrees")
        close(slope.mean(), 1.35, atol=0.01)


class Cells(RasterScenario):
    def test_random_layouts_read_back(self):
        random = np.random.default_rng(20260101)

        def pick(*choices):
            return choices[random.integers(len(choices))]

        def save_at_random(file, shape):
            dtype = np.dtype(pick("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"))
            bits = random.integers(256, size=(*shape[:2], shape[2] * dtype.itemsize), dtype="u1")
            cells = noise(*shape, dtype=dtype) if dtype.kind == "f" else bits.view(dtype)
            nodata = pick({}, {"NoDataValue": 7})
            cells[:, : shape[1] // 2] = 7 if nodata else 0
            codec = pick("NONE", "NONE", "LZW", "DEFLATE", "ZSTD", "PACKBITS")
            tiled = ["TILED=YES", f"BLOCKXSIZE={pick(16, 48, 256)}", f"BLOCKYSIZE={pick(16, 512)}"]
            options = [
                f"COMPRESS={codec}",
                *pick(tiled, [], [f"BLOCKYSIZE={pick(1, 7, 1000)}"]),
                pick("INTERLEAVE=BAND", "INTERLEAVE=PIXEL"),
                pick("ENDIANNESS=LITTLE", "ENDIANNESS=BIG"),
                pick("BIGTIFF=YES", "BIGTIFF=NO"),
                pick("SPARSE_OK=YES", "SPARSE_OK=NO"),
                f"PREDICTOR={pick(1, 2) if codec in ('LZW', 'DEFLATE', 'ZSTD') else 1}",
            ]
            save_raster(file, cells, options=options, **nodata)
            # GDAL 3.6 miswrites big-endian blocks of nodata, so the file's own cells count.
            return gdal.Open(file).ReadAsArray(), options

        for trial in range(int(os.environ.get("CHUNKRUN_TEST_CASES", 4))):
            shape = (pick(1, 2, 5), *random.integers(1, pick(40, 700), 2))
            files = {f"u{index}": save_at_random(f"u{index}.tif", shape) for index in range(12)}
            sides = files["u0"][0].shape
            part = [slice(random.integers(side), None, pick(1, 1, -1, 3, -20)) for side in sides]
            part = part if trial % 2 else [slice(0, None, 1)] * len(sides)
            text = ",".join(f"{axis.start}::{axis.step}" for axis in part)
            copies = [f"{name}={name}.tif[{text}] -o {name}=copy.h5:/{name}" for name in files]
            self.chunkrun(f"run {' '.join(copies)} --steps 0 --raw --force")
            with h5py.File("copy.h5") as copy:
                for name, (cells, options) in files.items():
                    with self.subTest(trial=trial, shape=shape, options=options, part=text):
                        self.assertEqual(copy[name].dtype, cells.dtype)
                        same(copy[name], cells[tuple(part)])

    def test_odd_layouts_read_back(self):
        tall = noise(2, 2100, 9, dtype="u1")
        layouts = {
            "one_strip": (tall[0], ["BLOCKYSIZE=2100", "COMPRESS=LZW"]),
            "strip_a_band": (tall, ["BLOCKYSIZE=2100", "INTERLEAVE=BAND"]),
            "two_bits": (tall % 4, ["NBITS=2"]),
            "halves": (tall.astype("f4") / 4, ["NBITS=16", "INTERLEAVE=BAND"]),
        }
        for name, (cells, options) in layouts.items():
            save_raster(f"{name}.tif", cells, options=options)
        copies = [f"{name}={name}.tif -o {name}=copy.h5:/{name}" for name in layouts]
        self.chunkrun(f"run {' '.join(copies)} --steps 0")
        with h5py.File("copy.h5") as copy:
            for name, (cells, _) in layouts.items():
                same(copy[name], np.broadcast_to(cells, tall.shape), name)

    def test_other_formats_are_known_by_content_and_left_as_they_are(self):
        cells = noise(121, 121, dtype="u1")
        place = (10 - 1 / 240, 1 / 120, 0, 51 + 1 / 240, 0, -1 / 120)
        for driver, name, options in [
            ("GTiff", "a.nc", []),
            ("AAIGrid", "b.asc", []),
            ("ENVI", "c.bin", []),
            ("HFA", "d.img", []),
            ("PNG", "e.png", []),
            ("GRIB", "f.grb2", []),
            ("JP2OpenJPEG", "g.jp2", ["REVERSIBLE=YES", "QUALITY=100"]),
        ]:
            with self.subTest(driver):
                os.mkdir(driver)
                save_raster(f"{driver}/{name}", cells, place, "EPSG:4326", driver, options)
                before = {file: file.read_bytes() for file in Path(driver).iterdir()}
                self.chunkrun(f"run {driver}/{name} --steps 0 -o copy.tif --force")
                with opened("copy.tif") as copy:
                    same(copy.read(1), cells)
                    close(copy.transform.to_gdal(), place, atol=1e-5)
                    self.assertTrue(copy.crs.is_geographic)
                self.assertEqual(before, {f: f.read_bytes() for f in Path(driver).iterdir()})
        heights = noise(1201, 1201, dtype=">i2")
        heights[5, 5] = -32768
        heights.tofile("N50E010.hgt")
        self.check_stats("N50E010.hgt", 1, heights[heights > 0].mean())
        self.chunkrun("run ENVI/c.bin --steps 0 -o ENVI/c.hdr --force", 2, "also an input")

    def test_nodata_masks_and_packing_apply_band_by_band(self):
        cells = noise(2, 20, 30, dtype="i2")
        valid = cells[0] > 30
        save_raster("a.tif", cells, NoDataValue=7, Scale=[0.5, 2.0], Offset=[1.0, 0.0])
        unpacked = np.where(cells == 7, np.nan, (cells.T * [0.5, 2] + [1, 0]).T)
        same(self.copy("a.tif"), unpacked)
        same(self.copy("a.tif[1]"), unpacked[1])
        same(self.copy("a.tif", "--raw"), cells)
        save_raster("masked.tif", cells, mask=valid)
        same(self.copy("masked.tif"), np.where(valid, cells, np.nan))
        save_raster("alpha.tif", np.uint8([cells[0], 255 * valid]), options=["ALPHA=YES"])
        same(self.copy("alpha.tif[0]"), np.where(valid, cells[0], np.nan))
        save_raster("rounded.tif", np.float32([[np.finfo("f4").min, 3]]), NoDataValue=-3.40282e38)
        self.check_stats("rounded.tif", 1, 3)
        save_raster("vast.tif", np.int64([[2**62 + 1, 2**62]]), NoDataValue=2**62 + 1)
        self.check_stats("vast.tif", 1, 2**62)
        save_raster("unheld.tif", np.uint8([[0, 4]]), NoDataValue=-9999)
        self.check_stats("unheld.tif", 0, 2)

    def test_bands_have_names_and_units(self):
        cells = noise(2, 20, 30)
        save_raster("a.tif", cells, Description=["wind", "höhe"], UnitType=["m/s", "m"])
        same(self.copy("a.tif:/höhe"), cells[1])
        with xr.open_dataset("copy.h5") as copy:
            self.assertEqual(copy.u.units, "m")
        self.chunkrun("run a.tif --steps 0 -o a.nc")
        with xr.open_dataset("a.nc") as copy:
            self.assertEqual(copy.band_data.dims, ("band", "y", "x"))
            self.assertEqual(list(copy.band_name), ["wind", "höhe"])
            self.assertNotIn("units", copy.band_data.attrs)

    def test_every_command_takes_a_raster(self):
        save_raster("a.tif", noise(3, 20, 30), options=["COMPRESS=LZW"])
        for text in ("GeoTIFF", "3x20x30", "lzw"):
            self.assertIn(text, self.chunkrun("info a.tif").stdout)
        self.chunkrun("run a.tif --steps 0 -o a.zarr")
        self.chunkrun("diff a.tif a.zarr")
        self.chunkrun("diff a.tif[0] a.tif[1]", 1)
        self.chunkrun("plot a.tif[2] -o a.png")
        self.chunkrun("plan a.tif --stencil heat")

    def test_a_vast_sparse_file_is_read_within_a_small_budget(self):
        options = ["TILED=YES", "SPARSE_OK=YES", "COMPRESS=LZW", "BLOCKXSIZE=512", "BLOCKYSIZE=512"]
        raster = gdal.GetDriverByName("GTiff").Create("a.tif", 60000, 60000, options=options)
        raster.GetRasterBand(1).SetNoDataValue(9)
        raster.GetRasterBand(1).WriteArray(np.uint8([[2, 4]]), 50000, 50000)
        del raster
        self.check_stats("a.tif --host-memory 64MiB", 60000**2 - 2, 3)


class Ground(RasterScenario):
    def slopes(self, transform, crs, rise=1.0, warns=(), part="", **by_band):
        """Of a plane that rises eastwards by that much in each unit of x."""
        row, col = np.indices((12, 14))
        heights = rise * (transform[1] * col + transform[2] * row)
        save_raster("a.tif", heights, transform, crs, **by_band)
        command = f"run 'a.tif{part}' --stencil terrain -o slope=t.nc -o aspect=t.nc --force"
        self.chunkrun(command, warns=warns)
        with xr.open_dataset("t.nc") as result:
            return float(result.slope[2, 2]), float(result.aspect[2, 2])

    def test_cell_sizes_follow_the_transform_and_the_system(self):
        close(self.slopes(UTM, "EPSG:32632"), (45, 270))
        close(self.slopes(UTM, "EPSG:32632", part="[::2,::-3]"), (45, 270))
        close(self.slopes((0, 30, 0, 0, 0, 10), "EPSG:32632"), (45, 270))
        close(self.slopes((0, 0, 30, 0, -10, 0), "EPSG:32632"), (45, 270))
        close(self.slopes(UTM, "EPSG:2263", UnitType="US survey foot"), (45, 270))
        close(self.slopes(UTM, "EPSG:2263+6360"), (45, 270))
        close(self.slopes(UTM, "EPSG:2263", 0.3048, "has no units"), (45, 270), 1e-5)
        close(self.slopes(UTM, None, warns="taken as metres"), (45, 270))
        close(self.slopes((0, 0.5, 0, 6, 0, -0.5), None, warns="taken as metres"), (45, 270))
        at_60_north = (10, 0.001, 0, 60.0025, 0, -0.001)
        close(self.slopes(at_60_north, "EPSG:4326", 55597.54), (45, 270), 1e-6)
        close(self.slopes(at_60_north, None, 55597.54, "look like degrees"), (45, 270), 1e-6)

    def test_a_rotated_grid_has_true_slopes_and_a_warning_about_directions(self):
        cos, sin = np.cos(np.pi / 6), np.sin(np.pi / 6)
        rotated = (500000, 20 * cos, 10 * sin, 4100000, 20 * sin, -10 * cos)
        turned = "rotated by 30 degrees anticlockwise"
        close(self.slopes(rotated, "EPSG:32632", warns=turned), (45, 300))
        close(self.slopes(rotated, "EPSG:32632", warns=turned, part="[::-1,::2]"), (45, 300))

    def test_rasters_are_lined_up_or_said_to_differ(self):
        cells = noise(20, 30)
        save_raster("a.tif", cells)
        save_raster("flipped.tif", cells[::-1], (500000, 30, 0, 4099400, 0, 30))
        save_raster("shifted.tif", cells, (500030, *UTM[1:]))
        save_raster("other.tif", cells, crs="EPSG:32633")
        save_raster("rotated.tif", cells, (500000, 30, 1, 4100000, 1, -30))
        save_raster("more.tif", cells, (500000, 30, 2, 4100000, 2, -30))
        for first, second, warns in [
            ("a", "flipped", "flipped along 'y'"),
            ("a", "shifted", "differs from 'a.tif' in 'x'"),
            ("a", "other", "its coordinate system"),
            ("a", "rotated", "its rotated transform"),
            ("rotated", "more", "its rotated transform"),
            ("rotated", "rotated", ()),
        ]:
            same(self.result(f"a={first}.tif b={second}.tif --expr 'u = a - b'", warns=warns), 0)

    def test_gdal_finds_a_netcdf_copy_in_the_same_place(self):
        cells = noise(20, 30)
        for crs, transform in [
            ("EPSG:32632", UTM),
            ("EPSG:2263", (1000000, 10, 0, 200000, 0, -10)),
            ("EPSG:3035", UTM),
            ("EPSG:3857", UTM),
            ("EPSG:4326", (10, 0.25, 0, 50, 0, -0.25)),
            ("EPSG:32632", (500000, 30, 5, 4100000, 5, -30)),
        ]:
            with self.subTest(crs=crs, transform=transform):
                save_raster("a.tif", cells, transform, crs)
                self.chunkrun("run a.tif[2:,3:] --steps 0 -o a.nc --force")
                copy, window = gdal.Open("a.nc"), gdal.ApplyGeoTransform(transform, 3, 2)
                close(
                    copy.GetGeoTransform(), (window[0], *transform[1:3], window[1], *transform[4:])
                )
                self.assertTrue(system(copy.GetProjection()).IsSame(system(crs)))
                same(copy.ReadAsArray(), cells[2:, 3:])
                # libhdf5 would otherwise give the old file again.
                del copy

    def test_a_place_that_cannot_be_kept_is_named(self):
        save_raster("a.tif", noise(4, 4), None, None)
        points = [gdal.GCP(x, y, 0, x, y) for x, y in [(0, 0), (1, 0), (0, 1)]]
        gdal.Translate("points.tif", "a.tif", GCPs=points)
        self.copy("points.tif", warns="control points")


class Mosaics(RasterScenario):
    def setUp(self):
        super().setUp()
        self.cells = noise(20, 30)
        os.mkdir("parts")
        save_raster("parts/west.tif", self.cells[:, :10], NoDataValue=-1)
        save_raster("parts/east.tif", self.cells[:, 15:], (500450, *UTM[1:]), NoDataValue=-1)
        gdal.BuildVRT("parts/inner.vrt", ["parts/east.tif"])
        gdal.BuildVRT("all.vrt", ["parts/west.tif", "parts/inner.vrt"])

    def test_sources_at_any_depth_are_read_and_count_as_inputs(self):
        self.cells[:, 10:15] = np.nan
        same(self.copy("all.vrt"), self.cells)
        gdal.Warp("warped.vrt", "all.vrt", format="VRT")
        same(self.copy("warped.vrt"), self.cells)
        for top in ("all.vrt", "warped.vrt"):
            self.chunkrun(f"run {top} --steps 0 -o parts/east.tif --force", 2, "also an input")

    def test_bands_of_different_types_and_nodata_are_each_read_rightly(self):
        save_raster("a.tif", np.uint8([[1, 2]]), NoDataValue=1)
        save_raster("b.tif", np.float32([[1, 0.1]]), NoDataValue=0.1)
        gdal.BuildVRT("both.vrt", ["a.tif", "b.tif"], separate=True)
        same(self.copy("both.vrt"), [[[np.nan, 2]], [[1, np.nan]]])

    def test_a_source_that_is_missing_or_damaged_is_an_error(self):
        os.truncate("parts/east.tif", 900)
        self.chunkrun("stats all.vrt", 1, "east.tif")
        Path("parts/east.tif").write_text("no raster")
        self.chunkrun("stats all.vrt", 2, ["east.tif", "no format"])
        os.remove("parts/east.tif")
        self.chunkrun("stats all.vrt", 2, ["east.tif", "is missing"])
        Path("loop.vrt").write_text(mosaic("loop.vrt"))
        self.chunkrun("stats loop.vrt", 2, "includes itself")
        raw = mosaic("a.raw", band='dataType="Float32" subClass="VRTRawRasterBand"')
        Path("raw.vrt").write_text(raw.replace("<SimpleSource>", "").replace("</SimpleSource>", ""))
        self.cells.tofile("a.raw")
        same(self.copy("raw.vrt"), self.cells)
        os.truncate("a.raw", 2399)
        self.chunkrun("stats raw.vrt", 2, "cut short")

    def test_remote_sources_are_refused_without_a_connection(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.tif"
        Path("service.xml").write_text(
            f'<GDAL_WMS><Service name="TiledWMS"><ServerUrl>{url}</ServerUrl></Service></GDAL_WMS>'
        )
        Path("nested.vrt").write_text(mosaic(f"/vsicurl/{url}"))
        env = {"GDAL_HTTP_TIMEOUT": "1", "no_proxy": "127.0.0.1"}
        self.chunkrun("info service.xml", 2, "WMS driver", env=env)
        for source in [url, f"/vsicurl/{url}", f'NETCDF:"{url}":z', "nested.vrt", "service.xml"]:
            Path("a.vrt").write_text(mosaic("parts/west.tif", source))
            self.chunkrun("stats a.vrt", 2, "only", env=env)
        # Nothing checks this name, so only the block on GDAL's own requests can stop it.
        Path("parts/west.tif.aux.xml").write_text(
            '<PAMDataset><Metadata domain="OVERVIEWS">'
            f'<MDI key="OVERVIEW_FILE">/vsicurl/{url}</MDI></Metadata></PAMDataset>'
        )
        self.chunkrun("stats parts/west.tif", env=env)
        listener.setblocking(False)
        self.assertRaises(BlockingIOError, listener.accept)


class NetcdfMosaics(RasterScenario):
    def test_a_variable_of_a_netcdf_file_is_a_source(self):
        save_raster("a.nc", noise(20, 30), driver="netCDF")
        gdal.BuildVRT("a.vrt", ['NETCDF:"a.nc":Band1'])
        same(self.copy("a.vrt"), noise(20, 30))
        self.chunkrun("run a.vrt --steps 0 -o a.nc --force", 2, "also an input")


class BadFiles(RasterScenario):
    def refused(self, name, says, statuses=(2,)):
        """GDAL itself must print nothing."""
        result = self.attempt(f"run {name} --steps 0 -o out.tif --quiet")
        self.assertIn(result.returncode, statuses, result.stderr)
        self.assertRegex(result.stderr, rf"\Achunkrun: [^\n]*{name}[^\n]*{says}[^\n]*\n\Z")
        self.assertEqual(list(Path().glob("*out.tif*")), [])

    def test_a_truncated_file_is_never_read_as_zeros(self):
        cells = noise(200, 300, dtype="u1")
        for name, driver, options in [
            ("plain.tif", "GTiff", []),
            ("lzw.tif", "GTiff", ["COMPRESS=LZW", "TILED=YES"]),
            ("cog.tif", "COG", []),
            *((f"a.{driver}", driver, []) for driver in ("ENVI", "EHdr", "PNG", "JPEG", "AAIGrid")),
        ]:
            save_raster(name, cells, driver=driver, options=options)
            for size in (os.path.getsize(name) * 9 // 10, 100):
                with self.subTest(name, size=size):
                    os.truncate(name, size)
                    self.refused(name, "", (1, 2))

    def test_a_damaged_tile_is_named(self):
        save_raster("a.tif", noise(600, 600), options=["COMPRESS=DEFLATE", "TILED=YES"])
        raster = gdal.Open("a.tif")
        with open("a.tif", "r+b") as file:
            file.seek(int(raster.GetRasterBand(1).GetMetadataItem("BLOCK_OFFSET_2_1", "TIFF")))
            file.write(bytes(100))
        self.refused("a.tif", r"chunk at \[256, 512\]", (1,))

    def test_absurd_sizes_are_refused(self):
        def header(side, rows_in_strip, codec):
            tags = [(256, side), (257, side), (258, 8), (259, codec), (262, 1), (273, 110)]
            tags += [(278, rows_in_strip), (279, 4)]
            entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags)
            return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(8)

        for sizes, says in [
            ((2**31 - 1, 1, 1), r"2\^59"),
            ((500000, 1, 8), "damaged"),
            ((500000, 500000, 1), "ends after 114 bytes"),
        ]:
            Path("a.tif").write_bytes(header(*sizes))
            self.refused("a.tif", says, (1, 2))
        # Blocks that the header does not list must not pass for those of a sparse file.
        save_raster("a.tif", noise(600, 600), options=["TILED=YES", "COMPRESS=LZW"])
        rows, more = (struct.pack("<HHIH", 257, 3, 1, count) for count in (600, 60000))
        Path("a.tif").write_bytes(Path("a.tif").read_bytes().replace(rows, more, 1))
        self.refused("a.tif", "damaged")
        options = ["SPARSE_OK=YES", "COMPRESS=LZW", "BLOCKYSIZE=20000"]
        gdal.GetDriverByName("GTiff").Create("a.tif", 20000, 20000, 1, gdal.GDT_Float64, options)
        self.refused("a.tif", "too large to decode.*TILED=YES")

    def test_what_is_no_grid_is_explained(self):
        save_raster("a.tif", np.ones((2, 2), "c8"))
        self.refused("a.tif", "complex numbers")
        Path("a.txt").write_text("some notes")
        self.refused("a.txt", "Inputs must be .*GeoTIFF")

    def test_without_gdal_the_message_names_its_package(self):
        save_raster("a.tif", noise(2, 2))
        self.chunkrun("run a.tif --steps 0 -o a.nc")
        os.mkdir("lib")
        for name in ("libgdal.so", *(f"libgdal.so.{version}" for version in range(28, 51))):
            Path("lib", name).write_text("not a library")
        env = {"LD_LIBRARY_PATH": os.path.abspath("lib")}
        self.chunkrun("info a.tif", 2, ["a TIFF", "gdal-bin"], env=env)
        self.chunkrun("run a.nc --steps 0 -o b.tif", 2, "gdal-bin", env=env)
        self.chunkrun("run a.nc --steps 0 -o b.nc", env=env)


if __name__ == "__main__":
    main()
