"""What there is to show of a run, a check or a model, and its picture from any camera."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from viewgap.capture.check.forecast import Forecaster, surface_of
from viewgap.capture.check.reprojection import Lesson
from viewgap.evaluation.visibility import DepthView, TrainingViews
from viewgap.external.loading import load
from viewgap.external.placement import RenderingOptions
from viewgap.methods.base import Model
from viewgap.metrics.render import to_pixels
from viewgap.report.check import WORST_ERROR
from viewgap.results.cameras import Cameras
from viewgap.results.check import Check, CheckFolder
from viewgap.results.records import Result
from viewgap.scene.load import read_scene
from viewgap.scene.model import Camera, Pixels
from viewgap.scene.photos import capped
from viewgap.scene.reading import reading
from viewgap.splats.backend import Backend

NONE, UNSEEN, DOUBTFUL = "none", "unseen", "doubtful"
TINTS = {UNSEEN: (255, 0, 200), DOUBTFUL: (255, 190, 0)}
OVERLAY_SIDE = 160
USUAL_ERROR = 0.06
"""Up to this, a place is not tinted as doubtful."""


@dataclass(frozen=True, eq=False)
class Exhibit:
    """One model."""

    model: Model
    cameras: Mapping[str, Camera]
    result: Result | None = None
    """Without one, it is taken to have been trained on every camera."""
    forecaster: Forecaster | None = None
    suggestions: Mapping[str, Camera] = field(default_factory=dict)

    @property
    def overlays(self) -> list[str]:
        return [NONE, *[UNSEEN] * bool(self.cameras), *[DOUBTFUL] * bool(self.forecaster)]

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """The PSNR of each held-out view."""
        return {view.name: view.psnr for view in self.result.views} if self.result else {}

    def picture(self, camera: Camera, overlay: str) -> Pixels:
        colour = self.model.render(camera, depth=False).colour.nan_to_num().numpy(force=True)
        if overlay == NONE:
            return to_pixels(colour)
        small = capped(camera, OVERLAY_SIDE)
        if self.forecaster and overlay == DOUBTFUL:
            cover = np.interp(self.forecaster(small).error, (USUAL_ERROR, WORST_ERROR), (0, 0.85))
        else:
            seen = self._training.visibility(surface_of(small, self.model.render(small)))
            cover = 0.6 * ((seen.count == 0) & ~seen.unknown)
        share = cv2.resize(cover, camera.shape[::-1])[..., None]
        return to_pixels(colour.clip(0, 1) * (1 - share) + share * np.divide(TINTS[overlay], 255))

    @cached_property
    def _training(self) -> TrainingViews:
        names = self.result.holdout.train if self.result else self.cameras
        cameras = (capped(self.cameras[name], OVERLAY_SIDE) for name in names)
        return TrainingViews([DepthView.of(each, self.model.render(each)) for each in cameras])


def of_check(folder: CheckFolder, backend: Backend) -> Exhibit:
    check, cameras = Check.load(folder.record), Cameras.load(folder.cameras).opened()
    homes = (folder.models / name for name in check.models)
    models = [load(home, None, RenderingOptions(), backend, False).model for home in homes]
    with reading(folder.lessons), np.load(folder.lessons) as stored:
        lessons = list(stored.values())
        if lessons[0].ndim == 1:
            lessons = [_imagined(models[0], each, lessons[0].mean()) for each in cameras.values()]
    forecaster = Forecaster(models, cameras.values(), lessons)
    views = (
        {v.name: v.camera for v in read_scene(folder.suggestions).views}
        if check.suggestions
        else {}
    )
    return Exhibit(
        models[0], cameras, None, forecaster, {s.name: views[s.name] for s in check.suggestions}
    )


def _imagined(model: Model, camera: Camera, residual: float) -> Lesson:
    """An earlier check kept only each Gaussian's residual, so a render stands in for the photo."""
    colour = model.render(camera, depth=False).colour.numpy(force=True)
    return to_pixels(np.dstack([colour, np.full(camera.shape, max(residual**0.5, 1 / 255))]))
