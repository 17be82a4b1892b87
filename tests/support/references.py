"""Independent solutions, by other methods than chunkrun's, for the end-to-end tests."""

import heapq
import warnings

import netCDF4
import numpy as np
from scipy import fft, sparse
from scipy.sparse import csgraph, linalg


def read(file, name):
    with netCDF4.Dataset(file) as dataset:
        return np.ma.filled(dataset[name][...].astype(float), np.nan)


def write(file, **grids):
    with netCDF4.Dataset(file, "w") as dataset:
        for name, cells in grids.items():
            axes = [f"{name}{axis}" for axis in range(cells.ndim)]
            for axis, side in zip(axes, cells.shape, strict=True):
                dataset.createDimension(axis, side)
            dataset.createVariable(name, cells.dtype, axes)[...] = cells


def priority_flood(z):
    heights = np.pad(z, 1, constant_values=np.nan)
    width = heights.shape[1]
    around = [-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1]
    level = heights.ravel().tolist()
    is_open = np.isfinite(heights).ravel().tolist()
    queue = [(-np.inf, i) for i, cell_is_open in enumerate(is_open) if not cell_is_open]
    while queue:
        water, i = heapq.heappop(queue)
        for j in (i + offset for offset in around):
            if 0 <= j < len(level) and is_open[j]:
                is_open[j] = False
                level[j] = max(level[j], water)
                heapq.heappush(queue, (level[j], j))
    return np.reshape(level, heights.shape)[1:-1, 1:-1]


def block_fold(name, cells, rows, cols):
    """By "mean", "min", "max" or "sum" over the last two axes. NaNs are skipped."""
    *leading, height, width = cells.shape
    widths = [(0, 0)] * len(leading) + [(0, -height % rows), (0, -width % cols)]
    blocks = np.pad(cells.astype(float), widths, constant_values=np.nan)
    blocks = blocks.reshape(*leading, -(-height // rows), rows, -1, cols)
    return getattr(np.ma.masked_where(np.isnan(blocks), blocks), name)((-3, -1)).filled(np.nan)


def laplace_fill(cloudy, land, wraps=(1,), f=0):
    """Solves laplacian(u) = f directly in the gaps, with the axes in `wraps` periodic.

    A gap that touches no observation stays missing.
    """
    index = np.arange(cloudy.size).reshape(cloudy.shape)
    first, second = (
        np.concatenate(
            [
                np.delete(np.roll(index, shift, axis), [] if axis in wraps else [0], axis).ravel()
                for axis in (0, 1)
            ]
        )
        for shift in (0, 1)
    )
    is_sea = land.ravel() == 0
    is_link = is_sea[first] & is_sea[second]
    links = sparse.coo_matrix(
        (np.ones(is_link.sum()), (first[is_link], second[is_link])), (cloudy.size,) * 2
    )
    laplacian = csgraph.laplacian((links + links.T).tocsr()).tocsr()
    u = cloudy.ravel().copy()
    known = np.isfinite(u) & is_sea
    basin = csgraph.connected_components(links, directed=False)[1]
    gaps = ~known & is_sea & np.isin(basin, basin[known])
    given = -laplacian[gaps][:, known] @ u[known] - np.broadcast_to(f, cloudy.shape).ravel()[gaps]
    u[gaps] = linalg.spsolve(laplacian[gaps][:, gaps].tocsc(), given)
    return u.reshape(cloudy.shape)


def poisson_solution(edge, f):
    """Exact for the five-point Laplacian, by the sine transform."""
    eigenvalues = [2 * np.cos(np.pi * np.arange(1, n - 1) / (n - 1)) - 2 for n in f.shape]
    inside = fft.idstn(fft.dstn(f[1:-1, 1:-1], 1) / np.add.outer(*eigenvalues), 1)
    return edge + np.pad(inside, 1)


def check_gap_fill(filled, cloudy, land):
    observed = np.isfinite(cloudy)
    assert (~observed & (land == 0)).sum() > 1000
    np.testing.assert_array_equal(filled[observed], cloudy[observed])
    assert np.isnan(filled[land != 0]).all()
    np.testing.assert_allclose(filled, laplace_fill(cloudy, land), rtol=0, atol=0.01)


def ricker_shot(velocity, steps, source, dt=0.001, dx=10, sponge=30):
    """Yields the pressure after each step, in float64."""
    rows, cols = velocity.shape
    depths = [
        np.maximum(sponge - np.minimum(np.arange(n), np.arange(n)[::-1]), 0) for n in (rows, cols)
    ]
    courant = velocity * dt / dx
    keep = 1 - courant * 10 / sponge**3 * (depths[0][:, None] ** 2 + depths[1] ** 2)
    weights = [-1 / 560, 8 / 315, -1 / 5, 8 / 5, -205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]
    down, across = (sparse.diags(weights, range(-4, 5), (n, n)).tocsr() for n in (rows, cols))
    u = previous = np.zeros_like(velocity)
    for step in range(steps):
        u, previous = keep * (2 * u - keep * previous + courant**2 * (down @ u + u @ across)), u
        phase = (np.pi * 15 * (step * dt - 0.1)) ** 2
        u[source] += (1 - 2 * phase) * np.exp(-phase)
        yield u


def padded(cells, rows, cols, mode):
    """`mode` is a boundary mode, such as "mirror" or "constant:nan"."""
    widths = ((rows, rows), (cols, cols))
    if mode.startswith("constant"):
        return np.pad(cells, widths, constant_values=float(mode.partition(":")[2] or 0))
    if mode == "odd":
        signs = [
            1 - np.arange(-width, n + width) // n % 2 * 2
            for n, width in zip(cells.shape, (rows, cols), strict=True)
        ]
        return np.pad(cells, widths, "symmetric") * np.outer(*signs).astype(cells.dtype)
    names = {"nearest": "edge", "wrap": "wrap", "reflect": "symmetric", "mirror": "reflect"}
    return np.pad(cells, widths, names[mode])


def box(rows, cols=None):
    return np.ones((2 * rows + 1, 2 * (rows if cols is None else cols) + 1), bool)


def disk(radius):
    dy, dx = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return dy * dy + dx * dx <= radius * radius


def focal(fold, cells, footprint, mode):
    """Gathers every window, and gives each to `fold` in float64."""
    rows, cols = (side // 2 for side in footprint.shape)
    around = padded(cells.astype(float), rows, cols, mode)
    windows = np.lib.stride_tricks.sliding_window_view(around, footprint.shape)
    with warnings.catch_warnings():
        # NumPy warns of a window that holds only NaNs.
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.array([fold(row[:, footprint], axis=1) for row in windows])


def nanmode(cells, axis):
    def commonest(line):
        values, counts = np.unique(line[~np.isnan(line)], return_counts=True)
        return values[counts.argmax()] if len(values) else np.nan

    return np.apply_along_axis(commonest, axis, cells)
