"""Adam, a vector at a time."""

from math import sqrt as root
from typing import NamedTuple

from viewgap.splats.backend import ADAM_BETAS, ADAM_EPSILON, Rates
from viewgap.splats.cpu.jit import inline, kernel
from viewgap.splats.cpu.layout import Parameters
from viewgap.splats.cpu.simd.lanes import sqrt, where
from viewgap.splats.cpu.simd.memory import load_within, store_within
from viewgap.splats.cpu.simd.primitives import WIDTH, Lanes, Memory
from viewgap.splats.cpu.simd.team import claim

_BETA_1, _BETA_2 = ADAM_BETAS
# The moments of an unseen Gaussian decay into denormals, which are slow. Against Adam's epsilon
# they stop mattering long before, so below these they become zero.
_LEAST_FIRST, _LEAST_SECOND = 1e-30, 2e-38
_SHARE = 1 << 14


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
def descend(parameters: Parameters, adam: Adam, which: int, at: int, gradient: Lanes) -> None:
    values, firsts, seconds = parameters[which], adam.first[which], adam.second[which]
    first = _BETA_1 * load_within(firsts, at) + (1 - _BETA_1) * gradient
    second = _BETA_2 * load_within(seconds, at) + (1 - _BETA_2) * gradient * gradient
    first = where(abs(first) < _LEAST_FIRST, 0.0, first)
    second = where(second < _LEAST_SECOND, 0.0, second)
    change = first / (sqrt(second) + adam.epsilon)
    store_within(values, at, load_within(values, at) - adam.rates[which] * change)
    store_within(firsts, at, first)
    store_within(seconds, at, second)


@kernel
def apply(queue: Memory, parameters: Parameters, gradients: Parameters, adam: Adam) -> None:
    longest = max(parameters.quats.size, parameters.sh_rest.size)
    for start in claim(queue, 0, longest, _SHARE):
        for which in range(len(parameters)):
            for at in range(start, min(start + _SHARE, parameters[which].size), WIDTH):
                descend(parameters, adam, which, at, load_within(gradients[which], at))
