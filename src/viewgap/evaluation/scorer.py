"""The metrics that were asked for, applied to one render at a time."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import torch

from viewgap.evaluation.network import Found
from viewgap.evaluation.pixels import Levels, psnr, ssim
from viewgap.evaluation.proxies import find_proxies
from viewgap.results.records import LpipsRecord, Result, Scores, ViewScores
from viewgap.scene.model import Mask, Pixels
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import OFFICIAL_3DGS, PROXIES, Profile
from viewgap.spec.progress import Progress
from viewgap.spec.settings import METRICS, PROXY_SCORES, Metric

if TYPE_CHECKING:
    from viewgap.evaluation.perceptual import Lpips

log = logging.getLogger(__name__)

NOT_ASKED = "not asked for"


@dataclass(frozen=True)
class Scoring:
    """What the user asked for."""

    metrics: tuple[str, ...]
    """As `choose_metrics` gives them."""
    lpips_weights: Path | None = None
    profile: Profile = OFFICIAL_3DGS


class Scorer:
    """Looks for its networks once, so that all it scores is scored alike."""

    def __init__(self, asked: Scoring, device: torch.device, progress: Progress) -> None:
        self.asked = asked
        self._lpips = _find_lpips(asked, device, progress)
        self.proxies = find_proxies(asked.metrics, device)

    @property
    def lpips(self) -> LpipsRecord | None:
        return None if isinstance(self._lpips, str) else self._lpips.record

    def agrees_with(self, result: Result) -> bool:
        """Whether `result` was scored as this scorer would."""
        ours = (self.asked.profile.name, self.asked.metrics, self.lpips)
        return (result.profile, result.metrics, result.lpips) == ours and all(
            getattr(result, metric) == self.proxies.record(metric) for metric in PROXIES
        )

    def __call__(self, render: Levels, photo: Pixels, mask: Mask | None = None) -> Scores:
        found: Found = {metric: self.measure(metric, render, photo, mask) for metric in METRICS}
        return scores_of(found | self.proxies(render, photo, mask))

    def measure(
        self, metric: Metric, render: Levels, photo: Pixels, mask: Mask | None
    ) -> float | str:
        """A score, or the reason why there is none."""
        profile = self.asked.profile
        if metric not in self.asked.metrics:
            return NOT_ASKED
        if mask is not None:
            render, photo = render * mask[..., None], photo * mask[..., None]
        counted = None if profile.counts_masked else mask
        if metric == "psnr":
            value = psnr(render, photo, counted)
            return "the render equals the photo, so PSNR is infinite" if value is None else value
        if metric == "ssim":
            value = ssim(render, photo, profile.ssim_border, counted)
            return "no SSIM window lies inside the photo" if value is None else value
        if isinstance(self._lpips, str):
            return self._lpips
        if min(photo.shape[:2]) < self._lpips.min_size:
            return f"LPIPS needs photos of at least {self._lpips.min_size} pixels a side"
        return self._lpips(render, photo)


def mean_scores(views: Sequence[ViewScores]) -> Scores:
    """Means over all views. A metric that any view lacks has none: the rest would be biased."""
    found: Found = {}
    for metric in (*METRICS, *PROXY_SCORES):
        lacking = [view for view in views if metric in view.reasons]
        if lacking:
            where = "" if len(lacking) == len(views) else f"{lacking[0].name}: "
            found[metric] = where + lacking[0].reasons[metric]
        elif getattr(views[0], metric) is not None:
            found[metric] = fmean(getattr(view, metric) for view in views)
    by_degree = zip(*(view.psnr_by_sh_degree for view in views), strict=True)
    means = tuple(None if None in values else fmean(values) for values in by_degree)
    return scores_of(found).model_copy(update={"psnr_by_sh_degree": means})


def scores_of(found: Found) -> Scores:
    """From each metric's value, or the reason why it has none."""
    reasons = {metric: value for metric, value in found.items() if isinstance(value, str)}
    return Scores.model_validate({**found, **dict.fromkeys(reasons), "reasons": reasons})


def _find_lpips(asked: Scoring, device: torch.device, progress: Progress) -> "Lpips | str":
    """The network, or the reason why there is none. Only a file that the user named must work."""
    if "lpips" not in asked.metrics:
        return NOT_ASKED
    # Importing torchvision takes seconds.
    from viewgap.evaluation.perceptual import Lpips, torchvision_weights

    if asked.lpips_weights is not None:
        return Lpips(asked.profile, asked.lpips_weights, device)
    try:
        return Lpips(asked.profile, torchvision_weights(asked.profile.lpips_net, progress), device)
    except ViewgapError as error:
        log.warning("Going on without LPIPS: %s", error)
        return str(error)
