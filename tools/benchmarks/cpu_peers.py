"""CPU peers. Each raises ImportError if its library is absent."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from peer import Fields, Peer, Settings, padded_reader
from workloads import Workload, c_statements

# Rows of the padded arrays are then whole cache lines apart.
SIDE_PADDING = 16


def openmp_loop(workload: Workload, settings: Settings) -> Peer:
    if not shutil.which("cc"):
        raise ImportError("there is no C compiler")
    radius, size = workload.radius, settings.size
    parameters = "".join(f", const float* restrict {field}" for field in workload.fields)
    source = f"""#include <math.h>
      void step(float* restrict next{parameters}) {{
        const long pitch = {size + 2 * SIDE_PADDING};
        #pragma omp parallel for schedule(static)
        for (long y = {radius}; y < {size + radius}; ++y) {{
          #pragma omp simd
          for (long i = y * pitch + {SIDE_PADDING}; i < y * pitch + {size + SIDE_PADDING}; ++i) {{
            {c_statements(workload)}
          }}
        }}
      }}"""
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder) / "loop.so")
        flags = ["-O3", "-march=native", "-fopenmp", "-ffinite-math-only", "-fno-signed-zeros"]
        command = ["cc", *flags, "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        step = ctypes.CDLL(library).step

    def load(fields: Fields) -> Any:
        padding = ((radius, radius), (SIDE_PADDING, SIDE_PADDING))
        arrays = {name: np.pad(cells, padding) for name, cells in fields.items()}
        return arrays | {"next": arrays["u"].copy()}

    def advance(arrays: Any, steps: int) -> Any:
        for _ in range(steps):
            step(
                *(ctypes.c_void_p(arrays[name].ctypes.data) for name in ["next", *workload.fields])
            )
            old = "previous" if "previous" in arrays else "u"
            arrays["next"], arrays[old], arrays["u"] = arrays[old], arrays["u"], arrays["next"]
        return arrays["u"][radius:-radius, SIDE_PADDING:-SIDE_PADDING]

    return Peer("OpenMP loop", load, advance, np.array)


def devito_operator(workload: Workload, settings: Settings) -> Peer:
    os.environ.setdefault("DEVITO_LANGUAGE", "openmp")
    os.environ.setdefault("DEVITO_LOGGING", "ERROR")
    import devito

    if workload.name == "median":
        raise ImportError("it has no median")
    grid = devito.Grid(shape=(settings.size,) * 2, dtype=np.float32)
    order = 2 if "previous" in workload.fields else 1
    u = devito.TimeFunction(name="u", grid=grid, time_order=order, space_order=2 * workload.radius)
    velocity = devito.Function(name="velocity", grid=grid)
    t, (y, x) = grid.stepping_dim, grid.dimensions

    def at(field: str, dy: int, dx: int) -> Any:
        if field == "velocity":
            return velocity[y, x]
        return u[t - 1 if field == "previous" else t, y + dy, x + dx]

    update = devito.Eq(u[t + 1, y, x], workload.step(at, lambda a, b: (a, b)))
    operator = devito.Operator(update)

    def load(fields: Fields) -> Any:
        u.data[1] = fields["u"]
        u.data[0] = fields.get("previous", 0)
        velocity.data[:] = fields.get("velocity", 0)

    def advance(_: Any, steps: int) -> Any:
        operator.apply(time_m=1, time_M=steps)
        return u.data[(steps + 1) % (order + 1)]

    return Peer("Devito", load, advance, np.array)


def dask_map_overlap(workload: Workload, settings: Settings) -> Peer:
    """NumPy on blocks that fit the cache, with several steps between exchanges of their halos."""
    import dask.array

    if workload.fields != ["u"]:
        raise ImportError("map_overlap gives one field only")
    radius = workload.radius
    steps_a_visit = 16

    def visit(u: Any, steps: int) -> Any:
        for _ in range(steps):
            at = padded_reader({"u": u}, lambda cells: np.pad(cells, radius), radius)
            u = workload.step(at, lambda a, b: (np.minimum(a, b), np.maximum(a, b)))
        return u

    def advance(u: Any, steps: int) -> Any:
        for done in range(0, steps, steps_a_visit):
            count = min(steps_a_visit, steps - done)
            u = u.map_overlap(visit, depth=count * radius, boundary="none", meta=u, steps=count)
        return u.compute()

    def load(fields: Fields) -> Any:
        return dask.array.from_array(fields["u"], chunks=512, name=False)

    return Peer("dask map_overlap", load, advance, np.asarray)


PEERS = [openmp_loop, devito_operator, dask_map_overlap]
