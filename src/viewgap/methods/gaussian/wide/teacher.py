"""3DGS, changed so that it leaves less in the places that its photos do not look at."""

from dataclasses import replace
from math import inf
from typing import ClassVar

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from viewgap.hooks import (
    Gaussians,
    Run,
    Step,
    TrainingState,
    add_gaussians,
    gaussians_at,
    remove_gaussians,
)
from viewgap.methods.gaussian.hook import Weight
from viewgap.methods.gaussian.recipes.original import Original
from viewgap.methods.gaussian.start import NEIGHBOURS
from viewgap.methods.gaussian.wide import sky
from viewgap.methods.gaussian.wide.exposure import Exposures
from viewgap.methods.gaussian.wide.poses import clearance
from viewgap.methods.gaussian.wide.stereo import stereo_points
from viewgap.spec.rendering import MIN_ALPHA, Unit

SKY_BEGINS = 0.7
"""As a share of the shell's radius."""
STEPS_A_STEREO_VIEW = 25
"""With more views than this allows, stereo would take longer than a short training."""
MOST_DISTANCES = 2**24
PAUSES_A_SWEEP = 10
"""Those that have faded out only cost time, and are removed this often."""


class Teacher(Original):
    scheduled: ClassVar[tuple[str, ...]] = (*Original.scheduled, "fade_before")

    ssim_weight: Unit = 0.4
    grow_gradient: Weight = 3e-4
    """Higher than 3DGS's, since more SSIM makes for larger gradients."""
    means_rate: PositiveFloat = 4.8e-4
    stereo_views: NonNegativeInt = 64
    """How many photos' depth maps add to the starting points."""
    near_zone: Weight = 1.25
    """Growth is held back within this many times a camera's distance from the nearest surface."""
    sky: bool = True
    """Whether it has a far shell."""
    sky_last: bool = False
    """Whether it trains over the background, and then gets only the shell that no photo frames."""
    fade: Unit = 0.93
    """The factor on every opacity at each pause. It replaces the resets, unless it is 1."""
    fade_before: NonNegativeInt = 22_500

    _shell: Gaussians | None = None
    _stereo: list[Gaussians] | None = None
    """A student hands these two on to its teachers, to save them the work."""
    _exposures: Exposures | None = None
    _centres: Tensor
    _zones: Tensor
    _middle: Tensor
    _sky_beyond: float

    def prepare(self, run: Run) -> None:
        self._middle = torch.tensor(sky.middle(run), dtype=torch.float32, device=run.device)
        self._sky_beyond = SKY_BEGINS * sky.radius(run) if self.sky else inf
        self._centres = self._middle.new_tensor(np.array([c.centre for c in run.cameras]))
        self._zones = self._middle.new_tensor(self.near_zone * clearance(run.cameras, run))
        if self.sky and self._shell is None:
            self._shell = sky.shell(run).to(run.device)
        if self._stereo is not None:
            return
        self._stereo = []
        views = min(self.stereo_views, run.steps // STEPS_A_STEREO_VIEW)
        if views and len((points := stereo_points(run, views)).positions) > NEIGHBOURS:
            usual = (self.start_opacity, self.start_scale, self.sh_degree)
            self._stereo.append(gaussians_at(points, *usual).to(run.device))

    def start(self, gaussians: Gaussians, run: Run) -> Gaussians:
        parts = [gaussians]
        parts += [self._shell] if self._shell and not self.sky_last else []
        parts += self._stereo if self._stereo and self.stereo_views else []
        parts[1:] = [_like(gaussians, part) for part in parts[1:]]
        return Gaussians(*map(torch.cat, zip(*(part.parameters() for part in parts), strict=True)))

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        if self._exposures is None:
            return step
        return replace(step, photo=self._exposures.evened(step.photo, step.camera))

    def is_due(self, number: int, run: Run) -> bool:
        return super().is_due(number, run) or self._fades(number)

    def after_step(self, state: TrainingState, run: Run) -> None:
        super().after_step(state, run)
        if self._fades(state.steps_done):
            logits = state.gaussians.opacity_logits
            # No photo would restore the part of the sky that none sees.
            is_near = self._distances(state) < self._sky_beyond
            logits.copy_(torch.where(is_near, (self.fade * logits.sigmoid()).logit(1e-7), logits))
            if state.steps_done % (PAUSES_A_SWEEP * self.refine_every) == 0:
                remove_gaussians(state, logits.sigmoid() < MIN_ALPHA)

    def finish(self, state: TrainingState, run: Run) -> None:
        if self._shell and self.sky_last:
            add_gaussians(state, _like(state.gaussians, sky.unframed(self._shell, run)))

    def densify(self, state: TrainingState, run: Run) -> None:
        """Right before a camera any error has a large gradient, and growth there makes floaters."""
        if self.near_zone:
            growing = self.grows(state.screen).nonzero()[:, 0]
            for rows in growing.split(MOST_DISTANCES // len(self._centres)):
                distances = torch.cdist(state.gaussians.means[rows], self._centres)
                state.screen.norm[rows] *= (distances / self._zones).amin(1).clamp(max=1) ** 2
        super().densify(state, run)

    def resets(self, step: int, run: Run) -> bool:
        return self.fade == 1 and super().resets(step, run)

    def size_limit(self, state: TrainingState, run: Run) -> Tensor:
        """As an angle, so that a distant wall may be made of large Gaussians."""
        distances = self._distances(state)
        limits = super().size_limit(state, run) * (distances / run.extent).clamp(min=1)
        return limits.masked_fill(distances > self._sky_beyond, inf)

    def _fades(self, step: int) -> bool:
        is_pause = self.refine_after < step < self.fade_before and step % self.refine_every == 0
        return is_pause and self.fade < 1

    def _distances(self, state: TrainingState) -> Tensor:
        distances: Tensor = (state.gaussians.means - self._middle).norm(dim=1)
        return distances


def _like(model: Gaussians, added: Gaussians) -> Gaussians:
    """At the model's SH degree, which need not be that of the student who made them."""
    return replace(added, sh_rest=added.sh_rest.new_zeros(len(added), *model.sh_rest.shape[1:]))
