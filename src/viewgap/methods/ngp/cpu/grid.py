"""Reading the hash grid and the density. Corner c of a cell is at (c & 1, c >> 1 & 1, c >> 2)."""

from typing import Any

import numpy as np

from viewgap.methods.ngp.cpu.jit import Array, inline, kernel
from viewgap.methods.ngp.launcher import FEATURES, HIDDEN, LEVELS, MAX_LOG_DENSITY

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


@inline
def _along(unit: Any, cells: Any) -> Any:
    """The two vertices on one axis, each with its weight."""
    place = unit * np.float32(cells)
    low = max(0, min(int(place), cells - 1))
    within = place - np.float32(low)
    return (low, ONE - within), (low + 1, within)


@inline
def corners(levels: Array, level: int, point: Any) -> Any:
    """The point's cell: corner c has the entry `first + (places[c] & mask)`, and `weights[c]`."""
    cells, first = levels[level, 0], levels[level, 1]
    (x0, u0), (x1, u1) = _along(point[0], cells)
    (y0, v0), (y1, v1) = _along(point[1], cells)
    (z0, w0), (z1, w1) = _along(point[2], cells)
    if levels[level, 3]:
        mask = levels[level, 2] - 1
        y0, y1, z0, z1 = y0 * 2654435761, y1 * 2654435761, z0 * 805459861, z1 * 805459861
        a, b, c, d = y0 ^ z0, y1 ^ z0, y0 ^ z1, y1 ^ z1
        places = (x0 ^ a, x1 ^ a, x0 ^ b, x1 ^ b, x0 ^ c, x1 ^ c, x0 ^ d, x1 ^ d)
    else:
        mask, side = -1, cells + 1
        a = x0 + side * (y0 + side * z0)
        b, c, d = a + side, a + side * side, a + side + side * side
        places = (a, a + 1, b, b + 1, c, c + 1, d, d + 1)
    p, q, r, s = v0 * w0, v1 * w0, v0 * w1, v1 * w1
    return first, mask, places, (u0 * p, u1 * p, u0 * q, u1 * q, u0 * r, u1 * r, u0 * s, u1 * s)


@inline
def interpolate(levels: Array, table: Array, point: Any, features: Array) -> None:
    for level in range(LEVELS):
        first, mask, places, weights = corners(levels, level, point)
        x = y = ZERO
        for corner in range(8):
            entry = np.uint64(first + (places[corner] & mask))
            x += weights[corner] * table[entry, 0]
            y += weights[corner] * table[entry, 1]
        features[2 * level], features[2 * level + 1] = x, y


@inline
def density_of(logit: Any) -> Any:
    return np.exp(min(logit - ONE, np.float32(MAX_LOG_DENSITY)))


@kernel
def density_mlp(weights: Array) -> tuple[Array, Array, Array]:
    """The hidden layer by feature, the output row, and room for the hidden values."""
    hidden = weights[: HIDDEN * FEATURES].reshape(HIDDEN, FEATURES).T.copy()
    return hidden, weights[HIDDEN * FEATURES :][:HIDDEN], np.empty(HIDDEN, np.float32)


@inline
def density(mlp: tuple[Array, Array, Array], features: Array) -> Any:
    hidden, output, values = mlp
    # A loop of a known length would be unrolled, and then not vectorised.
    units = len(values)
    for unit in range(units):
        values[unit] = ZERO
    for i in range(0, FEATURES, 4):
        a, b, c, d = features[i], features[i + 1], features[i + 2], features[i + 3]
        p, q, r, s = hidden[i], hidden[i + 1], hidden[i + 2], hidden[i + 3]
        for unit in range(units):
            values[unit] += a * p[unit] + b * q[unit] + c * r[unit] + d * s[unit]
    logit = ZERO
    for unit in range(units):
        logit += output[unit] * max(values[unit], ZERO)
    return density_of(logit)
