"""Whether a model lines up with the scene, judged on a few of the views that it was trained on.

PSNR cannot tell a weak model from a misplaced one. Correlation can: even a blur of the starting
points follows its photo, and follows it best where it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean, median

from viewgap.evaluation.arm import Renderer, Target
from viewgap.evaluation.likeness import SIZE, correlation, detail, is_flat, slid
from viewgap.evaluation.pixels import psnr, to_pixels
from viewgap.scene.photos import Photos

PROBES = 7
UNRELATED = 0.12
"""On bonsai, 200 untrained points give 0.18, and a trained model turned by 30 degrees gives 0."""
GOOD_MATCH, BETTER_ELSEWHERE = 0.4, 0.07
"""A render is displaced if sliding it reaches the first correlation, and gains the second."""


@dataclass(frozen=True)
class Fit:
    """Each is the middle value over the probed views."""

    correlation: float
    displaced: bool
    blank: bool
    psnr: float

    @property
    def fault(self) -> str | None:
        if self.blank:
            return "nothing of it shows in the training views"
        if self.displaced:
            return "its renders of training views are displaced from their photos"
        if self.correlation < UNRELATED:
            return (
                "its renders of training views do not resemble their photos "
                f"(correlation {self.correlation:.2f})"
            )
        return None


def probe_views(target: Target) -> list[str]:
    """Training views spread over the capture, among those with a photo that shows something."""
    present = {view.name for view in target.scene.views if view.photo}
    names = [name for name in target.holdout.train if name in present]
    spread = dict.fromkeys(names[i * len(names) // PROBES] for i in range(PROBES if names else 0))
    photos = target.photos
    return [name for name in spread if not is_flat(detail(photos.load(name), photos.mask(name)))]


def measure_fit(model: Renderer, photos: Photos, names: Sequence[str]) -> Fit:
    correlations, displaced, blank, psnrs = [], [], [], []
    renderings = model.render([photos.camera(name) for name in names])
    for name, rendering in zip(names, renderings, strict=True):
        pixels = to_pixels(rendering.colour.nan_to_num().numpy(force=True))
        photo, mask = photos.load(name), photos.mask(name)
        drawn, seen = detail(pixels, mask), detail(photo, mask)
        here, best = slid(drawn, seen)
        # A smaller picture has so few pixels that some place matches by chance.
        large = max(seen.shape) == SIZE
        displaced.append(large and best > GOOD_MATCH and best - here > BETTER_ELSEWHERE)
        correlations.append(correlation(drawn, seen))
        blank.append(is_flat(drawn))
        value = psnr(pixels, photo, mask)
        psnrs.append(inf if value is None else value)
    return Fit(median(correlations), fmean(displaced) > 0.5, fmean(blank) > 0.5, median(psnrs))
