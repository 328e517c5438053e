"""What the nearest photos show of a view's surfaces, and how far the models missed it in them."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from viewgap.evaluation.visibility import DepthView
from viewgap.metrics.render import to_pixels
from viewgap.scene.model import Camera, Floats, Mask, Pixels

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
        cameras, self._lessons = [photo.camera for photo in photos], lessons
        self._depths = [photo.median.numpy(force=True) for photo in photos]
        lenses = np.array([[[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]] for c in cameras])
        self._matrices = (lenses @ [each.rotation for each in cameras]).astype(np.float32)
        self._centres = np.array([each.centre for each in cameras])
        self._shapes = np.array([each.shape for each in cameras], np.float32)

    def __call__(self, camera: Camera, depth: Image) -> Reprojected:
        y, x = np.indices(camera.shape) + 0.5
        x, y = (x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy
        # From the camera's centre, for a scene that lies far from its origin.
        points = np.tensordot(camera.rotation.T, [x * depth, y * depth, depth], 1)
        weights = self._seen_by(np.s_[:], camera, points[:, ::SURVEY_STRIDE, ::SURVEY_STRIDE])[-1]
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

    def _seen_by(self, photos: slice | NDArray[np.intp], camera: Camera, points: Floats) -> Image:
        """(4, photos, H, W) each point's column, row and depth, and the photo's weight there."""
        rays = points.reshape(3, -1).astype(np.float32)
        offsets = rays + (camera.centre - self._centres[photos]).astype(np.float32)[..., None]
        x, y, z = (self._matrices[photos] @ offsets).swapaxes(0, 1)
        ahead = np.where(z > 0, z, np.float32("inf"))
        column, row, (heights, widths) = x / ahead, y / ahead, self._shapes[photos].T[..., None]
        inside = (column > 0) & (column < widths) & (row > 0) & (row < heights)
        lengths = np.sqrt(np.square(offsets).sum(1)) * np.sqrt(np.square(rays).sum(0))
        angles = np.arccos(((offsets * rays).sum(1) / (lengths + 1e-30)).clip(-1, 1))
        found = np.stack([column - 0.5, row - 0.5, z, inside / (angles + LEAST_ANGLE) ** 3])
        return found.reshape(4, -1, *points.shape[1:])
