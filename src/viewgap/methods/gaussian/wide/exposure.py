"""How much brighter or darker each photo is than the scene that they all show.

A model that has to explain such changes hangs veils before the cameras, and these spoil every
other view.
"""

from collections.abc import Sequence
from typing import Self

import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from viewgap.hooks import Camera, Run
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.recipes.original import Original
from viewgap.methods.gaussian.wide.poses import coordinates

SCOUT_STEPS, SCOUT_PASSES = 300, 2
DARK = 0.01
"""Added to both mean colours, so that a black photo has no say."""
MOST_GAIN = 4.0
FALLOFF = 4
"""A photo's say in the gain at another pose falls with this power of its distance."""


class Exposures:
    def __init__(self, gains: Tensor, run: Run) -> None:
        self.gains = gains
        """(N, 3) for each training photo's red, green and blue."""
        self._run = run
        self._inverses = dict(zip(map(id, run.cameras), 1 / gains, strict=True))

    @classmethod
    def of(cls, run: Run) -> Self:
        scout = Original(sh_degree=0, refine_before=0, means_rate=4.8e-4, final_means_rate=4.8e-5)
        steps = max(SCOUT_STEPS, SCOUT_PASSES * len(run.cameras))
        return cls.against(run.train(scout, steps=steps), run)

    @classmethod
    def against(cls, scout: GaussianModel, run: Run) -> Self:
        """`scout` must be too coarse to have explained the changes away."""
        gains = []
        for index, camera in enumerate(run.cameras):
            photo, mask = run.photos.with_mask(index)
            render = scout.render(camera, depth=False).colour.clamp(0, 1)
            pair = torch.stack([photo.to(run.device) / 255, render])
            counted = pair if mask is None else pair * mask.to(run.device)[..., None]
            gains.append(torch.div(*(counted.mean((1, 2)) + DARK)))
        found = torch.stack(gains)
        return cls((found / found.quantile(0.5, 0)).clamp(1 / MOST_GAIN, MOST_GAIN), run)

    def evened(self, photo: Tensor, camera: Camera) -> Tensor:
        """A training camera's photo at the usual exposure."""
        scaled: Tensor = photo * self._inverses[id(camera)].to(photo.device)
        return scaled.clamp_(max=255).round_().byte()

    def at(self, cameras: Sequence[Camera]) -> Tensor:
        """(M, 3) the gains that photos from these cameras would likely have."""
        run = self._run
        distances = cdist(coordinates(cameras, run), coordinates(run.cameras, run))
        weights = (distances + 1e-3) ** -FALLOFF
        shares = weights / weights.sum(1, keepdims=True)
        return self.gains.new_tensor(shares @ self.gains.numpy(force=True))
