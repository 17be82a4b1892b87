"""`solve`, against direct solves, between files that other programs write and read."""

from pathlib import Path

from harness import IS_FULL_RUN, Scenario, main, np, references, save_h5, xr
from rasters import UTM, noise, opened, samples, save_raster


def hills(rows, cols):
    y, x = np.mgrid[:rows, :cols]
    return 500 + 20 * np.sin(x / 30) * np.cos(y / 45) + 0.1 * x


class Solving(Scenario):
    def solve(self, arguments, dtype="f4", expected=None, **inputs):
        references.write("in.nc", **{name: np.asarray(v, dtype) for name, v in inputs.items()})
        words = " ".join(f"{name}=in.nc:/{name}" for name in inputs)
        report = self.report(f"solve {arguments} {words} -o out.nc --force", **expected or {})
        self.assertLessEqual(report["iterations"], 25)
        self.assertEqual(report["converged"], report["residual"] <= 1e-8)
        return references.read("out.nc", "u"), report

    def check(self, got, solution):
        spread = np.nanmax(solution) - np.nanmin(solution)
        np.testing.assert_allclose(got, solution, rtol=0, atol=1e-5 * spread)

    def test_clouds_over_a_real_sea_are_filled_as_by_a_direct_solve(self):
        sea = xr.load_dataset(samples(self).parent / "sst_oisst.nc").sst
        cloudy = sea.where(np.cos(sea.lon / 19) * np.sin(sea.lat / 11 + 1) < 0.3)
        cloudy.encoding = sea.encoding
        cloudy.to_netcdf("cloudy.nc")
        # One mask, upside down, serves the slices.
        land = sea.isnull()[0, 0].astype("i1")
        land[::-1].to_netcdf("land.nc")
        command = "solve gap-fill land=land.nc cloudy.nc -o out.nc --boundary x=wrap"
        report = self.report(command, warns="land.nc")
        filled = xr.load_dataset("out.nc").sst
        given = cloudy.values[0, 0].astype("f8")
        solution = references.laplace_fill(given, land.values)
        self.check(filled[0, 0], solution)
        self.assertEqual(report["unknown_cells"], (np.isnan(given) & ~np.isnan(solution)).sum())
        self.assertGreater(report["unknown_cells"], 2000)
        self.assertEqual((filled.dims, filled.units), (sea.dims, sea.units))
        self.assertTrue(filled.lat.equals(sea.lat))

    def test_nothing_crosses_an_isthmus_and_a_lake_stays_missing(self):
        row, col = np.mgrid[:101, :131]
        shore = 41 + row // 2
        pond = np.maximum(abs(row - 80), abs(col - 20))
        land = (col == shore) | (pond == 5)
        u = np.full(land.shape, np.nan)
        u[0, 0], u[-1, -1] = 30, -2
        got, report = self.solve("gap-fill --tile 32x64", u=u, land=land)
        self.check(got, np.where(land | (pond < 5), np.nan, np.where(col < shore, 30, -2)))
        self.assertEqual(report["lake_cells"], 81)

    def test_odd_and_narrow_shapes_with_either_axis_periodic(self):
        boundaries = {"nearest": (), "x=wrap": (1,), "y=wrap": (0,), "wrap": (0, 1)}
        shapes = [(1, 301), (257, 2), (3, 1025), (67, 45)]
        for turn in range(4 if IS_FULL_RUN else 1):
            for shape, (boundary, wraps) in zip(
                shapes[turn:] + shapes[:turn], boundaries.items(), strict=True
            ):
                with self.subTest(shape=shape, boundary=boundary):
                    u = np.where(noise(*shape) < 4, hills(*shape) - 500, np.nan).astype("f4")
                    got, _ = self.solve(f"gap-fill --boundary {boundary}", u=u)
                    self.check(got, references.laplace_fill(u.astype("f8"), np.zeros(shape), wraps))
                    np.testing.assert_array_equal(got[~np.isnan(u)], u[~np.isnan(u)])

    def test_each_slice_is_solved_alone_with_the_same_bits_under_any_schedule(self):
        u, f = noise(3, 75, 90), noise(75, 90) - 50
        land = np.hypot(*np.mgrid[-30:45, -40:50]) < 12
        arguments = "poisson --set dx=0.25 --boundary x=wrap,y=fixed"
        got, _ = self.solve(arguments, u=u, f=f, land=land)
        for cells, start in zip(got, u.astype("f8"), strict=True):
            start[1:-1] = np.nan
            self.check(cells, references.laplace_fill(start, land, f=f / 16))
        schedule = "--tile 32 --devices 0,0 --device-memory 1M --host-memory 4M"
        again, _ = self.solve(f"{arguments} {schedule}", u=u, f=f, land=land)
        np.testing.assert_array_equal(again, got)

    def test_a_small_rise_on_a_high_level_is_found(self):
        f = np.full((1000, 1000), -1.67 / (0.07367 * 1000**2), "f4")
        got, _ = self.solve("poisson", u=np.full(f.shape, 288), f=f)
        self.assertAlmostEqual(got[500, 500], 289.67, delta=0.005)
        self.check(got, references.poisson_solution(288, f.astype("f8")))

    def test_level_edges_take_no_iteration_whatever_lies_inside(self):
        side = 4096 if IS_FULL_RUN else 1024
        got, report = self.solve(
            "poisson", u=np.pad(np.zeros((side - 2,) * 2), 1, "constant", constant_values=1)
        )
        self.assertTrue((got == 1).all())
        self.assertEqual(report["iterations"], 0)

    def test_a_filled_cell_stays_within_the_range_of_the_known_ones(self):
        row, col = np.mgrid[:90, :120]
        u = np.where(col < 100, 0, 9000 + row * 1.0)
        u[10:80, 10:90] = u[20:30, 105:115] = np.nan
        got, _ = self.solve("gap-fill", "f8", u=u)
        self.assertEqual((got.min(), got.max()), (0, 9089))

    def test_undeclared_fill_values_and_a_mask_of_nothing_but_land_get_warnings(self):
        u = hills(40, 50)
        u[20:30, 20:30] = np.nan
        self.solve("gap-fill", expected={"warns": "every cell is land"}, u=u, land=u * np.nan)
        f = np.ones(u.shape)
        f[5, 5] = u[0, 0] = 1e20
        self.solve("gap-fill", expected={"warns": "fill values"}, u=u)
        self.solve("poisson", expected={"warns": "fill values"}, u=hills(40, 50), f=f)

    def test_a_solution_that_overflows_its_type_gets_a_warning(self):
        u, f = np.zeros((40, 50)), np.full((40, 50), 1e37)
        got, _ = self.solve("poisson", expected={"warns": "--precision float64"}, u=u, f=f)
        wide, _ = self.solve("poisson --precision float64", u=u, f=f)
        np.testing.assert_array_equal(np.isinf(got), wide < np.finfo("f4").min)
        self.assertTrue(np.isinf(got).any() and np.isfinite(wide).all())

    def test_a_wide_hole_in_a_raster_is_filled_in_place(self):
        radius = 300 if IS_FULL_RUN else 120
        side = 2 * radius + 21
        z = hills(side, side).astype("f4")
        hole = np.hypot(*(np.indices(z.shape) - side // 2)) < radius
        save_raster("dem.tif", np.where(hole, -9999, z).astype("f4"), NoDataValue=-9999)
        self.chunkrun("solve gap-fill dem.tif -o whole.tif", says=f"{hole.sum()} cells")
        with opened("whole.tif") as raster:
            self.assertEqual((raster.transform.to_gdal(), raster.crs.to_epsg()), (UTM, 32632))
            solution = references.laplace_fill(np.where(hole, np.nan, z.astype("f8")), 0 * z, ())
            self.check(raster.read(1), solution)

    def test_a_solve_that_falls_short_is_written_and_exits_with_3(self):
        expected = {"status": 3, "warns": "did not converge"}
        u = noise(200, 200)
        got, report = self.solve("poisson --max-iterations 1 --quiet", expected=expected, u=u)
        self.assertEqual((report["converged"], report["iterations"]), (False, 1))
        np.testing.assert_array_equal(got[0], u[0])
        loose = self.report("solve poisson in.nc -o loose.nc --tolerance 1e-3")
        self.assertTrue(1e-6 < loose["residual"] <= 1e-3)

    def test_mistakes_are_refused_before_any_work(self):
        save_h5("in.h5", noise(30, 30))
        save_h5("wide.h5", noise(30, 31))
        for arguments, cause in {
            "-o out.h5": "poisson or gap-fill",
            "in.h5 -o out.h5": "'poisson', 'gap-fill'",
            "poisson in.h5": "there is no output",
            "poisson f=in.h5 -o out.h5": "needs the input u",
            "poisson in.h5 in.h5 -o out.h5": "both the field 'u'",
            "poisson in.h5 f=wide.h5 -o out.h5": "30x31",
            "poisson wide.h5 f=wide.h5 land=in.h5 -o out.h5": "30x30",
            "poisson in.h5 -o out.h5 --set dx=0": "dx",
            "poisson in.h5 -o out.h5 --set tolerance=1": "--tolerance",
            "poisson in.h5 -o out.h5 --tolerance small": "--tolerance",
            "poisson in.h5 -o out.h5 --boundary f/wrap": "--boundary",
            "gap-fill in.h5 f=in.h5 -o out.h5": "no input 'f'",
            "gap-fill in.h5 -o out.h5 --set dx=2": "no param 'dx'",
            "gap-fill in.h5 -o in.h5 --force": "is also an input",
        }.items():
            self.chunkrun(f"solve {arguments}", status=2, says=cause)
            self.assertEqual(sorted(path.name for path in Path().iterdir()), ["in.h5", "wide.h5"])


if __name__ == "__main__":
    main()
