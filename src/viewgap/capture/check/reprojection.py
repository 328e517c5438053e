"""What the nearest photos show of a view's surfaces, and how far the models missed it in them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from viewgap.evaluation.visibility import DepthView, Projector, points_of
from viewgap.metrics.render import to_pixels
from viewgap.scene.model import Camera, Mask, Pixels

Image = NDArray[np.float32]
Lesson = NDArray[np.uint8]
"""(H, W, 4) a small photo, then the root of the squared error there, or 0 if it is masked."""

PHOTOS = 8
SURVEY_STRIDE = 8
"""Between the pixels that choose those photos."""
SLACK = 0.08
"""As in visibility.py, but wider, since a quick model's depth is rough."""
LEAST_ANGLE = 0.05
"""In radians. Photos that are nearer than this count about alike."""
HIDDEN = 0.02
"""The weight that a photo keeps where the surface seems hidden from it."""


def lesson_of(photo: Pixels, mask: Mask | None, render: Image) -> Lesson:
    """The photo is the larger, so that detail too fine for the render counts as error."""
    colour = photo / np.float32(255)
    squares = np.square(colour - cv2.resize(render, photo.shape[1::-1]))
    small, means = (
        cv2.resize(each, render.shape[1::-1], interpolation=cv2.INTER_AREA)
        for each in (colour, squares)
    )
    roots = np.sqrt(means.mean(2)).clip(1 / 255) * (1 if mask is None else mask)
    return to_pixels(np.dstack([small, roots]))


class Reprojected(NamedTuple):
    colour: Image
    residual: Image
    """The squared error in the photos."""
    reached: Mask
    """Elsewhere no photo frames the surface, and the others are zero."""


class Reprojector:
    """Blends the photos that see a surface from most nearly the same direction."""

    def __init__(self, photos: Sequence[DepthView], lessons: Sequence[Lesson]) -> None:
        self._cameras, self._lessons = [photo.camera for photo in photos], lessons
        self._depths = [photo.median.numpy(force=True) for photo in photos]

    def __call__(self, camera: Camera, depth: Image) -> Reprojected:
        points = points_of(camera, torch.from_numpy(depth)).view(3, *camera.shape)
        some = points[:, ::SURVEY_STRIDE, ::SURVEY_STRIDE]
        weights = self._seen_by(range(len(self._cameras)), camera, some)[-1]
        shares = (weights / (weights.sum(0) + 1e-9)).sum((1, 2))
        chosen = np.argsort(-shares, kind="stable")[:PHOTOS]
        sums, total = np.zeros((*camera.shape, 4), np.float32), np.zeros_like(depth)
        for index, column, row, z, weight in zip(
            chosen, *self._seen_by(chosen, camera, points), strict=True
        ):
            lesson = self._lessons[index] / np.float32(255)
            found, limit, counts = (
                cv2.remap(image, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                for image in (lesson, self._depths[index], np.sign(lesson[..., 3]))
            )
            weight *= np.where(z < limit * (1 + SLACK), 1, HIDDEN) * (counts > 0.99)
            found[..., 3] **= 2
            sums += weight[..., None] * found
            total += weight
        mean = sums / (total[..., None] + 1e-9)
        return Reprojected(mean[..., :3], mean[..., 3], total > 0)

    def _seen_by(self, photos: Iterable[int], camera: Camera, grid: Tensor) -> Image:
        """(4, photos, H, W) each point's column, row and depth, and the photo's weight there."""
        points = grid.flatten(1)
        projector = Projector(camera, [(self._cameras[i], 0) for i in photos], points.device)
        x, y, z, inside = projector.places(points)
        angles = projector.cosines(points, points / points.norm(dim=0)).clamp(-1, 1).acos()
        found = torch.stack([x - 0.5, y - 0.5, z, (angles + LEAST_ANGLE) ** -3]).where(inside, 0)
        return found.reshape(4, -1, *grid.shape[1:]).numpy()
