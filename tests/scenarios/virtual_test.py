"""Virtual datasets read as libhdf5 reads them, from any number of files."""

import os
from pathlib import Path

from harness import Scenario, h5py, main, np, save_h5

UNLIMITED = h5py.h5s.UNLIMITED


def save_virtual(file, layout, **options):
    with h5py.File(file, "a") as opened:
        opened.create_virtual_dataset("u", layout, **options)


def save_pattern(file, pattern, block):
    """One source for each block along the first axis, for as long as there are files."""
    space = h5py.h5s.create_simple((0, *block[1:]), (UNLIMITED, *block[1:]))
    ones = (1,) * (len(block) - 1)
    space.select_hyperslab((0,) * len(block), (UNLIMITED, *ones), (block[0], *ones), block)
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, pattern.encode(), b"u", h5py.h5s.create_simple(block))
    with h5py.File(file, "w") as opened:
        h5py.h5d.create(opened.id, b"u", h5py.h5t.IEEE_F32LE, space, dcpl=creation)


class Virtual(Scenario):
    def check_as_h5py(self, file, parts=("[:]",)):
        for part in parts:
            with self.subTest(part=part), h5py.File(file) as opened:
                expected = eval("cells" + part, {"cells": opened["u"][...]})
                got = self.result(f"'{file}:/u{part}' --steps 0 --tile 5x7")
                np.testing.assert_array_equal(got, expected)

    def test_there_may_be_more_sources_than_open_files(self):
        fixed = h5py.VirtualLayout((300, 4, 5), "f4")
        growing = h5py.VirtualLayout((4, 1500), "f4", maxshape=(None, 1500))
        for i in range(300):
            save_h5(f"{i}.h5", np.full((4, 5), i + 1, "f4"), maxshape=(None, 5))
            source = h5py.VirtualSource(f"{i}.h5", "u", (4, 5), maxshape=(None, 5))
            fixed[i] = source
            growing[:UNLIMITED, 5 * i : 5 * i + 5] = source[:UNLIMITED]
        save_virtual("fixed.h5", fixed)
        save_virtual("growing.h5", growing)
        save_pattern("pattern.h5", "%b.h5", (4, 5))
        outer = h5py.VirtualLayout((300, 4, 5), "f4")
        outer[:] = h5py.VirtualSource("fixed.h5", "u", (300, 4, 5))
        save_virtual("nested.h5", outer)
        for file in ("fixed.h5", "growing.h5", "pattern.h5", "nested.h5"):
            with self.subTest(file=file):
                self.check_stats(file, 0, 150.5, shell="ulimit -n 64")

    def test_mappings_may_stride_overlap_reshape_and_leave_gaps(self):
        random = np.random.default_rng(1)
        save_h5("a.h5", random.random((12, 20)), compression="gzip", chunks=(5, 6))
        save_h5("b.h5", random.integers(0, 99, 60).astype(">i2"))
        save_h5("c.h5", 7.0)
        layout = h5py.VirtualLayout((24, 30), "f8")
        a = h5py.VirtualSource("a.h5", "u", (12, 20))
        layout[::2, :20] = a
        layout[1:13:2, 10:30:2] = h5py.VirtualSource("b.h5", "u", (60,))
        layout[[0, 3, 23], 25:] = a[[1, 2, 7], 3:18:3]
        layout[18:22, 5:10] = a[:4, :5]
        layout[23, 0] = h5py.VirtualSource("c.h5", "u", ())
        save_virtual("v.h5", layout, fillvalue=-1)
        self.check_as_h5py("v.h5", ("[:]", "[3:, 4:]", "[::-3, 1::4]"))

    def test_unlimited_mappings_follow_their_sources(self):
        layout = h5py.VirtualLayout((2, 6), "f4", maxshape=(None, 6))
        for i, rows in enumerate((9, 4)):
            save_h5(f"{i}.h5", np.random.default_rng(i).random((rows, 6), "f4"), maxshape=(None, 6))
            source = h5py.VirtualSource(f"{i}.h5", "u", (1, 6), maxshape=(None, 6))
            layout[i:UNLIMITED:2] = source[:UNLIMITED]
        save_virtual("v.h5", layout, fillvalue=-1)
        self.check_as_h5py("v.h5")

    def test_the_sources_of_a_pattern_are_inputs_and_have_no_gap(self):
        for i in range(4):
            save_h5(f"day-{i}.h5", np.full((2, 3), i, "f4"))
        save_pattern("v.h5", "day-%b.h5", (2, 3))
        self.check_as_h5py("v.h5")
        before = Path("day-2.h5").read_bytes()
        self.chunkrun("run v.h5 --steps 0 -o day-2.h5 --force", 2, "also an input")
        self.assertEqual(Path("day-2.h5").read_bytes(), before)
        os.remove("day-2.h5")
        self.chunkrun("stats v.h5", 2, ["day-2.h5", "is missing"])

    def one_source(self, file="v.h5", source="a.h5"):
        layout = h5py.VirtualLayout((4, 4), "i2")
        layout[:] = h5py.VirtualSource(source, "u", (4, 4))
        save_virtual(file, layout)

    def test_sources_are_found_beside_the_target_of_a_link(self):
        os.mkdir("data")
        save_h5("data/a.h5", np.full((4, 4), 3, "i2"))
        self.one_source("data/v.h5")
        os.symlink("data/v.h5", "link.h5")
        self.check_stats("link.h5", 0, 3)

    def test_a_source_of_another_shape_or_a_circle_is_refused(self):
        save_h5("a.h5", np.ones((3, 4), "i2"))
        self.one_source()
        self.chunkrun("stats v.h5", 2, ["a.h5", "shape"])
        self.one_source("own.h5", "own.h5")
        self.chunkrun("stats own.h5", 2, "its own virtual sources")

    def test_packing_that_only_a_source_declares_gets_a_warning(self):
        save_h5("a.h5", np.full((4, 4), 30, "i2"), attributes={"scale_factor": 0.1})
        self.one_source()
        self.check_stats("v.h5", 0, 30, warns="a.h5")
        with h5py.File("v.h5", "a") as opened:
            opened["u"].attrs["scale_factor"] = 0.1
        self.check_stats("v.h5", 0, 3)


if __name__ == "__main__":
    main()
