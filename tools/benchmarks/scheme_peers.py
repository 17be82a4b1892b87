"""Peers for the built-in simulations. Each raises ImportError if its library is absent.

`advance` takes and gives all of the fields.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from gpu_peers import ROWS_A_THREAD
from peer import Fields, Peer, Settings
from schemes import Library, Scheme

LONGEST_REACH = 2
# Compiling for a second shape would take PyTorch longer than all of its timed steps.
SMALLEST_COMPILED = 512


def library_like_numpy(xp: Any) -> Library:
    return Library(
        xp,
        xp.arange,
        lambda cells, value: xp.pad(cells, 1, constant_values=value),
        lambda cells: xp.pad(cells, 1, mode="edge"),
        xp.pad,
    )


def numpy_arrays(scheme: Scheme, _: Settings) -> Peer:
    def advance(arrays: Fields, steps: int) -> Fields:
        for _ in range(steps):
            arrays = arrays | scheme.step(library_like_numpy(np), arrays)
        return arrays

    return Peer("NumPy", dict, advance, dict)


def cuda_source(scheme: Scheme, size: int) -> str:
    """A thread takes several rows, so the compiler shares their loads and their fluxes."""
    inputs = [
        f"const {'unsigned char' if name == 'solid' else 'float'}* __restrict__ {name}"
        for name in scheme.state | scheme.medium
    ]
    outputs = [f"float* __restrict__ next_{name}" for name in scheme.state]
    inside = "i < 0 ? i + N : i >= N ? i - N : i" if scheme.wraps else "i < 0 ? 0 : min(i, N - 1)"
    return f"""
      constexpr int N = {size}, ROWS = {ROWS_A_THREAD}, REACH = {LONGEST_REACH};
      #define AT(field, dy, dx) field[starts[REACH + r + (dy)] + cols[REACH + (dx)]]
      #define NEXT(field) AT(next_##field, 0, 0)
      extern "C" __global__ void step({", ".join(inputs + outputs)}) {{
        const int x = blockIdx.x * 128 + threadIdx.x, top = blockIdx.y * ROWS;
        if (x >= N) return;
        auto inside = [](int i) {{ return {inside}; }};
        int starts[ROWS + 2 * REACH], cols[1 + 2 * REACH];
        #pragma unroll
        for (int i = 0; i < ROWS + 2 * REACH; ++i) starts[i] = inside(top + i - REACH) * N;
        #pragma unroll
        for (int i = 0; i < 1 + 2 * REACH; ++i) cols[i] = inside(x + i - REACH);
        #pragma unroll
        for (int r = 0; r < ROWS; ++r) {{
          auto outside = [&](int dy, int dx) {{
            return (r + dy < 0 && top == 0) || (r + dy >= ROWS && top == N - ROWS) ||
                   (dx < 0 && x == 0) || (dx > 0 && x == N - 1);
          }};
          {scheme.cuda}
        }}
      }}"""


def cuda_kernel(scheme: Scheme, settings: Settings) -> Peer:
    import cupy

    options = ("--std=c++17", "--use_fast_math")
    kernel = cupy.RawKernel(cuda_source(scheme, settings.size), "step", options=options)
    blocks = (-(-settings.size // 128), settings.size // ROWS_A_THREAD)
    spares = {name: cupy.empty((settings.size,) * 2, np.float32) for name in scheme.state}

    def advance(arrays: Fields, steps: int) -> Fields:
        for _ in range(steps):
            inputs = [arrays[name] for name in scheme.state | scheme.medium]
            kernel(blocks, (128,), (*inputs, *spares.values()))
            for name in scheme.state:
                arrays[name], spares[name] = spares[name], arrays[name]
        cupy.cuda.Device().synchronize()
        return arrays

    return Peer(
        "CuPy, a CUDA kernel",
        lambda fields: {name: cupy.asarray(cells) for name, cells in fields.items()},
        advance,
        lambda arrays: {name: cupy.asnumpy(cells) for name, cells in arrays.items()},
    )


def torch_compiled(scheme: Scheme, settings: Settings) -> Peer:
    import torch

    pad = torch.nn.functional.pad
    library = Library(
        torch,
        lambda count: torch.arange(count, device="cuda"),
        lambda cells, value: pad(cells, (1, 1, 1, 1), value=value),
        lambda cells: pad(cells[None], (1, 1, 1, 1), mode="replicate")[0],
        lambda cells, width: pad(cells, (width,) * 6),
    )
    step = scheme.step
    if settings.size >= SMALLEST_COMPILED:
        step = torch.compile(step, dynamic=False)

    def advance(arrays: Fields, steps: int) -> Fields:
        for _ in range(steps):
            arrays = arrays | step(library, arrays)
        torch.cuda.synchronize()
        return arrays

    return Peer(
        "torch.compile",
        lambda fields: {name: torch.from_numpy(cells).cuda() for name, cells in fields.items()},
        advance,
        lambda arrays: {name: cells.cpu().numpy() for name, cells in arrays.items()},
    )


def jax_jit(scheme: Scheme, settings: Settings) -> Peer:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    library = library_like_numpy(jax.numpy)

    def steps(state: Fields, medium: Fields) -> Any:
        # Without the barrier, XLA would merge the unrolled steps and compute each many times.
        def step(_: Any, before: Fields) -> Any:
            return jax.lax.optimization_barrier(scheme.step(library, before | medium))

        return jax.lax.fori_loop(0, settings.steps, step, state, unroll=2)

    loop = jax.jit(steps)

    def advance(arrays: Fields, _: int) -> Fields:
        state, medium = (
            {name: arrays[name] for name in part} for part in (scheme.state, scheme.medium)
        )
        return medium | dict(jax.block_until_ready(loop(state, medium)))

    return Peer("JAX jit", jax.device_put, advance, jax.device_get)


def peers_of(scheme: Scheme, devices: str) -> dict[str, list[Callable[[Scheme, Settings], Peer]]]:
    if devices == "cpu":
        return {"numpy": [numpy_arrays]}
    return {
        "cupy": [cuda_kernel] if scheme.cuda else [],
        "torch": [torch_compiled],
        "jax": [jax_jit],
    }
