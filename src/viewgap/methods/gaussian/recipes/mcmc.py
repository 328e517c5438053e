"""3DGS as Markov chain Monte Carlo (Kheradmand et al. 2024): noise, penalties and relocation."""

import logging
from dataclasses import replace
from math import comb, sqrt
from typing import Self

import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from viewgap.interop.trainers.inria import MCMC_CAPS
from viewgap.methods.gaussian.hook import Run, Share, Weight
from viewgap.methods.gaussian.randomness import Purpose, random_key
from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.methods.gaussian.rows import offspring, take_rows
from viewgap.splats.backend import Step, TrainingState
from viewgap.splats.forces import Noise, Penalties
from viewgap.splats.gaussians import Gaussians

log = logging.getLogger(__name__)

# The published caps come to about this for each pixel of a photo, on average.
CAP_PER_PIXEL = 3
# The cap is part of a job's key, so their published caps would make stored runs train again.
CAPPED_BY_SIZE = ("train", "playroom", "drjohnson")
MAX_COPIES = 50
MAX_OPACITY = 1 - 2**-23

# Row n: the integral along a line through n coincident Gaussians of opacity o, as a polynomial in
# o without a constant, in units of that through one that is opaque.
_COVER = [
    [(-1) ** k * comb(n, k + 1) / sqrt(k + 1) for k in range(MAX_COPIES)]
    for n in range(MAX_COPIES + 1)
]


class Mcmc(Recipe):
    start_opacity: Share = 0.5
    start_scale: PositiveFloat = 0.1
    opacity_rate: Weight = 0.05
    refine_before: NonNegativeInt = 25_000

    cap_max: PositiveInt | None = None
    """The number of Gaussians at which growth ends. None goes by the photos' size."""
    growth: Weight = 0.05
    dead_opacity: Share = 0.005
    noise_lr: Weight = 5e5
    opacity_reg: Weight = 0.01
    scale_reg: Weight = 0.01

    def for_scene(self, name: str | None) -> Self:
        name = (name or "").lower()
        cap = None if name in CAPPED_BY_SIZE else MCMC_CAPS.get(name)
        return self.model_copy(update={"cap_max": cap})

    def start(self, gaussians: Gaussians, run: Run) -> Gaussians:
        log.info("MCMC grows to at most %s Gaussians (--set cap_max=N).", f"{self.cap(run):,}")
        return gaussians

    def cap(self, run: Run) -> int:
        by_size = CAP_PER_PIXEL * max(camera.width * camera.height for camera in run.cameras)
        return self.cap_max or min(by_size, max(MCMC_CAPS.values()))

    def before_step(self, step: Step, number: int, run: Run) -> Step:
        noise = Noise(self.noise_lr * step.rates.means, random_key(run.seed, Purpose.NOISE, number))
        return replace(step, penalties=Penalties(self.opacity_reg, self.scale_reg), noise=noise)

    def is_due(self, number: int, run: Run) -> bool:
        return self.densifies(number)

    def after_step(self, state: TrainingState, run: Run) -> None:
        """Move the dead onto the living, and then add more. Parents are drawn by opacity."""
        gaussians, count = state.gaussians, len(state.gaussians)
        logits, log_scales = gaussians.opacity_logits, gaussians.log_scales
        alive = logits.sigmoid() > self.dead_opacity
        if not (living := int(alive.sum())):
            return
        rng = run.torch_random(Purpose.DENSIFY, state.steps_done)
        moved = alive + _draw(logits.sigmoid() * alive, count - living, rng)
        self.share_out(logits, log_scales, moved)
        rows = offspring(gaussians.means, moved).parents
        logits, log_scales, is_fresh = logits[rows], log_scales[rows], moved[rows] > 1

        added = max(0, min(self.cap(run), int((1 + self.growth) * count)) - count)
        grown = 1 + _draw(logits.sigmoid(), added, rng)
        self.share_out(logits, log_scales, grown)
        again = torch.repeat_interleave(grown, output_size=count + added)
        take_rows(state, rows[again], (is_fresh | (grown > 1))[again])
        gaussians.opacity_logits, gaussians.log_scales = logits[again], log_scales[again]

    def share_out(self, logits: Tensor, log_scales: Tensor, copies: Tensor) -> None:
        """Fade and shrink each Gaussian so that its copies together look as it did alone."""
        rows = (copies > 1).nonzero()[:, 0]
        n = copies[rows].clamp(max=MAX_COPIES)
        # The polynomial's terms alternate in sign, and cancel too far for float32.
        old = logits[rows].double().sigmoid().clamp(max=MAX_OPACITY)
        new = 1 - (1 - old) ** n.double().reciprocal()
        powers = new[:, None] ** torch.arange(1, MAX_COPIES + 1, device=new.device)
        cover = (new.new_tensor(_COVER)[n] * powers).sum(1)
        log_scales[rows] += (old / cover).log().float()[:, None]
        logits[rows] = new.clamp(min=self.dead_opacity).logit().float()


def _draw(weights: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """How often each is drawn in `count` draws. Whole numbers make the sums reproducible."""
    bounds = (weights * 2**24).long().cumsum(0)
    tickets = torch.randint(2**62, (count,), generator=rng, device=rng.device) % bounds[-1]
    return torch.searchsorted(bounds, tickets, right=True).bincount(minlength=len(weights))
