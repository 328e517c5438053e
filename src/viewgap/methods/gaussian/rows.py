"""Copying, adding and removing Gaussians, with Adam's moments kept in step."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from viewgap.spec.errors import ViewgapError
from viewgap.splats.backend import ScreenGradients, TrainingState
from viewgap.splats.gaussians import PARAMETERS, Gaussians
from viewgap.splats.morton import morton_order


class Offspring(NamedTuple):
    parents: Tensor
    """For each new row, the old one that it copies."""
    is_extra: Tensor
    """For each new row, whether it follows another copy of its parent."""


def offspring(means: Tensor, copies: Tensor) -> Offspring:
    """In an order that keeps neighbours together, which makes every later step faster."""
    order = morton_order(means)
    parents = order.repeat_interleave(copies[order])
    return Offspring(parents, parents.diff(prepend=parents.new_full((1,), -1)) == 0)


def take_rows(state: TrainingState, rows: Tensor, is_fresh: Tensor) -> None:
    """Keep these rows. Fresh ones lose Adam's moments, and all lose their screen gradients."""
    gaussians, fresh = state.gaussians, is_fresh.nonzero()[:, 0]
    # One tensor at a time, which keeps the peak of memory low.
    for name in PARAMETERS:
        setattr(gaussians, name, _taken(getattr(gaussians, name), rows))
        for moments in (state.first_moments, state.second_moments):
            setattr(moments, name, _taken(getattr(moments, name), rows))
            getattr(moments, name).index_fill_(0, fresh, 0)
    if gaussians.filter_3d is not None:
        gaussians.filter_3d = gaussians.filter_3d[rows]
    state.screen = ScreenGradients.zeros(gaussians, absolute=state.screen.absolute is not None)


def remove_gaussians(state: TrainingState, which: Tensor) -> None:
    """Remove those at which the (N,) bool tensor is true. The others train on undisturbed."""
    count = len(state.gaussians)
    if not (isinstance(which, Tensor) and which.dtype == torch.bool and which.shape == (count,)):
        raise ViewgapError(f"`which` must be a bool tensor of shape ({count},), one for each.")
    rows = (~which).nonzero()[:, 0].to(state.gaussians.means.device)
    state.gaussians = state.gaussians.map(lambda values: _taken(values, rows))
    _change_history(state, lambda values: _taken(values, rows))


def add_gaussians(state: TrainingState, new: Gaussians) -> None:
    """Append these, as Gaussians that no step has touched yet."""
    old = state.gaussians
    new = conformed(new, old)
    joined = [torch.cat(pair) for pair in zip(old.parameters(), new.parameters(), strict=True)]
    state.gaussians = Gaussians(*joined)
    if old.filter_3d is not None:
        # A typical length serves until the recipe next works them all out.
        usual = old.filter_3d.median().expand(len(new))
        more = usual if new.filter_3d is None else new.filter_3d
        state.gaussians.filter_3d = torch.cat([old.filter_3d, more])
    _change_history(
        state, lambda values: torch.cat([values, values.new_zeros(len(new), *values.shape[1:])])
    )


def conformed(given: Gaussians, like: Gaussians) -> Gaussians:
    """With the device, type and SH degree of `like`. Kernels trust these, and check no shape."""
    if not isinstance(given, Gaussians):
        raise ViewgapError(f"Expected Gaussians, not {type(given).__name__}.")
    tensors = dict(zip(PARAMETERS, given.parameters(), strict=True))
    if given.filter_3d is not None:
        tensors["filter_3d"] = given.filter_3d
    for name, values in tensors.items():
        if not (isinstance(values, Tensor) and values.is_floating_point()):
            raise ViewgapError(f"`{name}` must be a tensor of floats.")
        row = () if name == "filter_3d" else getattr(like, name).shape[1:]
        if name == "sh_rest" and values.ndim == 3:
            values = pad(values, (0, 0, 0, like.sh_rest.shape[1] - values.shape[1]))
        if values.shape != (shape := (len(given), *row)):
            raise ViewgapError(f"`{name}` must have shape {shape}, not {tuple(values.shape)}.")
        tensors[name] = values.detach().to(like.means.device, torch.float32).contiguous()
        if not tensors[name].isfinite().all():
            raise ViewgapError(f"`{name}` holds NaN or infinite values.")
    return replace(given, **tensors)


def _taken(values: Tensor, rows: Tensor) -> Tensor:
    # On a card torch gives a row of 16 bytes a whole block, which is 7 times slower than this.
    if values.shape[1:] == (4,):
        return values[rows[:, None], torch.arange(4, device=rows.device)]
    return values.index_select(0, rows)


def _change_history(state: TrainingState, change: Callable[[Tensor], Tensor]) -> None:
    state.first_moments = state.first_moments.map(change)
    state.second_moments = state.second_moments.map(change)
    screen = state.screen
    absolute = None if screen.absolute is None else change(screen.absolute)
    state.screen = ScreenGradients(change(screen.norm), absolute, change(screen.views))
