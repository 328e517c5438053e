"""The error to expect at a camera that has no photo.

A pixel's absolute error is forecast as a product of powers of some signs of trouble. Outside every
photo's frame the models know nothing, however well they agree, so there it is that of a guess.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log10, sqrt
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from viewgap.evaluation.visibility import DepthView, TrainingViews
from viewgap.methods.base import Model
from viewgap.metrics.render import to_pixels
from viewgap.scene.model import Camera, Mask, Pixels
from viewgap.splats.backend import Rendering

Image = NDArray[np.float32]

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
    factor=1.945,
    powers={
        "spread": 0.241,
        "dissent": 0.083,
        "brightness": 0.096,
        "residual": 0.147,
        "angle": 0.119,
    },
    square_ratio=1.8,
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


class Lessons(NamedTuple):
    """All that a forecast needs of the photos' pixels."""

    residuals: Tensor
    """(N,) the first model's mean squared error where each of its Gaussians shows."""
    mean_colour: Tensor
    variance: Tensor

    @classmethod
    def of(cls, model: Model, views: Iterable[tuple[Camera, Pixels, Mask | None]]) -> Self:
        assert model.backend is not None
        device, weights, errors, moments = model.backend.device, 0.0, 0.0, []
        for camera, pixels, mask in views:
            photo = torch.tensor(pixels, device=device) / 255
            counted = torch.tensor(np.ones(camera.shape, bool) if mask is None else mask).to(device)
            squares = (
                (model.render(camera, depth=False).colour.clamp(0, 1) - photo).square().mean(2)
            )
            weights = weights + model.blend_weights(camera, counted.float())  # type: ignore[assignment]
            errors = errors + model.blend_weights(camera, counted * squares)  # type: ignore[assignment]
            moments.append(torch.stack([photo[counted].mean(0), photo[counted].square().mean(0)]))
        mean, square = torch.stack(moments).mean(0)
        return cls(torch.as_tensor(errors / (weights + 1e-3)), mean, (square - mean**2).mean())


class Forecaster:
    def __init__(
        self,
        models: Sequence[Model],
        photos: Iterable[tuple[Camera, Mask | None]],
        lessons: Lessons,
    ) -> None:
        self._models, self._lessons = models, lessons
        views = [DepthView.of(camera, models[0].render(camera), mask) for camera, mask in photos]
        self._training = TrainingViews(views)
        self._residual = models[0]._painted(lessons.residuals)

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
        colour, surface = colours.mean(0), surface_of(camera, drawn[0]).every(stride)
        seen = self._training.visibility(surface)
        guess = (colour - self._lessons.mean_colour).square().mean(2) + self._lessons.variance
        residual = self._residual.render(camera, depth=False).colour[..., 0].clamp(min=0)
        mean, angle = colour.numpy(force=True), np.nan_to_num(seen.nearest_deg, nan=UNSEEN_DEG)

        def fine(values: Tensor, pixels: float) -> Image:
            return np.asarray(cv2.GaussianBlur(values.numpy(force=True), (0, 0), pixels))

        def wide(values: NDArray[np.generic], coarse_pixels: float) -> Image:
            size = surface.camera.shape[::-1]
            coarse = cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_AREA)
            blurred = cv2.GaussianBlur(coarse, (0, 0), coarse_pixels)
            return np.asarray(cv2.resize(blurred, camera.shape[::-1]))

        # Each has a floor, for the sake of its logarithm.
        signs = {
            "spread": wide(colours.var(0).mean(2).numpy(force=True), 2) + 1e-5,
            "dissent": fine((colours[0] - colours[1:].mean(0)).square().mean(2), 0.8) + 1e-5,
            "brightness": np.square(mean).mean(2) + 2e-3,
            "residual": fine(residual, 0.7) + 1e-4,
            "angle": wide(np.radians(angle), 1.5) + 0.03,
        }
        found = Signs(
            {name: np.log(values) for name, values in signs.items()},
            guess.numpy(force=True) * wide(~seen.framed, 1.5) ** 4,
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
