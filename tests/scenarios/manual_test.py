"""The manual's commands and stencils work. Other tests run its tutorials and its Python."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

from harness import BINARY, TESTS, Scenario, full_only, main, np, save_h5, xr
from rasters import noise, save_raster

ROOT = TESTS.parent
SHAPE = (90, 180)
# Their commands are run elsewhere, or need a GPU, Slurm or a job in the background.
OTHER_PAGES = re.compile("tutorial-|performance|batch|sharing")


def indented_blocks(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return [textwrap.dedent(block) for block in re.findall(r"(?:^    .*\n)+", prose, re.M)]


def commands_in(page):
    """Those that are examples, and not forms with words in capitals."""
    text = "".join(indented_blocks(page)).replace("\\\n", "")
    found = re.findall(r"^(?:\$ |build/)?chunkrun (.*)", text, re.M)
    return [line for line in found if not re.search(r"\b(FILE|INPUT|OUT|OUTPUT)\b|\|", line)]


def shortened(command):
    command = re.sub(r"--steps \d\d+", "--steps 20", command)
    return re.sub(r"--(size|shape) \d{4,}(x\d+)?", r"--\1 256", command)


def make_inputs():
    """Small stand-ins for the files that the examples name."""
    axes = {
        "lat": ("lat", np.arange(89, -90, -2.0), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(-179, 180, 2.0), {"units": "degrees_east"}),
    }
    cells = noise(*SHAPE)

    def save(file, name, values, *leading):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        xr.Dataset({name: ([*leading, *axes], values)}, axes).to_netcdf(file)

    for name in ("dem", "plate", "model", "observed"):
        save(f"{name}.nc", "z", cells)
    save("rain.nc", "pr", cells)
    save("mask.nc", "land", (cells > 0.9).astype("i1"))
    save("sst.nc", "sst", np.where(cells < 0.1, np.nan, cells))
    for file in ("b.nc", "corrected.nc", "day-1.nc", "day-2.nc", "sst/2020/1.nc", "year.nc"):
        save(file, "sst", np.tile(cells, (42, 1, 1)), "time")
    for file in ("a.h5", "edges.h5", "charge.h5"):
        save_h5(file, cells)
    save_h5("dem.h5", cells, "elevation")
    save_h5("shot.h5", np.stack([cells, -cells]))
    xr.Dataset({"mass": ("step", cells[0])}).to_netcdf("totals.nc")
    save_raster("dem.tif", cells)
    save_raster("water.tif", (cells > 0.5).astype("u1"))
    save_raster("survey.tif", noise(100, 300))


class Manual(Scenario):
    def test_every_option_is_described(self):
        manual = (ROOT / "docs/commands.md").read_text()
        names = re.findall(r"^## ([a-z]+)$", manual, re.M)
        self.assertGreater(len(names), 12)
        for name in names:
            options = set(re.findall(r"--[a-z-]+", self.chunkrun(f"{name} --help").stdout))
            missing = {option for option in options if not re.search(rf"{option}\b", manual)}
            self.assertLessEqual(missing, {"--output"}, name)

    @full_only
    def test_the_languages_examples_are_stencils(self):
        *stencils, condition, stop_tests = (
            block
            for block in indented_blocks(ROOT / "docs/language.md")
            if not block.startswith("chunkrun")
        )
        self.assertGreater(len(stencils), 5)
        for text in [*stencils, f"until {condition}", stop_tests]:
            assigns_u = re.search(r"\bu = ", text)
            Path("example.stencil").write_text(text if assigns_u else f"u = u[0,1]\n{text}")
            with self.subTest(text):
                self.chunkrun("plan --size 64 --stencil example.stencil --steps 10")

    @full_only
    def test_each_pages_commands_run_in_order(self):
        pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        for page in (page for page in pages if not OTHER_PAGES.match(page.name)):
            if not (commands := commands_in(page)):
                continue
            os.mkdir(page.stem)
            os.chdir(page.stem)
            make_inputs()
            if page.name == "store.md":
                self.chunkrun("generate -o z=dem.zarr --shape 2100x800 --expr 0")
            for command in commands:
                with self.subTest(page.name, command=command):
                    result = subprocess.run(
                        ["bash", "-c", f'"$0" {shortened(command)}', BINARY],
                        capture_output=True,
                        text=True,
                        check=False,
                    )
                    self.assertEqual(result.returncode, 0, result.stderr)
            os.chdir("..")


if __name__ == "__main__":
    main()
