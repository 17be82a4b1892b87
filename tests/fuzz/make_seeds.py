"""Writes each fuzzer's first inputs to FOLDER/NAME, and the dictionary to FOLDER/words.dict."""

import io
import json
import re
import struct
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import h5py
import netCDF4
import numpy as np

ROOT = Path(__file__).parents[2]
# The places of the filters in chunks.cpp.
GZIP, SHUFFLE, FLETCHER32, LZF, ZSTD, NONE = *range(5), 255


def examples() -> list[str]:
    """What the manual has in backticks."""
    pages = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
    return sorted(set(re.findall(r"`([^`\n]+)`", pages)))


def language() -> Iterator[bytes]:
    for stencil in sorted(ROOT.glob("kernels/stencils/*.stencil")):
        yield stencil.read_bytes()
    yield b"param a = 2; u = a*u[0,1]@max_change(u) < 1e-6 && count(u > a) == 0@sin(step / a) % 3"
    yield (
        b"table t = [[1,2],[3,4]]; param r = 9; def f(a, k) = nanstd(a[disk(r)])[k,0] * t[a,1]\n"
        b"let m = grid_mean(u); repeat 3 { u = f(u - m, 2) + correlate(normal(), t) }\n"
        b"record e = grid_sum(gaussian(u, r) - percentile(u[box(2)], 5))"
    )
    yield b"u = nanmean(u[box(9, 3, 1)])[1,0,-2] + median(u[-1..1,0,0..2]) * plane / planes"
    for example in examples():
        if "(" in example or " = " in example:
            yield (example if " = " in example else f"u = {example}").encode()


def chunks() -> Iterator[bytes]:
    cells = np.arange(64, dtype="f4") // 5
    for codec, name in ((GZIP, "gzip"), (LZF, "lzf")):
        for extras in (False, True):
            with h5py.File(io.BytesIO(), "w") as file:
                dataset = file.create_dataset(
                    "u",
                    data=cells,
                    chunks=True,
                    compression=name,
                    shuffle=extras,
                    fletcher32=extras,
                )
                _, stored = dataset.id.read_direct_chunk((0,))
            filters = (SHUFFLE, codec, FLETCHER32) if extras else (codec, NONE, NONE)
            yield bytes((*filters, 0, 4, len(cells) - 1)) + stored
    # A frame of one raw block.
    yield bytes((ZSTD, NONE, NONE, 0, 4, 0)) + b"\x28\xb5\x2f\xfd\x20\x04\x21\0\0cell"
    yield bytes((GZIP, SHUFFLE, NONE, 0, 1, 0)) + zlib.compress(b"cell")


def netcdf3() -> Iterator[bytes]:
    for kind in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"):
        with tempfile.NamedTemporaryFile() as draft:
            with netCDF4.Dataset(draft.name, "w", format=kind) as file:
                file.title = "seed"
                file.createDimension("time", None)
                file.createDimension("x", 3)
                file.createVariable("x", "f8", ("x",)).units = "m"
                file.createVariable("u", "i2", ("time", "x"))[:] = np.ones((2, 3))
            yield Path(draft.name).read_bytes()


def manifest() -> Iterator[bytes]:
    place = {"slice": 0, "step": 8}
    record = {"name": "u", "place": 0, "block": [4, 4], "checksum": 7, "converged": False, **place}
    records = [{"group": group, **record} for group in ("fields", "snapshots", "receivers")]
    rest = {"format": 1, "fingerprint": {"stencil": "1"}, "parts": [[0, 1]], "crc": 0}
    yield json.dumps({"records": records, **place, **rest}).encode()


def segment() -> Iterator[bytes]:
    yield b"chunkrun" + struct.pack("8q", 1, 99, 64, 64, 4, 1, 100, 4096) + b"u\nv\n\0a device\n"


def zarr_metadata() -> Iterator[bytes]:
    def named(name: str, **settings: object) -> dict[str, object]:
        return {"name": name, "configuration": settings}

    attributes = {"_FillValue": "AAAAAAAA+H8=", "a": [1, 2.5, float("nan")], "b": {"c": ["d"]}}
    blosc = {"cname": "lz4", "clevel": 5, "shuffle": 1}
    for dtype in ("<f4", ">i8", "|b1", "<U3", "<M8[ns]"):
        layout = {"shape": [9, 7], "chunks": [4, 3], "order": "F", "dimension_separator": "/"}
        codecs = {"filters": [{"id": "shuffle"}], "compressor": {"id": "blosc", **blosc}}
        yield json.dumps(
            {"zarr_format": 2, "dtype": dtype, "fill_value": 1, **layout, **codecs}
        ).encode()
    plain = [named("transpose", order=[1, 0]), named("bytes", endian="big"), named("zstd", level=1)]
    index = [named("bytes", endian="little"), named("crc32c")]
    shards = named("sharding_indexed", chunk_shape=[2, 2], codecs=plain, index_codecs=index)
    for chain in (plain, [plain[0], shards]):
        document = {"zarr_format": 3, "node_type": "array", "shape": [9, 7], "codecs": chain}
        document["chunk_grid"] = named("regular", chunk_shape=[4, 6])
        document["chunk_key_encoding"] = named("default", separator=".")
        document |= {"data_type": "float32", "fill_value": "0x7fc00000", "attributes": attributes}
        yield json.dumps(document | {"dimension_names": ["y", None]}).encode()
    yield b'{"format": 1, "removed": ["a/"], "put": {"b/c/0": 0}, "erased": ["b/c/1"]}'


def shard_index() -> Iterator[bytes]:
    for flags in range(8):
        entries = struct.pack(">4q" if flags & 4 else "<4q", 40, 8, -1, -1)
        yield bytes((flags, 1)) + struct.pack("q", 100) + entries + bytes(4 * (flags >> 1 & 1))


def matching(pattern: str) -> Iterator[bytes]:
    return (example.encode() for example in examples() if re.search(pattern, example))


def main() -> None:
    folder = Path(sys.argv[1])
    seeds = {
        "boundaries": matching("wrap|nearest|constant|fixed|mirror|reflect"),
        "chunks": chunks(),
        "language": language(),
        "manifest": manifest(),
        "netcdf3": netcdf3(),
        "quantities": iter([*matching(r"^\d|^gzip|^zstd"), b"512x1024", b"1-02:30:00"]),
        "segment": segment(),
        "shard_index": shard_index(),
        "zarr_metadata": zarr_metadata(),
        "specs": iter([*matching(r":/|\[.*\]"), b"u@10,200=sin(step)", b"t=u[10,::-4]"]),
    }
    for name, inputs in seeds.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / name / f"seed-{number}").write_bytes(seed)
    words = {word for example in examples() for word in re.findall(r"[a-z_0-9]{2,12}", example)}
    words |= {"..", "...", ":/", "&&", "||", "<=", "==", "65536", "1e308", str(2**63 - 1)}
    (folder / "words.dict").write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main()
