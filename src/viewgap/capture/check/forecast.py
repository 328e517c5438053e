"""The error to expect at a camera that has no photo.

A pixel's absolute error is forecast as a product of powers of some signs of trouble. Outside every
photo's frame the models know nothing, however well they agree, so there it is that of a guess.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log10, sqrt
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from viewgap.capture.check.reprojection import Image, Lesson, Reprojector
from viewgap.evaluation.visibility import DepthView, TrainingViews
from viewgap.methods.base import Model
from viewgap.metrics.render import to_pixels
from viewgap.scene.model import Camera, Pixels
from viewgap.splats.backend import Rendering

COARSE_SIDE = 80
"""Surfaces are followed into the photos at about this many pixels each way."""
UNSEEN_DEG = 45
"""The angle to the nearest photo, for a pixel that none sees."""
FAR = 1e3
"""In subject depths: where the surface is taken to be if none is drawn."""


class Signs(NamedTuple):
    logs: Mapping[str, Image]
    """The logarithm of each sign, at each pixel."""
    guess: Image
    """Outside the photos' frames, the squared error of the render against any photo's pixel."""


class Constants(NamedTuple):
    """benchmarks/forecast.py fits them."""

    factor: float
    powers: Mapping[str, float]
    square_ratio: float
    """Of a view's mean squared error to the mean square of its forecast."""

    def error(self, signs: Signs) -> Image:
        """The mean absolute error to expect, with colours from 0 to 1."""
        logs = sum(power * signs.logs[name] for name, power in self.powers.items())
        known = self.factor * np.exp(logs)
        return np.asarray(np.maximum(known, np.sqrt(signs.guess / self.square_ratio)))

    def psnr(self, error: Image) -> float:
        return -10 * log10(self.square_ratio * np.square(error).mean())


FITTED = Constants(
    factor=1.135,
    powers={
        "spread": 0.158,
        "dissent": 0.041,
        "brightness": 0.09,
        "residual": 0.167,
        "mismatch": 0.051,
        "angle": 0.196,
    },
    square_ratio=1.71,
)


@dataclass(frozen=True, eq=False)
class Forecast:
    camera: Camera
    colour: Pixels
    """The render that it is for, or else the models' mean one."""
    error: Image
    psnr: float
    unseen_share: float
    """Of the pixels. Specks, which come of faults in the depth, do not count."""
    surface: DepthView
    nearest_deg: Image
    """Both are coarse."""


class Forecaster:
    def __init__(
        self, models: Sequence[Model], cameras: Iterable[Camera], lessons: Sequence[Lesson]
    ) -> None:
        """There is a lesson for each camera."""
        self._models, views, moments = models, [], []
        for camera, lesson in zip(cameras, lessons, strict=True):
            counted = lesson[..., 3] > 0
            views.append(DepthView.of(camera, models[0].render(camera), counted))
            values = lesson[counted] / np.float32(255)
            moments += [(values.mean(0), np.square(values).mean(0))] if len(values) else []
        self._training, self._reproject = TrainingViews(views), Reprojector(views, lessons)
        mean, square = np.mean(moments, 0)
        self._mean_colour, self._variance = mean[:3], (square - mean**2)[:3].mean()
        self._usual_residual = square[3]

    def __call__(
        self, camera: Camera, constants: Constants = FITTED, render: Image | None = None
    ) -> Forecast:
        """For the first model, or for another's `render` from this pose, which may be larger."""
        return self.with_signs(camera, constants, render)[0]

    def with_signs(
        self, camera: Camera, constants: Constants = FITTED, render: Image | None = None
    ) -> tuple[Forecast, Signs]:
        first, *others = self._models
        drawn = [first.render(camera), *(model.render(camera, depth=False) for model in others)]
        colours = torch.stack([each.colour.clamp(0, 1) for each in drawn])
        if render is not None:
            render = np.asarray(
                cv2.resize(render, camera.shape[::-1], interpolation=cv2.INTER_AREA)
            )
            colours = torch.cat([colours.new_tensor(render)[None], colours])
        stride = max(1, round(sqrt(camera.width * camera.height) / COARSE_SIDE))
        whole = surface_of(camera, drawn[0])
        mean, surface = colours.mean(0).numpy(force=True), whole.every(stride)
        seen = self._training.visibility(surface)
        guess = np.square(mean - self._mean_colour).mean(2) + self._variance
        photos = self._reproject(camera, whole.median.numpy(force=True))
        angle = np.nan_to_num(seen.nearest_deg, nan=UNSEEN_DEG)

        def fine(values: Image, pixels: float) -> Image:
            return np.asarray(cv2.GaussianBlur(values, (0, 0), pixels))

        def filled(values: Image) -> Image:
            usual = values[photos.reached].mean() if photos.reached.any() else self._usual_residual
            return np.where(photos.reached, values, usual)

        def wide(values: NDArray[np.generic], coarse_pixels: float) -> Image:
            size = surface.camera.shape[::-1]
            coarse = cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_AREA)
            blurred = cv2.GaussianBlur(coarse, (0, 0), coarse_pixels)
            return np.asarray(cv2.resize(blurred, camera.shape[::-1]))

        dissent = (colours[0] - colours[1:].mean(0)).square().mean(2)
        # Each has a floor, for the sake of its logarithm.
        spread = wide(colours.var(0).mean(2).numpy(force=True), 2) + 1e-5
        signs = {
            "spread": spread,
            "dissent": fine(dissent.numpy(force=True), 0.8) + 1e-5,
            "brightness": np.square(mean).mean(2) + 2e-3,
            # Either is enough to spoil a pixel, which a product could not say.
            "residual": fine(filled(photos.residual), 0.7) + spread,
            "mismatch": fine(filled(np.square(photos.colour - mean).mean(2)), 0.7) + 2e-5,
            "angle": wide(np.radians(angle), 1.5) + 0.03,
        }
        found = Signs(
            {name: np.log(values) for name, values in signs.items()},
            guess * wide(~seen.framed, 1.5) ** 4,
        )
        error, unseen = constants.error(found), float((wide(seen.count == 0, 2) > 0.8).mean())
        psnr, shown = constants.psnr(error), to_pixels(mean if render is None else render)
        forecast = Forecast(camera, shown, error, psnr, unseen, surface, seen.nearest_deg)
        return forecast, found


def surface_of(camera: Camera, drawn: Rendering) -> DepthView:
    """Where nothing is drawn there may be sky, which a photo that looks that way does see."""
    view = DepthView.of(camera, drawn)
    is_empty = view.median <= 0
    far = FAR * float(view.median.max()) or FAR
    return replace(
        view,
        median=view.median.masked_fill(is_empty, far),
        blended=view.blended.masked_fill(is_empty, far),
    )
