"""3DGS (Kerbl et al. 2023): clone, split, prune and reset opacity."""

from math import inf, log
from typing import ClassVar, Self

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from viewgap.methods.gaussian.hook import Run, Share, Weight
from viewgap.methods.gaussian.randomness import Purpose
from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.methods.gaussian.rows import offspring, take_rows
from viewgap.spec.rendering import WHITE
from viewgap.splats.backend import ScreenGradients, TrainingState
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.rotations import rotation_matrices


class Original(Recipe):
    scheduled: ClassVar[tuple[str, ...]] = (*Recipe.scheduled, "reset_every")

    grow_gradient: Weight = 2e-4
    split_size: Weight = 0.01
    split_shrink: PositiveFloat = 1.6
    prune_opacity: Weight = 0.005
    prune_size: PositiveFloat = 0.1
    reset_every: PositiveInt = 3_000
    reset_opacity: Share = 0.01

    def scaled(self, ratio: float) -> Self:
        scaled = super().scaled(ratio)
        # Opacity needs about this long to recover, however short the schedule is.
        return scaled.model_copy(update={"reset_every": max(scaled.reset_every, self.refine_every)})

    def is_due(self, number: int, run: Run) -> bool:
        return self.densifies(number) or self.resets(number, run)

    def after_step(self, state: TrainingState, run: Run) -> None:
        if self.densifies(state.steps_done):
            self.densify(state, run)
        if self.resets(state.steps_done, run):
            logits = state.gaussians.opacity_logits
            torch.minimum(logits, self.reset_ceiling(state.gaussians).logit(), out=logits)
            state.first_moments.opacity_logits.zero_()
            state.second_moments.opacity_logits.zero_()

    def resets(self, step: int, run: Run) -> bool:
        early = run.background == WHITE and step == self.refine_after
        return step < self.refine_before and (step % self.reset_every == 0 or early)

    def reset_ceiling(self, gaussians: Gaussians) -> Tensor:
        return gaussians.opacity_logits.new_tensor(self.reset_opacity)

    def grows(self, screen: ScreenGradients) -> Tensor:
        return screen.norm / screen.views.clamp(min=1) >= self.grow_gradient

    def size_limit(self, state: TrainingState, run: Run) -> Tensor | float:
        return self.prune_size * run.extent if state.steps_done > self.reset_every else inf

    def densify(self, state: TrainingState, run: Run) -> None:
        """Double the Gaussians whose place on screen is in doubt, and drop the faint and the huge.

        Each one's fate is settled first, so that every tensor is copied only once.
        """
        gaussians, grows = state.gaussians, self.grows(state.screen)
        size = gaussians.log_scales.amax(1).exp()
        splits = grows & (size > self.split_size * run.extent)
        stays = gaussians.opacity_logits.sigmoid() >= self.prune_opacity
        new_size = torch.where(splits, size / self.split_shrink, size)
        stays &= new_size <= self.size_limit(state, run)

        parents, is_extra = offspring(gaussians.means, stays * (1 + grows))
        is_half = splits[parents]
        # This waits for a card, so it comes first, and the host runs ahead during the copying.
        halves = is_half.nonzero()[:, 0]
        take_rows(state, parents, is_half | is_extra)
        self._scatter(gaussians, halves, run.torch_random(Purpose.DENSIFY, state.steps_done))

    def _scatter(self, gaussians: Gaussians, rows: Tensor, rng: torch.Generator) -> None:
        """Move each half to a sample of its parent, and shrink it."""
        log_scales, turns = gaussians.log_scales[rows], rotation_matrices(gaussians.quats[rows])
        normals = torch.randn(log_scales.shape, generator=rng, device=rng.device)
        gaussians.means[rows] += (turns * (log_scales.exp() * normals)[:, None]).sum(2)
        gaussians.log_scales[rows] = log_scales - log(self.split_shrink)
