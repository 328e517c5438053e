"""A training state as the arrays of a checkpoint."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from viewgap.splats.backend import ScreenGradients, TrainingState
from viewgap.splats.gaussians import PARAMETERS, Gaussians

MIN_INTERVAL_S = 5.0


def arrays_of(state: TrainingState, seconds: float) -> Iterator[ArrayLike]:
    yield [state.steps_done, seconds]
    groups = (state.gaussians, state.first_moments, state.second_moments)
    tensors = [tensor for group in groups for tensor in group.parameters()]
    optional = (state.gaussians.filter_3d, state.screen.absolute)
    for tensor in (*tensors, state.screen.norm, state.screen.views, *optional):
        yield [] if tensor is None else tensor.cpu().numpy()


def size_of(state: TrainingState) -> int:
    """In bytes, of the parameters and their two moments."""
    return 3 * sum(tensor.nbytes for tensor in state.gaussians.parameters())


def finished(state: TrainingState) -> TrainingState:
    """Without what only further steps would need."""
    nothing = TrainingState.start(state.gaussians.map(lambda values: values[:0]))
    return replace(nothing, gaussians=state.gaussians, steps_done=state.steps_done)


def state_of(arrays: list[NDArray[Any]], device: torch.device) -> tuple[TrainingState, float]:
    """Also gives the seconds of training behind it."""
    steps_done, seconds = arrays[0]
    tensors = (torch.from_numpy(array).to(device) for array in arrays[1:])
    gaussians, first, second = (Gaussians(*islice(tensors, len(PARAMETERS))) for _ in range(3))
    norm, views, *optional = tensors
    gaussians.filter_3d, absolute = (tensor if len(tensor) else None for tensor in optional)
    screen = ScreenGradients(norm, absolute, views)
    return TrainingState(gaussians, first, second, screen, int(steps_done)), float(seconds)


def looks_whole(arrays: list[NDArray[Any]]) -> bool:
    """For a checkpoint of release 0.1, which has no checksum.

    It does not say which rules it followed either, and Mip-Splatting's have changed.
    """
    state, _ = state_of(arrays, torch.device("cpu"))
    gaussians = state.gaussians
    return (
        gaussians.filter_3d is None
        and all(np.isfinite(array).all() for array in arrays)
        and all(len(array) == len(gaussians) for array in arrays[1:-2])
        and all(t.any(1).all() for t in (gaussians.means, gaussians.log_scales, gaussians.quats))
    )
