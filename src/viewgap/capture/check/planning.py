"""Where to shoot: greedily, the viewpoint whose photo would most lower the error at all of them.

A new photo is taken to shrink a pixel's error in step with the angle to the nearest photo that sees
its surface, down to a floor. Far from the photos the surfaces are the models' invention, and one
photo seems to serve for many, so a viewpoint's gain is weighed by the area of the hole it fills.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from viewgap.capture.check.forecast import UNSEEN_DEG, Forecast
from viewgap.evaluation.visibility import DepthView, TrainingViews
from viewgap.protocol.nearest import nearest
from viewgap.scene.model import Floats

STRIDE = 3
"""Between the pixels of a forecast's coarse surface that are looked at."""
FLOOR = 0.2
"""The share of the squared error that stays even with a photo from that very place."""
LEAST_GAIN_DB = 1e-3
IN_THE_WAY = 0.8
"""A surface that is nearer than this share of the subject's distance stands before it."""


def may_be_blocked(surface: DepthView, subject: Floats) -> bool:
    """A plain wall has no points to keep a pose in front of it, but the models do draw it."""
    distance = float(np.linalg.norm(surface.camera.centre - subject))
    return float(surface.median.quantile(0.75)) < IN_THE_WAY * distance


def most_helpful(
    forecasts: Sequence[Forecast], spots: tuple[Floats, Floats], count: int
) -> list[tuple[int, float]]:
    """Each choice's index, and the dB that it should add to the viewpoints' mean PSNR.

    `spots` are the viewpoints' and the photos', as `suggestions.spots` gives them.
    """
    places, holes = spots[0], nearest(*spots)[0]
    photos = TrainingViews([forecast.surface for forecast in forecasts])
    errors, shares = [], []
    for forecast in forecasts:
        surface = forecast.surface.every(STRIDE)
        size = surface.camera.shape[::-1]
        errors.append(cv2.resize(forecast.error**2, size, interpolation=cv2.INTER_AREA).ravel())
        before, after = forecast.nearest_deg[::STRIDE, ::STRIDE].ravel(), photos.angles_deg(surface)
        # A surface that no photo sees gains from any that does.
        ratio = np.where(np.isnan(before), after / (2 * UNSEEN_DEG), after / (before + 1e-3))
        shares.append(FLOOR + (1 - FLOOR) * np.fmin(ratio, 1))
    left, chosen = [np.ones_like(error) for error in errors], []
    for _ in range(min(count, len(forecasts))):
        views = zip(errors, shares, left, strict=True)
        ratios = [np.minimum(share, now) @ error / (now @ error) for error, share, now in views]
        gains = -10 * np.log10(ratios).mean(0)
        if gains[best := int((gains * holes**2).argmax())] < LEAST_GAIN_DB:
            break
        chosen.append((best, float(gains[best])))
        holes = np.minimum(holes, np.linalg.norm(places - places[best], axis=1))
        left = [np.minimum(share[best], now) for share, now in zip(shares, left, strict=True)]
    return chosen
