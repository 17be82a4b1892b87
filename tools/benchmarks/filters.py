"""Filters with large windows, and their peers in SciPy and CuPy. Edges take the nearest cell."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from peer import Fields, Peer, Settings

Apply = Callable[[Any], Any]


@dataclass(frozen=True)
class Filter:
    kind: str
    extent: int
    """A box's side, a Gaussian's sigma or a disk's radius."""

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.extent}"

    @property
    def text(self) -> str:
        if self.kind == "gaussian":
            return f"u = gaussian(u, {self.extent})"
        if self.kind == "disk":
            return f"u = mean(u[disk({self.extent})])"
        return f"u = {self.kind}(u[box({self.extent // 2})])"

    def start(self, size: int) -> Fields:
        return {"u": np.random.default_rng(1).random((size, size), np.float32)}

    def weights(self) -> Any:
        if self.kind == "gaussian":
            line = np.exp(
                -0.5 * (np.arange(-4 * self.extent, 4 * self.extent + 1) / self.extent) ** 2
            )
            weights = np.outer(line, line)
        else:
            line = np.arange(-self.extent, self.extent + 1) ** 2
            weights = np.add.outer(line, line) <= self.extent**2
        return (weights / weights.sum()).astype(np.float32)


FILTERS = {
    each.name: each
    for each in [
        *(Filter(kind, side) for kind in ("mean", "std") for side in (31, 101, 1001)),
        Filter("gaussian", 30),
        Filter("disk", 50),
    ]
}


def separable(work: Filter, xp: Any, along: Callable[[Any, int], Any]) -> Apply:
    """The deviation is the quick one, from two means, although it cancels digits on real data."""

    def smooth(u: Any) -> Any:
        return along(along(u, 0), 1)

    if work.kind != "std":
        return smooth
    return lambda u: xp.sqrt(xp.maximum(smooth(u * u) - smooth(u) ** 2, 0))


def line_filter(work: Filter, ndimage: Any) -> Callable[..., Any]:
    apply = ndimage.gaussian_filter1d if work.kind == "gaussian" else ndimage.uniform_filter1d
    return lambda u, axis, output=None: apply(u, work.extent, axis, output=output, mode="nearest")


def running_sums(work: Filter, xp: Any) -> Apply:
    """Its cost does not grow with the box, but one NaN would spoil all that follows it."""
    side = work.extent

    def along(u: Any, axis: int) -> Any:
        widths = [(0, 0), (0, 0)]
        widths[axis] = (side // 2 + 1, side // 2)
        sums = xp.cumsum(xp.pad(u, widths, mode="edge"), axis=axis, dtype=np.float64)
        inside = sums[side:] - sums[:-side] if axis == 0 else sums[:, side:] - sums[:, :-side]
        return inside.astype(np.float32) / side

    return separable(work, xp, along)


def by_fft(work: Filter, xp: Any, convolve: Callable[..., Any]) -> Apply:
    weights = xp.asarray(work.weights())
    return lambda u: convolve(xp.pad(u, len(weights) // 2, mode="edge"), weights, mode="valid")


def peer_of(name: str, apply: Apply, cupy: Any = None) -> Peer:
    def advance(arrays: Fields, steps: int) -> Fields:
        u = arrays["u"]
        for _ in range(steps):
            u = apply(u)
        if cupy:
            cupy.cuda.Device().synchronize()
        return {"u": u}

    return Peer(
        name,
        lambda fields: {"u": (cupy or np).asarray(fields["u"])},
        advance,
        lambda arrays: {"u": cupy.asnumpy(arrays["u"]) if cupy else arrays["u"]},
    )


def scipy_ndimage(work: Filter, _: Settings) -> Peer:
    from scipy import ndimage

    return peer_of("SciPy", separable(work, np, line_filter(work, ndimage)))


def scipy_threads(work: Filter, _: Settings) -> Peer:
    """ndimage has no threads of its own, so each core is given a share of the lines."""
    from scipy import ndimage

    apply, cores = line_filter(work, ndimage), len(os.sched_getaffinity(0))

    def along(u: Any, axis: int) -> Any:
        result = np.empty_like(u)
        sources, targets = (np.array_split(cells, cores, 1 - axis) for cells in (u, result))
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(apply, sources, [axis] * cores, targets))
        return result

    return peer_of(f"SciPy on {cores} threads", separable(work, np, along))


def scipy_fft(work: Filter, _: Settings) -> Peer:
    from scipy import fft, signal

    def convolve(*arguments: Any, mode: str) -> Any:
        with fft.set_workers(len(os.sched_getaffinity(0))):
            return signal.fftconvolve(*arguments, mode=mode)

    return peer_of("SciPy, FFT on every core", by_fft(work, np, convolve))


def cupy_ndimage(work: Filter, _: Settings) -> Peer:
    import cupy
    from cupyx.scipy import ndimage

    return peer_of("CuPy, ndimage", separable(work, cupy, line_filter(work, ndimage)), cupy)


def cupy_sums(work: Filter, _: Settings) -> Peer:
    import cupy

    return peer_of("CuPy, running sums", running_sums(work, cupy), cupy)


def cupy_fft(work: Filter, _: Settings) -> Peer:
    import cupy
    from cupyx.scipy import signal

    return peer_of("CuPy, FFT", by_fft(work, cupy, signal.fftconvolve), cupy)


def peers_of(work: Filter, devices: str) -> dict[str, list[Callable[[Filter, Settings], Peer]]]:
    if work.kind == "disk":
        return {"cupy": [cupy_fft]} if devices == "gpu" else {"scipy": [scipy_fft]}
    is_box = work.kind != "gaussian"
    if devices == "gpu":
        return {"cupy": [cupy_ndimage, cupy_sums if is_box else cupy_fft]}
    return {"scipy": [scipy_ndimage, scipy_threads, *([] if is_box else [scipy_fft])]}
