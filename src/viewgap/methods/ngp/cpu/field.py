"""The hash grid at given points, its gradient, and Adam."""

import numpy as np

from viewgap.methods.ngp.cpu.grid import ZERO, corners, density, density_mlp, interpolate
from viewgap.methods.ngp.cpu.jit import Array, kernel
from viewgap.methods.ngp.launcher import ADAM_BETAS, ADAM_EPSILON, FEATURES

REST1, REST2 = (np.float32(1 - beta) for beta in ADAM_BETAS)
EPSILON = np.float32(ADAM_EPSILON)
# The moments of an idle entry would decay into subnormal numbers, which are very slow.
TINY = np.float32(1e-34)


@kernel
def measure(
    start: int, stop: int, points: Array, levels: Array, table: Array, weights: Array, found: Array
) -> None:
    mlp, features = density_mlp(weights), np.empty(FEATURES, np.float32)
    for i in range(start, stop):
        interpolate(levels, table, (points[i, 0], points[i, 1], points[i, 2]), features)
        found[i] = density(mlp, features)


@kernel
def encode(
    start: int, stop: int, points: Array, levels: Array, table: Array, features: Array
) -> None:
    for i in range(start, stop):
        interpolate(levels, table, (points[i, 0], points[i, 1], points[i, 2]), features[i])


@kernel
def scatter(
    start: int, stop: int, points: Array, levels: Array, by_features: Array, sums: Array
) -> None:
    """Does the whole of each level whose first item is in range, so no two threads share a sum."""
    count = len(points)
    for level in range(-(-start // count), -(-stop // count)):
        for i in range(count):
            point = (points[i, 0], points[i, 1], points[i, 2])
            first, mask, places, weights = corners(levels, level, point)
            x, y = by_features[i, 2 * level], by_features[i, 2 * level + 1]
            for corner in range(8):
                entry = np.uint64(first + (places[corner] & mask))
                sums[entry, 0] += weights[corner] * x
                sums[entry, 1] += weights[corner] * y


@kernel
def adam(
    start: int,
    stop: int,
    values: Array,
    firsts: Array,
    seconds: Array,
    sums: Array,
    step_size: float,
    root_correction: float,
) -> None:
    values, sums = values.reshape(-1)[start:stop], sums.reshape(-1)[start:stop]
    firsts, seconds = firsts.reshape(-1)[start:stop], seconds.reshape(-1)[start:stop]
    for i in range(len(values)):
        first = firsts[i] + REST1 * (sums[i] - firsts[i])
        second = seconds[i] + REST2 * (sums[i] * sums[i] - seconds[i])
        values[i] -= step_size * first / (np.sqrt(second) * root_correction + EPSILON)
        firsts[i] = first if abs(first) > TINY else ZERO
        seconds[i] = second if second > TINY else ZERO
        sums[i] = ZERO
