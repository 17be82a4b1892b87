"""Stores that zarr-python lays out at random are read, and updated in a way that it reads back."""

import os
import random
import shutil
from pathlib import Path

from newer_tools import ZarrScenario, h5py, main, np, save_h5, zarr

# isort: split
import numcodecs
from zarr import codecs

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def version_2_layout(draw, dtype):
    blosc = numcodecs.Blosc(
        draw.choice(["lz4", "lz4hc", "zstd", "zlib", "blosclz"]), shuffle=draw.randint(-1, 2)
    )
    plain = [None, numcodecs.Zstd(checksum=True), numcodecs.GZip(), numcodecs.Zlib()]
    filters = [numcodecs.Shuffle(dtype.itemsize), numcodecs.Fletcher32(), numcodecs.CRC32C()]
    return {
        "zarr_format": 2,
        "dtype": dtype.newbyteorder(draw.choice("<>")),
        "order": draw.choice("CF"),
        "filters": draw.sample(filters, draw.randint(0, 1)),
        "compressors": draw.choice([blosc, blosc, *plain]),
        "chunk_key_encoding": {"name": "v2", "separator": draw.choice("./")},
    }


def version_3_layout(draw, dtype, chunks):
    axes = draw.sample(range(len(chunks)), len(chunks))
    blosc = codecs.BloscCodec(shuffle=draw.choice(["noshuffle", "shuffle", "bitshuffle"]))
    compressors = draw.sample([blosc, codecs.ZstdCodec(), codecs.GzipCodec()], draw.randint(0, 1))
    layout = {
        "dtype": dtype,
        "filters": [codecs.TransposeCodec(order=axes)] * draw.randint(0, 1),
        "serializer": codecs.BytesCodec(endian=draw.choice(["little", "big"])),
        "compressors": compressors + [codecs.Crc32cCodec()] * draw.randint(0, 1),
        "chunk_key_encoding": {
            "name": draw.choice(["default", "v2"]),
            "separator": draw.choice("./"),
        },
    }
    if draw.random() < 0.6:
        shape = tuple(side * draw.randint(1, 3) for side in chunks)
        layout["shards"] = {"shape": shape, "index_location": draw.choice(["start", "end"])}
    return layout


def draw_slice(draw, shape):
    items = [(draw.randrange(side), draw.choice([1, 1, 1, 3, -1])) for side in shape]
    text = ",".join(f"{start}::{step}" for start, step in items)
    return tuple(slice(start, None, step) for start, step in items), f"[{text}]"


class Layouts(ZarrScenario):
    def check_case(self, seed):
        draw = random.Random(seed)
        shape = [draw.randint(1, 3) for _ in range(draw.randint(0, 2))]
        shape += [draw.randint(1, 70), draw.randint(1, 70)]
        chunks = tuple(draw.randint((side + 3) // 4, side + 2) for side in shape)
        dtype = np.dtype(draw.choice(TYPES))
        is_old = draw.random() < 0.4
        layout = version_2_layout(draw, dtype) if is_old else version_3_layout(draw, dtype, chunks)
        path = draw.choice(["", "u", "group/inner/u"])
        fill = draw.choice([0, 7])
        array = zarr.create_array(
            "a.zarr", name=path, shape=shape, chunks=chunks, fill_value=fill, **layout
        )

        def noise(sides):
            size = int(np.prod(sides)) * dtype.itemsize
            cells = np.frombuffer(draw.randbytes(size), dtype).reshape(sides)
            return np.nan_to_num(cells) if dtype.kind == "f" else cells

        # The chunks outside this are absent.
        written = tuple(slice(draw.randrange(side), None) for side in shape)
        expected = np.full(shape, fill, dtype)
        array[written] = expected[written] = noise(expected[written].shape)

        part, text = draw_slice(draw, shape)
        self.chunkrun(f"run a.zarr:/{path}{text} --steps 0 -o copy.h5:/u")
        with h5py.File("copy.h5") as copy:
            np.testing.assert_array_equal(copy["u"][...], expected[part], strict=True)

        part, text = draw_slice(draw, shape)
        expected[part] = noise(expected[part].shape) if draw.random() < 0.8 else fill
        save_h5("patch.h5", expected[part])
        self.chunkrun(f"update a.zarr:/{path}{text} --from patch.h5")
        np.testing.assert_array_equal(zarr.open_array("a.zarr", path=path)[...], expected)

    def test_random_layouts_are_read_and_updated(self):
        first = int(os.environ.get("CHUNKRUN_TEST_SEED", 0))
        for seed in range(first, first + int(os.environ.get("CHUNKRUN_TEST_CASES", 20))):
            shutil.rmtree("a.zarr", ignore_errors=True)
            for file in Path().glob("*.h5"):
                file.unlink()
            with self.subTest(seed=seed):
                self.check_case(seed)

    def test_a_transpose_outside_the_shards(self):
        def named(name, **settings):
            return {"name": name, "configuration": settings}

        plain = [named("bytes", endian="big")]
        shards = named("sharding_indexed", chunk_shape=[2, 1, 3], codecs=plain, index_codecs=plain)
        metadata = {
            "shape": [5, 13, 9],
            "data_type": "int32",
            "chunk_grid": named("regular", chunk_shape=[2, 9, 4]),
            "codecs": [named("transpose", order=[2, 0, 1]), shards],
        }
        array = self.tensorstore("a.zarr", create=True, metadata=metadata)
        cells = np.arange(5 * 13 * 9, dtype="i4").reshape(5, 13, 9)
        array.write(cells).result()
        save_h5("u.h5", cells)
        self.chunkrun("diff a.zarr u.h5")
        self.chunkrun("update a.zarr[1:4,2:,3] --from u.h5:/u[0:3,:11,0]")
        cells[1:4, 2:, 3] = cells[0:3, :11, 0]
        np.testing.assert_array_equal(self.tensorstore("a.zarr").read().result(), cells)

    def test_the_real_stores_read_as_their_notes_say(self):
        for name, array, missing, low, high, mean in [
            ("v2_sea_ice_packed", "siconc", 4046357, 0, 1.0095523, 0.60707042),
            ("v2_fortran_order", "", 0, 0, 99, 49.5),
            ("v3_xarray_zstd", "dataset", 0, 0, 2309, 1154.5),
            ("v3_sharded", "float2d", 0, 0, 199.299, 99.6495),
            ("v3_sharded", "int3d", 0, 0, 502019, 251009.5),
            ("v3_africa_transposed", "tas", 258960, -30.200001, 38.700001, 18.172926),
        ]:
            stats = self.report(f"stats {self.unpack(name)}:/{array}")
            figures = [stats[key] for key in ("missing", "min", "max", "mean")]
            np.testing.assert_allclose(figures, [missing, low, high, mean], rtol=1e-6, atol=1e-9)


if __name__ == "__main__":
    main()
