"""What a user would run in place of each job of files.py: file_peers.py JOB PEER SOURCE TARGET."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

GZIP_LEVEL = 4


@dataclass(frozen=True)
class FilePeer:
    name: str
    module: str
    run: Callable[[Path, Path], None]
    is_slow: bool = False


def read(source: Path) -> Any:
    with h5py.File(source) as file:
        return file["u"][...]


def sync(target: Path) -> None:
    with target.open("rb") as file:
        os.fsync(file.fileno())


def stats(module: str, source: Path, _: Path) -> None:
    cells = importlib.import_module(module).asarray(read(source))
    print(cells.min(), cells.max(), cells.mean(), cells.std())


def mean_of_slices(arrays: str, filters: str, source: Path, target: Path) -> None:
    cells = importlib.import_module(arrays).asarray(read(source))
    means = importlib.import_module(filters).uniform_filter(cells, (1, 3, 3), mode="nearest")
    with h5py.File(target, "x") as file:
        file["u"] = means.get() if arrays == "cupy" else means
    sync(target)


def smooth_in_strips(source: Path, target: Path) -> None:
    """Applies mean5. Strips follow the chunks, so each chunk is decoded and encoded once."""
    from scipy import ndimage

    weights = np.array([[0, 0.2, 0], [0.2, 0.2, 0.2], [0, 0.2, 0]])
    with h5py.File(source) as reader, h5py.File(target, "x") as writer:
        grid = reader["u"]
        result = writer.create_dataset(
            "u", grid.shape, grid.dtype, chunks=grid.chunks, shuffle=True, compression=GZIP_LEVEL
        )
        rows = grid.chunks[0]
        strip = grid[:rows]
        above = strip[:1]
        for top in range(0, len(grid), rows):
            following = grid[top + rows : top + 2 * rows]
            padded = np.concatenate([above, strip, following[:1] if len(following) else strip[-1:]])
            result[top : top + rows] = ndimage.correlate(padded, weights, mode="nearest")[1:-1]
            above, strip = strip[-1:], following
    sync(target)


def open_zarr(path: Path, new_shape: tuple[int, ...] | None = None) -> Any:
    import tensorstore

    spec: dict[str, Any] = {"driver": "zarr", "kvstore": {"driver": "file", "path": str(path)}}
    if new_shape:
        codec = {"id": "blosc", "cname": "zstd", "clevel": 3, "shuffle": 1}
        layout = {"shape": new_shape, "chunks": [1024, 1024], "dtype": "<f4", "compressor": codec}
        spec |= {"metadata": layout, "create": True}
    return tensorstore.open(spec).result()


def make_zarr(source: Path, target: Path) -> None:
    cells = read(source)
    open_zarr(target, cells.shape).write(cells).result()


def copy_zarr(source: Path, target: Path) -> None:
    cells = open_zarr(source).read().result()
    open_zarr(target, cells.shape).write(
        cells, can_reference_source_data_indefinitely=True
    ).result()


ZARR_CODECS: dict[str, list[dict[str, Any]]] = {
    "plain": [],
    "zstd": [{"name": "zstd", "configuration": {"level": 3}}],
    "blosc": [{"name": "blosc", "configuration": {"cname": "zstd", "clevel": 2}}],
}


def open_zarr3(path: Path, metadata: dict[str, Any] | None = None) -> Any:
    import tensorstore

    spec: dict[str, Any] = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    return tensorstore.open(spec | ({"metadata": metadata, "create": True} if metadata else {}))


def make_zarr3(source: Path, target: Path, codec: str) -> None:
    cells = read(source)
    metadata = {
        "shape": cells.shape,
        "data_type": "float32",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1024, 1024]}},
        "codecs": [{"name": "bytes"}, *ZARR_CODECS[codec]],
    }
    open_zarr3(target, metadata).result().write(cells).result()


def copy_zarr3(is_streamed: bool, source: Path, target: Path) -> None:
    array = open_zarr3(source).result()
    copy = open_zarr3(target, array.spec().to_json()["metadata"]).result()
    cells = array if is_streamed else array.read().result()
    copy.write(cells, can_reference_source_data_indefinitely=True).result()


PEERS = {
    "stats": [
        FilePeer("NumPy", "numpy", partial(stats, "numpy"), is_slow=True),
        FilePeer("CuPy", "cupy", partial(stats, "cupy")),
    ],
    "slices": [
        FilePeer("CuPy", "cupy", partial(mean_of_slices, "cupy", "cupyx.scipy.ndimage")),
        FilePeer("SciPy", "scipy", partial(mean_of_slices, "numpy", "scipy.ndimage")),
    ],
    "gzip": [FilePeer("h5py and SciPy", "scipy", smooth_in_strips, is_slow=True)],
    "zstd": [FilePeer("TensorStore", "tensorstore", copy_zarr)],
    "zarr": [
        FilePeer("TensorStore through an array", "tensorstore", partial(copy_zarr3, False)),
        FilePeer("TensorStore store to store", "tensorstore", partial(copy_zarr3, True)),
    ],
}


def installed(job: str) -> list[FilePeer]:
    return [peer for peer in PEERS[job] if importlib.util.find_spec(peer.module)]


if __name__ == "__main__":
    chosen = next(peer for peer in PEERS[sys.argv[1]] if peer.name == sys.argv[2])
    chosen.run(Path(sys.argv[3]), Path(sys.argv[4]))
