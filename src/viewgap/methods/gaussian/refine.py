"""What 3DGS does between steps: clone, split, prune and reset opacity."""

from math import log

import torch
from torch import Tensor

from viewgap.methods.gaussian.recipe import Recipe
from viewgap.splats.backend import ScreenGradients, TrainingState
from viewgap.splats.gaussians import PARAMETERS, Gaussians
from viewgap.splats.morton import morton_order
from viewgap.splats.rotations import rotation_matrices


def refine(state: TrainingState, recipe: Recipe, extent: float, rng: torch.Generator) -> None:
    """Double the Gaussians whose place on screen is in doubt, and drop the faint and the huge.

    Each one's fate is settled first, so that every tensor is copied only once.
    """
    gaussians, screen = state.gaussians, state.screen
    size = gaussians.log_scales.amax(1).exp()
    grows = screen.norm / screen.views.clamp(min=1) >= recipe.grow_gradient
    splits = grows & (size > recipe.split_size * extent)
    stays = gaussians.opacity_logits.sigmoid() >= recipe.prune_opacity
    if recipe.prunes_large(state.steps_done):
        stays &= torch.where(splits, size / recipe.split_shrink, size) <= recipe.prune_size * extent

    order = morton_order(gaussians.means)
    parents = order.repeat_interleave((stays * (1 + grows))[order])
    is_half = splits[parents]
    is_new = is_half.clone()
    is_new[1:] |= parents[1:] == parents[:-1]

    _take_rows(state, parents, is_new.nonzero()[:, 0])
    _scatter_halves(gaussians, is_half.nonzero()[:, 0], recipe.split_shrink, rng)
    state.screen = ScreenGradients.zeros(gaussians, absolute=screen.absolute is not None)


def reset_opacity(state: TrainingState, ceiling: float) -> None:
    state.gaussians.opacity_logits.clamp_(max=log(ceiling / (1 - ceiling)))
    state.first_moments.opacity_logits.zero_()
    state.second_moments.opacity_logits.zero_()


def _take_rows(state: TrainingState, rows: Tensor, new: Tensor) -> None:
    # One tensor at a time, which keeps the peak of memory low.
    for name in PARAMETERS:
        setattr(state.gaussians, name, getattr(state.gaussians, name).index_select(0, rows))
        for moments in (state.first_moments, state.second_moments):
            setattr(moments, name, getattr(moments, name).index_select(0, rows))
            getattr(moments, name).index_fill_(0, new, 0)


def _scatter_halves(
    gaussians: Gaussians, rows: Tensor, shrink: float, rng: torch.Generator
) -> None:
    """Move each half to a sample of its parent, and shrink it."""
    log_scales = gaussians.log_scales[rows]
    along_axes = log_scales.exp() * torch.randn(log_scales.shape, generator=rng, device=rng.device)
    gaussians.means[rows] += (rotation_matrices(gaussians.quats[rows]) * along_axes[:, None]).sum(2)
    gaussians.log_scales[rows] = log_scales - log(shrink)
