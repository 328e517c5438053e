"""Adam, a vector at a time."""

from math import sqrt as root
from typing import NamedTuple

from viewgap.splats.backend import ADAM_BETAS, ADAM_EPSILON, Rates
from viewgap.splats.cpu.jit import inline, kernel
from viewgap.splats.cpu.layout import Parameters
from viewgap.splats.cpu.simd.lanes import spread, sqrt, where
from viewgap.splats.cpu.simd.memory import (
    load,
    load_within,
    prefetch,
    stack_floats,
    store,
    store_within,
)
from viewgap.splats.cpu.simd.primitives import WIDTH, Lanes, Memory
from viewgap.splats.cpu.simd.team import claim

_BETA_1, _BETA_2 = ADAM_BETAS
# The moments of an unseen Gaussian decay into denormals, which are slow. Against Adam's epsilon
# they stop mattering long before, so below these they become zero.
_LEAST_FIRST, _LEAST_SECOND = 1e-30, 2e-38
_SHARE = 2048
_AHEAD = 48 * WIDTH


class Adam(NamedTuple):
    """One step's settings, with both bias corrections folded in."""

    first: Parameters
    second: Parameters
    rates: tuple[float, ...]
    epsilon: float


def adam_at(step: int, first: Parameters, second: Parameters, rates: Rates) -> Adam:
    """Steps count from 1."""
    correction = root(1 - _BETA_2**step)
    corrected = tuple(float(rate) * correction / (1 - _BETA_1**step) for rate in rates)
    return Adam(first, second, corrected, ADAM_EPSILON * correction)


@inline
def descend(
    parameters: Parameters, adam: Adam, which: int, start: int, end: int, gradient: Memory, at: int
) -> None:
    """Step one parameter's floats from `start` to `end`, by those of `gradient` from `at` on."""
    values, firsts, seconds = parameters[which], adam.first[which], adam.second[which]
    rate, epsilon = spread(adam.rates[which]), spread(adam.epsilon)
    whole = min(end, values.size // WIDTH * WIDTH)
    for i in range(start, whole, WIDTH):
        prefetch(values, i + _AHEAD)
        prefetch(firsts, i + _AHEAD)
        prefetch(seconds, i + _AHEAD)
        first, second = _moments(load(firsts, i), load(seconds, i), load(gradient, at + i - start))
        store(values, i, load(values, i) - rate * (first / (sqrt(second) + epsilon)))
        store(firsts, i, first)
        store(seconds, i, second)
    if start <= whole < min(end, values.size):
        i, slope = whole, load(gradient, at + whole - start)
        first, second = _moments(load_within(firsts, i), load_within(seconds, i), slope)
        store_within(values, i, load_within(values, i) - rate * (first / (sqrt(second) + epsilon)))
        store_within(firsts, i, first)
        store_within(seconds, i, second)


@inline
def _moments(first: Lanes, second: Lanes, gradient: Lanes) -> tuple[Lanes, Lanes]:
    first = _BETA_1 * first + (1 - _BETA_1) * gradient
    second = _BETA_2 * second + (1 - _BETA_2) * gradient * gradient
    return where(abs(first) < _LEAST_FIRST, 0.0, first), where(second < _LEAST_SECOND, 0.0, second)


@kernel
def apply(queue: Memory, parameters: Parameters, gradients: Parameters, adam: Adam) -> None:
    padded = stack_floats()
    for start in claim(queue, 0, max(parameters.quats.size, parameters.sh_rest.size), _SHARE):
        for which in range(len(parameters)):
            end = min(start + _SHARE, parameters[which].size)
            for at in range(start, end, WIDTH):
                store(padded, at - start, load_within(gradients[which], at))
            descend(parameters, adam, which, start, end, padded, 0)
