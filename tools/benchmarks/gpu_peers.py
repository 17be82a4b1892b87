"""GPU peers. Each raises ImportError if its library is absent."""

import functools
import os
from typing import Any

import numpy as np
from peer import Fields, Peer, Settings, padded_reader
from workloads import Workload, c_statements

# Rows of the padded arrays then start on a 128-byte boundary.
SIDE_PADDING = 32
ROWS_A_THREAD = 4


def cupy_stepper(workload: Workload) -> Any:
    """A CUDA kernel, which is over ten times as fast as cupyx.scipy.ndimage."""
    import cupy

    parameters = "".join(f", const float* __restrict__ {field}" for field in workload.fields)
    kernel = cupy.RawKernel(
        f"""extern "C" __global__ void step(long long rows, long long cols, long long pitch,
                                            float* __restrict__ next{parameters}) {{
          const long long x = blockIdx.x * 128 + threadIdx.x, top = blockIdx.y * {ROWS_A_THREAD};
          if (x >= cols || top >= rows) return;
          #pragma unroll
          for (int y = 0; y < {ROWS_A_THREAD}; ++y) {{
            const long long i = (top + y + {workload.radius}) * pitch + x + {SIDE_PADDING};
            {c_statements(workload)}
          }}
        }}""",
        "step",
    )

    def advance(arrays: dict[str, Any], rows: int, steps: int) -> None:
        pitch = arrays["u"].shape[1]
        cols = pitch - 2 * SIDE_PADDING
        for _ in range(steps):
            buffers = [arrays[name] for name in ["next", *workload.fields]]
            sizes = [np.int64(size) for size in (rows, cols, pitch)]
            kernel((-(-cols // 128), rows // ROWS_A_THREAD), (128,), (*sizes, *buffers))
            old = "previous" if "previous" in arrays else "u"
            arrays["next"], arrays[old], arrays["u"] = arrays[old], arrays["u"], arrays["next"]

    return advance


def cupy_resident(workload: Workload, settings: Settings) -> Peer:
    import cupy

    step = cupy_stepper(workload)
    radius = workload.radius

    def load(fields: Fields) -> Any:
        padding = ((radius, radius), (SIDE_PADDING, SIDE_PADDING))
        arrays = {name: cupy.pad(cupy.asarray(cells), padding) for name, cells in fields.items()}
        arrays["next"] = cupy.zeros_like(arrays["u"])
        cupy.cuda.Device().synchronize()
        return arrays

    def advance(arrays: Any, steps: int) -> Any:
        step(arrays, settings.size, steps)
        cupy.cuda.Device().synchronize()
        return arrays["u"][radius:-radius, SIDE_PADDING:-SIDE_PADDING]

    return Peer("CuPy kernel, resident", load, advance, cupy.asnumpy)


def cupy_strips(workload: Workload, settings: Settings) -> Peer:
    """Strips of a pinned grid take turns on two streams, so that copies overlap kernels."""
    import cupy
    import cupyx

    if workload.fields != ["u"]:
        raise ImportError("it pages one field only")
    step = cupy_stepper(workload)
    size, radius = settings.size, workload.radius
    pitch = size + 2 * SIDE_PADDING
    window = settings.budget // (4 * 4 * pitch) - 2 * radius
    epoch = min(128, window // (8 * radius)) // ROWS_A_THREAD * ROWS_A_THREAD
    halo = epoch * radius
    core = (window - 2 * halo) // ROWS_A_THREAD * ROWS_A_THREAD
    grids = [cupyx.zeros_pinned((size, pitch), np.float32) for _ in range(2)]
    lanes = [
        (
            cupy.cuda.Stream(non_blocking=True),
            {name: cupy.zeros((window + 2 * radius, pitch), np.float32) for name in ("u", "next")},
        )
        for _ in range(2)
    ]

    def load(fields: Fields) -> Any:
        grids[0][:, SIDE_PADDING:-SIDE_PADDING] = fields["u"]
        cupy.cuda.Device().synchronize()

    def advance(_: Any, steps: int) -> Any:
        for done in range(0, steps, epoch):
            for index, top in enumerate(range(0, size, core)):
                stream, arrays = lanes[index % 2]
                first, last = max(top - halo, 0), min(top + core + halo, size)
                rows = last - first
                with stream:
                    arrays["u"][radius : radius + rows].set(grids[0][first:last])
                    for array in arrays.values():
                        array[radius + rows : 2 * radius + rows] = 0
                    step(arrays, rows, min(epoch, steps - done))
                    result = arrays["u"][radius + top - first :][: min(core, size - top)]
                    result.get(out=grids[1][top : top + core], blocking=False)
            cupy.cuda.Device().synchronize()
            grids.reverse()
        return grids[0][:, SIDE_PADDING:-SIDE_PADDING]

    return Peer("CuPy kernel, pinned strips", load, advance, np.array)


def torch_compiled(workload: Workload, settings: Settings) -> Peer:
    import torch

    def step(arrays: dict[str, Any]) -> Any:
        pad = functools.partial(torch.nn.functional.pad, pad=(workload.radius,) * 4)
        at = padded_reader(arrays, pad, workload.radius)
        return workload.step(at, lambda a, b: (torch.minimum(a, b), torch.maximum(a, b)))

    compiled = torch.compile(step, dynamic=False)

    def load(fields: Fields) -> Any:
        return {name: torch.from_numpy(cells).cuda() for name, cells in fields.items()}

    def advance(arrays: Any, steps: int) -> Any:
        for _ in range(steps):
            before, arrays["u"] = arrays["u"], compiled(arrays)
            if "previous" in arrays:
                arrays["previous"] = before
        torch.cuda.synchronize()
        return arrays["u"]

    return Peer("torch.compile, resident", load, advance, lambda u: u.cpu().numpy())


def jax_jit(workload: Workload, settings: Settings) -> Peer:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    import jax.numpy as jnp

    def step(_: Any, arrays: dict[str, Any]) -> dict[str, Any]:
        at = padded_reader(arrays, lambda u: jnp.pad(u, workload.radius), workload.radius)
        u = workload.step(at, lambda a, b: (jnp.minimum(a, b), jnp.maximum(a, b)))
        # Without the barrier, XLA would merge the unrolled steps and compute each many times.
        after = arrays | {"u": jax.lax.optimization_barrier(u)}
        return after | {"previous": arrays["u"]} if "previous" in arrays else after

    # The buffers are back in their first roles after the unrolled steps, which saves a copy.
    unroll = 3 if "previous" in workload.fields else 2
    loop = jax.jit(lambda arrays: jax.lax.fori_loop(0, settings.steps, step, arrays, unroll=unroll))

    def load(fields: Fields) -> Any:
        return jax.block_until_ready(jax.device_put(fields))

    def advance(arrays: Any, _: int) -> Any:
        return loop(arrays)["u"].block_until_ready()

    return Peer("JAX jit, resident", load, advance, np.asarray)


PEERS = [cupy_resident, torch_compiled, jax_jit, cupy_strips]
