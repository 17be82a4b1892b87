"""`chunkrun update` on each way in which HDF5 stores a dataset."""

import os
from pathlib import Path

from harness import Scenario, h5py, main, netCDF4, np, save_h5


class Hdf5Updates(Scenario):
    def test_each_kind_of_storage_changes_and_keeps_its_neighbours(self):
        cells = np.arange(300 * 1100).reshape(300, 1100) % 999
        patch = -cells[:40, :90]
        kinds = {
            "contiguous": {"dtype": "<f4"},
            "swapped": {"dtype": ">i8", "chunks": (64, 50)},
            "lzf": {"dtype": ">i2", "chunks": (64, 50), "compression": "lzf", "shuffle": True},
            "szip": {"dtype": "i4", "chunks": (64, 50), "compression": "szip"},
            "half": {"dtype": "f2", "chunks": (7, 999), "compression": "gzip", "fletcher32": True},
        }
        save_h5("patch.h5", patch)
        with h5py.File("a.h5", "w", userblock_size=512) as file:
            for name, options in kinds.items():
                file.create_dataset(name, data=cells, **options).attrs["kept"] = name
            file.create_dataset("unwritten", cells.shape, "i2", fillvalue=5)
            file["link"] = h5py.SoftLink("/lzf")
        os.chmod("a.h5", 0o640)
        Path("alias.h5").symlink_to("a.h5")
        for name in [*kinds, "unwritten"]:
            self.chunkrun(f"update alias.h5:/{name}[-40:,-90:] --from patch.h5")
        cells[-40:, -90:] = patch
        with h5py.File("a.h5") as file:
            for name in kinds:
                np.testing.assert_array_equal(file[name], cells)
                self.assertEqual(file[name].attrs["kept"], name)
            self.assertEqual(file["unwritten"][259:261, -1].tolist(), [5, patch[0, -1]])
            self.assertEqual(file["link"].compression, "lzf")
        self.assertEqual(os.stat("a.h5").st_mode & 0o777, 0o640)
        self.assertEqual(sorted(os.listdir()), ["a.h5", "alias.h5", "patch.h5"])

    def test_a_filter_that_loses_digits_is_refused(self):
        save_h5("a.h5", np.arange(100, 116).reshape(4, 4), scaleoffset=4)
        self.chunkrun("update a.h5[0] --from a.h5[1]", status=2, says="scaleoffset")

    def test_booleans_and_enums_take_only_their_own_values(self):
        save_h5("numbers.h5", [[1, -300, 7]])
        with h5py.File("a.h5", "w") as file:
            file["mask"] = np.zeros((3, 5), bool)
            # Its unwritten cells are 0, which has no name.
            kinds = h5py.enum_dtype({"sea": -300, "ice": 1}, ">i2")
            file.create_dataset("kind", (3, 5), kinds, chunks=(2, 3), compression="gzip")
        before = Path("a.h5").read_bytes()
        for name, values in (("mask", "0, 1"), ("kind", "-300, 1")):
            refused = f"update a.h5:/{name}[2,4] --from numbers.h5[0,2]"
            self.chunkrun(refused, status=2, says=f"values are {values} and not 7")
        self.assertEqual(Path("a.h5").read_bytes(), before)
        self.chunkrun("update a.h5:/mask[2,4] --from numbers.h5[0,0]")
        self.chunkrun("update a.h5:/kind[2,2:4] --from numbers.h5[0,:2]")
        with h5py.File("a.h5") as file:
            self.assertEqual(file["mask"][2].tolist(), [False] * 4 + [True])
            self.assertEqual(file["kind"][2].tolist(), [0, 0, 1, -300, 0])

    def test_a_sparse_file_stays_sparse(self):
        with h5py.File("a.h5", "w") as file:
            file.create_dataset("u", (8000, 8000), "f4")[-1, -1] = 3
        before = os.stat("a.h5").st_blocks
        self.chunkrun("update a.h5[0,0] --from a.h5[-1,-1]")
        self.assertLess(os.stat("a.h5").st_blocks - before, 8192)
        self.check_stats("a.h5[::7999,::7999]", 0, 1.5)

    def test_zstd_needs_no_plugin(self):
        self.chunkrun("generate -o a.h5 --shape 300x300 --expr 1+row --compress zstd")
        self.chunkrun("update a.h5[0] --from a.h5[299]")
        self.check_stats("a.h5", 0, 150.5 + 299 / 300)

    def test_no_other_file_is_changed(self):
        save_h5("source.h5", np.ones((2, 2)))
        before = Path("source.h5").read_bytes()
        with h5py.File("a.h5", "w") as file:
            layout = h5py.VirtualLayout((2, 2), "f8")
            layout[...] = h5py.VirtualSource("source.h5", "u", (2, 2))
            file.create_virtual_dataset("virtual", layout)
            file["linked"] = h5py.ExternalLink("source.h5", "u")
            file.create_dataset("raw", data=np.ones((2, 2)), external=[("raw.bin", 0, 32)])
        save_h5("zeros.h5", np.zeros((2, 2)))
        for name in ("virtual", "linked", "raw"):
            self.chunkrun(f"update a.h5:/{name} --from zeros.h5", status=2, says="other files")
        self.assertEqual(Path("source.h5").read_bytes(), before)

        with netCDF4.Dataset("old.nc", "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("x", 2)
            file.createVariable("u", "f4", ("x", "x"))
        self.chunkrun("update old.nc --from zeros.h5", status=2, says="--steps 0")


if __name__ == "__main__":
    main()
