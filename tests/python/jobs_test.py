"""chunkrun.run, and each of its options."""

import hashlib
import json
import os
import pickle
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import chunkrun
import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from numpy_stencils import SHIFT, heated, shifted

COMMAND = Path(chunkrun.__file__).parents[3] / "chunkrun"


def test_heat_on_the_dem_has_the_published_digest(data):
    with h5py.File(data / "dem_trinidad.nc") as file:
        cells = file["data"][...]
    for source in (cells, data / "dem_trinidad.nc"):
        result = chunkrun.run("heat", {"u": source}, steps=200, device_memory="16MiB")
        assert hashlib.sha256(result["u"].tobytes()).hexdigest().startswith("66582fa0461e36cf24b9")
        assert result.report.devices[0].peak_bytes <= 16 << 20


def test_params_and_boundaries(noise):
    u = noise(40, 30)
    for boundary in ("wrap", {"u": "wrap"}, ["u/y=wrap,x=wrap"]):
        result = chunkrun.run("heat", u, steps=5, params={"alpha": 0.1}, boundary=boundary)
        assert_array_equal(result["u"], heated(u, 5, 0.1, "wrap"))
    assert_array_equal(chunkrun.run("heat", u, steps=5)["u"], heated(u, 5))


def test_a_stencil_is_text_a_file_or_an_object(noise):
    u = noise(4, 5)
    Path("heat").write_text(SHIFT)
    parsed = pickle.loads(pickle.dumps(chunkrun.Stencil(SHIFT)))
    for stencil in (SHIFT, Path("heat"), parsed):
        assert_array_equal(chunkrun.run(stencil, u)["u"], shifted(u))
    Path("heat").write_text("u = u + oops(u)")
    with pytest.raises(chunkrun.UsageError, match="oops"):
        chunkrun.run(Path("heat"), u)
    assert chunkrun.Stencil.load("heat").params == {"alpha": 0.2}
    assert "terrain" in chunkrun.built_ins()


def test_files_are_written_once_unless_forced(noise):
    u = noise(20, 30)
    out = {"u": "a=1.zarr:/warm"}
    result = chunkrun.run(SHIFT, u, out=out, compress="zstd", dtype={"u": np.float64})
    assert result["u"] == "a=1.zarr:/warm"
    assert_array_equal(zarr.open("a=1.zarr")["warm"][...], shifted(u).astype("f8"), strict=True)
    with pytest.raises(chunkrun.UsageError, match="force=True"):
        chunkrun.run(SHIFT, u, out=out)
    chunkrun.run(SHIFT, u, out=out, force=True, steps=2, preview="p.png", trace="t.json")
    back = chunkrun.run(None, {"z": "a=1.zarr:/warm[::-1,3:]"})["z"]
    assert_array_equal(back, shifted(u, 2)[::-1, 3:])
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert len(json.loads(Path("t.json").read_text())["traceEvents"]) > 3


def test_a_name_need_not_be_utf8(noise):
    u, name = noise(3, 4), os.fsdecode(b"caf\xe9.h5")
    chunkrun.run(None, u, out=name)
    assert os.listdir(b".") == [b"caf\xe9.h5"]
    assert_array_equal(chunkrun.run(None, Path(name))["u"], u)


def test_the_report_is_the_commands_and_counts_one_job(noise):
    chunkrun.run(None, noise(200, 300), out="u.h5")
    words = [COMMAND, "run", "u.h5", "-o", "v.h5", "--expr", SHIFT, "--steps", "3", "--json"]
    expected = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    for _ in range(3):
        report = chunkrun.run(SHIFT, "u.h5", out="v.h5", steps=3, force=True).report
        assert report.keys() == expected.keys()
        for key in ("plan", "outputs", "bytes_read", "bytes_written", "cells_computed"):
            assert report[key] == expected[key]


def test_every_option_of_the_command_is_a_keyword():
    usage = subprocess.run([COMMAND, "run", "--help"], capture_output=True, text=True).stdout
    options = {
        name.replace("-", "_") for name in re.findall(r"^ +(?:-\w, ?)?--([\w-]+)", usage, re.M)
    }
    assert len(options) > 30
    spelt_otherwise = {"help", "json", "output", "stencil", "expr", "set"}
    assert options - spelt_otherwise <= chunkrun._keywords.JobOptions.__optional_keys__


def test_several_fields_and_the_choice_of_outputs(noise):
    text = "a = u + v\nb = u * v"
    u, v = noise(2, 5, 6), noise(5, 6)
    assert list(chunkrun.run(text, {"u": u, "v": v})) == ["a", "b"]
    result = chunkrun.run(text, {"u": u, "v": v}, out={"b": None, "a": "a.h5"})
    assert_array_equal(result["b"], u * v)
    with pytest.raises(KeyError, match="Name it in `out`"):
        result["u"]
    with pytest.raises(chunkrun.UsageError, match="overlaps another output"):
        chunkrun.run(text, {"u": u, "v": v}, out=dict.fromkeys("ab", np.empty(u.shape)))


def test_snapshots_records_sources_and_receivers(noise):
    u, series = noise(9, 8), noise(6)
    result = chunkrun.run(
        SHIFT,
        u,
        steps=6,
        every=2,
        source={("u", 3, 4): series},
        receivers={"line": "u[3, ::2]"},
        record={"top": "grid_max(u)"},
        record_every=3,
    )
    states = []
    for added in series:
        u = shifted(u)
        u[3, 4] += added
        states.append(u)
    states = np.array(states)
    assert_array_equal(result["u"], states[1::2])
    assert_array_equal(result["line"], states[:, 3, ::2])
    assert_array_equal(result["top"], states[2::3].max((1, 2)).astype("f8"), strict=True)


def test_slices_that_stop_early_are_missing_from_then_on():
    u = np.ones((2, 4, 4), "f4") * [[[4]], [[16]]]
    options = {"until": "max_change(u) < 1.5", "check_every": 1, "record": "top = grid_max(u)"}
    result = chunkrun.run("u = u / 2", u.astype("f4"), steps=50, every=1, **options)
    expected = [[2, 1, np.nan, np.nan], [8, 4, 2, 1]]
    assert_array_equal(result["top"], expected)
    assert_array_equal(result["u"][:, :, 0, 0].T, expected)
    assert result.report.converged
    with pytest.warns(chunkrun.ChunkrunWarning, match="did not hold within 2 steps"):
        chunkrun.run("u = u / 2", u.astype("f4"), steps=2, **options)


def test_tables_sizes_and_seeds():
    text = "table T\nu = T[row, col] + 0.01 * random()"
    table = np.arange(6).reshape(2, 3)
    chunkrun.run(None, table, out="t.h5")
    first, again, other = (
        chunkrun.run(text, size=(2, 3), table={"T": given}, seed=seed)["u"]
        for given, seed in [(table, 1), ("t.h5", 1), (table, 2)]
    )
    assert_allclose(first, table, atol=0.011)
    assert_array_equal(first, again)
    assert (first != other).any()


def test_a_job_resumes_from_its_checkpoint_with_the_same_array(noise):
    u = noise(30, 30)
    options = {"out": "out.h5", "checkpoint": "saves", "checkpoint_every": 2, "force": True}
    chunkrun.run("heat", u, steps=4, **options)
    with pytest.raises(chunkrun.UsageError, match="different"):
        chunkrun.run("heat", u + 1, steps=9, resume=True, **options)
    result = chunkrun.run("heat", u, steps=9, resume=True, time_limit="1h", **options)
    assert result.report.checkpoints.resumed_at == 4
    with h5py.File("out.h5") as file:
        assert_array_equal(file["u"], heated(u, 9))


def test_a_budget_error_says_what_would_do(noise):
    u = noise(300, 300)
    with pytest.raises(chunkrun.BudgetError) as caught:
        chunkrun.run(SHIFT, u, device_memory=1000, tile=64)
    budget = caught.value.smallest_budget
    assert_array_equal(chunkrun.run(SHIFT, u, device_memory=budget, tile=64)["u"], shifted(u))


def test_a_brief_job_takes_few_tiles_if_it_has_room(noise):
    u = noise(300, 700)
    for options, tile in [({}, [128, 512]), ({"device_memory": "32MiB"}, [128, 128])]:
        result = chunkrun.run(SHIFT, u, **options)
        assert result.report.plan.tile == tile
        assert_array_equal(result["u"], shifted(u))


def test_each_call_gives_its_warnings(noise):
    for _ in range(2):
        with pytest.warns(chunkrun.ChunkrunWarning, match="has only"):
            chunkrun.run(SHIFT, noise(3, 3), device_memory="1000TiB")


def test_threads_run_jobs_at_once(noise):
    arrays = [noise(20 + i, 40) for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda u: chunkrun.run(SHIFT, u, steps=3)["u"], arrays))
    for u, result in zip(arrays, results, strict=True):
        assert_array_equal(result, shifted(u, 3))


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"step": 3}, TypeError, "Did you mean 'steps'"),
        ({"alpha": 0.1}, TypeError, "params="),
        ({"steps": 1.5}, TypeError, "steps: "),
        ({"steps": -1}, ValueError, "steps: -1"),
        ({"steps": 10**30}, ValueError, "steps: "),
        ({"steps": 10**13}, ValueError, "steps"),
        ({"params": {"alfa": 1}}, ValueError, "params: .*'alpha'"),
        ({"params": {"alpha": "1"}}, TypeError, "params: "),
        ({"params": {"alpha": 9}}, ValueError, "alpha"),
        ({"boundary": "warp"}, ValueError, "boundary: .*'wrap'"),
        ({"device_memory": "lots"}, ValueError, "device_memory: "),
        ({"host_memory": 10}, ValueError, "too small"),
        ({"devices": 99}, ValueError, "99"),
        ({"kernel": "fast"}, ValueError, "kernel: "),
        ({"precision": "int8"}, ValueError, "float32"),
        ({"dtype": complex}, ValueError, "dtype: "),
        ({"dtype": "u1", "nodata": 300}, ValueError, "cannot hold"),
        ({"dtype": "u1", "out": np.zeros((3, 3))}, ValueError, "to be uint8"),
        ({"resume": True}, ValueError, "needs a folder"),
        ({"checkpoint": "saves"}, ValueError, "must be a file"),
        ({"check_every": 3}, ValueError, "needs until"),
        ({"source": {("u", 0, 0): [1]}, "steps": 2}, ValueError, "has 1 values"),
        ({"table": {"T": [1]}}, ValueError, "'T'"),
        ({"out": ["v"]}, ValueError, "unknown field 'v'"),
        ({"out": "no/such/folder.h5"}, ValueError, "no/such"),
        ({"out": "u"}, ValueError, "would be a file"),
        ({"out": {"u": 5}}, TypeError, "not int"),
        ({"out": [[0]]}, TypeError, "out: "),
        ({"compress": "zstd"}, ValueError, "is for files"),
        ({"force": "no"}, TypeError, "force: "),
    ],
)
def test_a_bad_option_is_named(options, kind, message):
    with pytest.raises(kind, match=message):
        chunkrun.run("heat", np.zeros((3, 3), "f4"), **options)
