"""The official 3DGS recipe as numbers, and what it does at each step. Steps count from 1."""

from typing import Self

from viewgap.spec.files import Record
from viewgap.splats.backend import Rates

_SCALED = ("sh_every", "refine_after", "refine_before", "reset_every")


class Recipe(Record):
    """Lengths and the rates of the means are shares of the scene's extent."""

    steps: int = 30_000
    ssim_weight: float = 0.2
    sh_degree: int = 3
    sh_every: int = 1_000
    start_opacity: float = 0.1

    means_rate: float = 1.6e-4
    final_means_rate: float = 1.6e-6
    scale_rate: float = 5e-3
    rotation_rate: float = 1e-3
    opacity_rate: float = 0.025
    sh_dc_rate: float = 2.5e-3
    sh_rest_rate: float = 1.25e-4

    refine_every: int = 100
    refine_after: int = 500
    refine_before: int = 15_000
    grow_gradient: float = 2e-4
    split_size: float = 0.01
    split_shrink: float = 1.6
    prune_opacity: float = 0.005
    prune_size: float = 0.1
    reset_every: int = 3_000
    reset_opacity: float = 0.01

    def scaled_to(self, steps: int) -> Self:
        """The same schedule over `steps`. Refining more often would multiply the Gaussians."""
        scaled = {key: max(1, round(getattr(self, key) * steps / self.steps)) for key in _SCALED}
        return self.model_copy(update={"steps": steps, **scaled})

    def rates(self, step: int, extent: float) -> Rates:
        decay = (self.final_means_rate / self.means_rate) ** (step / self.steps)
        return Rates(
            means=self.means_rate * decay * extent,
            log_scales=self.scale_rate,
            quats=self.rotation_rate,
            opacity_logits=self.opacity_rate,
            sh_dc=self.sh_dc_rate,
            sh_rest=self.sh_rest_rate,
        )

    def degree(self, step: int) -> int:
        return min(step // self.sh_every, self.sh_degree)

    def refines(self, step: int) -> bool:
        return self.refine_after < step < self.refine_before and step % self.refine_every == 0

    def prunes_large(self, step: int) -> bool:
        return step > self.reset_every

    def resets(self, step: int, white_background: bool) -> bool:
        early = white_background and step == self.refine_after
        return step < self.refine_before and (step % self.reset_every == 0 or early)
