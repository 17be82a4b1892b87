"""Chunks are read and written by their addresses, whatever the file's layout, damage or size."""

import os
import struct
import tempfile
from pathlib import Path

from harness import Scenario, h5py, main, np, references, save_h5


class Storage(Scenario):
    def setUp(self):
        super().setUp()
        self.cells = np.random.default_rng(1).random((130, 200), "f4")

    def test_every_kind_of_chunk_index_and_a_user_block(self):
        shapes = [(130, 200), (None, 200), (None, None)]
        for number, (version, most, codec) in enumerate(
            (v, m, c) for v in ("earliest", "latest") for m in shapes for c in (None, "gzip")
        ):
            name = f"{number}.h5"
            with h5py.File(name, "w", libver=version, userblock_size=number % 3 * 512) as file:
                options = {"chunks": (32, 64), "maxshape": most, "compression": codec}
                file.create_dataset("u", data=self.cells, dtype=">f4", **options)
            np.testing.assert_array_equal(self.result(f"{name} --steps 0"), self.cells)

    def damage(self, codec, address=None, size=None):
        """In a version 1 index, a chunk's size lies 32 bytes before its address."""
        Path("a.h5").unlink(missing_ok=True)
        save_h5("a.h5", self.cells, chunks=(32, 64), compression=codec)
        with h5py.File("a.h5") as file:
            chunk = file["u"].id.get_chunk_info(5)
        data = bytearray(Path("a.h5").read_bytes())
        at = data.index(struct.pack("<Q", chunk.byte_offset), data.index(b"TREE\x01"))
        struct.pack_into("<Q", data, at, address or chunk.byte_offset)
        struct.pack_into("<I", data, at - 32, size or chunk.size)
        Path("a.h5").write_bytes(data)

    def test_a_bad_address_or_size_is_an_error(self):
        for codec in (None, "gzip"):
            for fault in (
                {"address": 1 << 40},
                {"address": 1 << 63},
                {"size": 1 << 31},
                {"size": 9},
            ):
                with self.subTest(codec=codec, **fault):
                    self.damage(codec, **fault)
                    self.chunkrun("run a.h5 -o out.h5 --steps 0", 1, says=["a.h5", "chunk"])
                    self.assertEqual(os.listdir(), ["a.h5"])

    def test_a_large_output_is_whole_or_absent(self):
        for place in ("/var/tmp", "/dev/shm"):
            with self.subTest(place), tempfile.TemporaryDirectory(dir=place) as folder:
                os.chdir(folder)
                self.check_large_output()

    def check_large_output(self):
        cells = np.random.default_rng(1).integers(0, 99, (3300, 3000), "u1")
        save_h5("a.h5", cells)
        job = "run a.h5 -o out.h5 --expr 'u = u[0,1]' --boundary wrap --host-memory 256M --quiet"
        self.assertNotEqual(self.attempt(job, shell="ulimit -f 36000").returncode, 0)
        self.assertEqual(os.listdir(), ["a.h5"])
        self.chunkrun(job)
        np.testing.assert_array_equal(references.read("out.h5", "u"), np.roll(cells, -1, 1))
        self.assertLess(os.path.getsize("out.h5"), 4.4 * cells.size)


if __name__ == "__main__":
    main()
