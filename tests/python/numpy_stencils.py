"""Few stencils, since each takes a second to compile, and NumPy's results for them."""

import numpy as np

SHIFT = "u = u[0,1] + 0.5 * u[-1,0]"


def padded(u, mode="edge"):
    return np.pad(u, [(0, 0)] * (u.ndim - 2) + [(1, 1), (1, 1)], mode)


def shifted(u, steps=1, mode="edge"):
    u = np.asarray(u, np.promote_types(u.dtype, "float32"))
    for _ in range(steps):
        p = padded(u, mode)
        u = p[..., 1:-1, 2:] + u.dtype.type(0.5) * p[..., :-2, 1:-1]
    return u


def heated(u, steps, alpha=0.2, mode="edge"):
    for _ in range(steps):
        p = padded(u, mode)
        around = p[..., :-2, 1:-1] + p[..., 2:, 1:-1] + p[..., 1:-1, :-2] + p[..., 1:-1, 2:]
        u = u + u.dtype.type(alpha) * (around - 4 * u)
    return u
