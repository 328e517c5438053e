"""A walk round the courtyard, and the points that structure from motion would find."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from viewgap.datasets.demo.tracer import World
from viewgap.scene.model import Camera, Floats, Pixels, Points

VIEWS = 48
WIDTH, HEIGHT = 216, 144
FOCAL = 1.05 * WIDTH
POINTS_PER_VIEW = 900


def orbit() -> list[Camera]:
    """One lap, rising and falling a little as a hand does."""
    cameras = []
    for azimuth in (np.arange(VIEWS) - 1.5) * 2 * math.pi / VIEWS:
        radius, height = 5.3 + 0.15 * math.sin(3 * azimuth), 1.6 + 0.15 * math.sin(5 * azimuth)
        centre = np.array([radius * math.sin(azimuth), height, radius * math.cos(azimuth)])
        cameras.append(_looking_at(np.array([0, 0.8, 0]), centre))
    return cameras


def sparse_points(world: World, cameras: Sequence[Camera], photos: Sequence[Pixels]) -> Points:
    """Features of each photo that the next photo sees too, with a little error in position."""
    random = np.random.default_rng(0)
    positions, colours = [], []
    for camera, following, photo in zip(cameras, [*cameras[1:], cameras[0]], photos, strict=True):
        rows, columns = _features(photo, random)
        points = world.points_at(camera, np.array([columns, rows], np.float64).T + 0.5)
        matched = _sees(world, following, points)
        positions.append(points[matched] + random.normal(0, 0.004, (matched.sum(), 3)))
        colours.append(photo[rows, columns][matched])
    return Points(np.concatenate(positions), np.concatenate(colours))


def _looking_at(target: Floats, centre: Floats) -> Camera:
    forward = (target - centre) / np.linalg.norm(target - centre)
    right = np.cross(forward, (0, 1, 0))
    right = right / np.linalg.norm(right)
    rotation = np.stack([right, np.cross(forward, right), forward])
    return Camera(WIDTH, HEIGHT, FOCAL, FOCAL, WIDTH / 2, HEIGHT / 2, rotation, -rotation @ centre)


def _features(photo: Pixels, random: np.random.Generator) -> Sequence[NDArray[np.intp]]:
    """The rows and columns of some pixels, mostly where the photo has contrast."""
    contrast = np.hypot(*np.gradient(photo.mean(axis=2))).ravel()
    weights = np.minimum(contrast, 12) + 3
    chosen = random.choice(weights.size, POINTS_PER_VIEW, replace=False, p=weights / weights.sum())
    return np.unravel_index(chosen, photo.shape[:2])


def _sees(world: World, camera: Camera, points: Floats) -> NDArray[np.bool_]:
    local = points @ camera.rotation.T + camera.translation
    places = local[:, :2] / local[:, 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy)
    framed = ((places >= 0) & (places <= (camera.width, camera.height))).all(axis=1)
    unhidden = np.linalg.norm(world.points_at(camera, places) - points, axis=1) < 1e-3
    return np.asarray(framed & unhidden)
