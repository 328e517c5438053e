"""A small ray tracer: a sun with shadows, light from the sky, and one glossy bounce.

Points, directions and colours are rows, (N, 3). Colours are linear until they become pixels.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from viewgap.datasets.demo.solids import Shape, Vector, cast, row
from viewgap.scene.model import Camera, Floats, Pixels

Paint = Callable[[Floats], Floats]
"""The colour at each of some points."""

GAMMA = 2.2
SUN = np.array([0.48, 0.8, 0.36])
SUNLIGHT = np.array([0.6, 0.52, 0.38])
SKYLIGHT = np.array([0.52, 0.58, 0.7])
GROUNDLIGHT = np.array([0.6, 0.5, 0.38])
# A rotated grid: each sample has a row and a column of the pixel to itself.
SAMPLES = np.array([[1, 5], [3, 1], [5, 7], [7, 3]]) / 8


@dataclass(frozen=True)
class Solid:
    shape: Shape
    centre: Vector
    half_size: Vector
    paint: Paint
    """Takes points in the solid's own frame."""
    turn: float = 0.0
    """About y, from z towards x, in radians."""
    gloss: float = 0.0
    """The share of light that it mirrors."""

    def colours(self, points: Floats) -> Floats:
        cos, sin = np.cos(self.turn), np.sin(self.turn)
        to_own = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
        return self.paint(np.einsum("ni,ij->nj", points - self.centre, to_own))


class World:
    """Solids inside a painted sphere about the origin, which is the sky."""

    def __init__(self, solids: Sequence[Solid], sky: Paint, sky_radius: float) -> None:
        self._solids, self._sky, self._sky_radius = solids, sky, sky_radius
        self._table = np.array([row(s.shape, s.centre, s.half_size, s.turn) for s in solids])
        self._gloss = np.array([solid.gloss for solid in solids])

    def photograph(self, camera: Camera) -> Pixels:
        grid = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1)
        light = sum(self._light(*_rays(camera, grid.reshape(-1, 2) + at)) for at in SAMPLES)
        values = np.clip(light / len(SAMPLES), 0, 1) ** (1 / GAMMA)
        return np.asarray(np.rint(255 * values), np.uint8).reshape(camera.height, camera.width, 3)

    def points_at(self, camera: Camera, places: Floats) -> Floats:
        """What `camera` sees at places in its image, (N, 2)."""
        origins, directions = _rays(camera, places)
        _, distances, _ = cast(self._table, origins, directions)
        return self._ends(origins, directions, distances)

    def _ends(self, origins: Floats, directions: Floats, distances: Floats) -> Floats:
        along = _dot(origins, directions)
        to_sky = np.sqrt(along**2 + self._sky_radius**2 - _dot(origins, origins)) - along
        return np.asarray(origins + np.minimum(distances[:, None], to_sky) * directions)

    def _light(self, origins: Floats, directions: Floats, bounce: bool = True) -> Floats:
        """The light that comes back along each ray."""
        met, distances, normals = cast(self._table, origins, directions)
        points = self._ends(origins, directions, distances) + 1e-4 * normals
        light: Floats = np.empty_like(points)
        for index in np.unique(met).tolist():
            rays = np.flatnonzero(met == index)
            light[rays] = (self._sky if index < 0 else self._solids[index].colours)(points[rays])
        sun = self._sunshine(points, normals)
        ambient = GROUNDLIGHT + (SKYLIGHT - GROUNDLIGHT) * (normals[:, 1:2] + 1) / 2
        light *= np.where(met[:, None] < 0, 1, ambient + sun * SUNLIGHT)
        rays = np.flatnonzero((met >= 0) & (self._gloss[met] > 0))
        if bounce and len(rays):
            mirrored = directions[rays] - 2 * _dot(directions[rays], normals[rays]) * normals[rays]
            glint = 5 * (sun[rays] > 0) * np.maximum(_dot(mirrored, SUN), 0) ** 40
            seen = self._light(points[rays], mirrored, bounce=False) + glint
            light[rays] += self._gloss[met[rays], None] * (seen - light[rays])
        return light

    def _sunshine(self, points: Floats, normals: Floats) -> Floats:
        """How squarely the sun strikes each point, (N, 1): 0 in shadow."""
        sun = np.maximum(_dot(normals, SUN), 0)
        facing = np.flatnonzero(sun)
        blocker, _, _ = cast(self._table, points[facing], np.tile(SUN, (len(facing), 1)))
        sun[facing[blocker >= 0]] = 0
        return sun


def _rays(camera: Camera, places: Floats) -> tuple[Floats, Floats]:
    x, y = ((places - (camera.cx, camera.cy)) / (camera.fx, camera.fy)).T
    right, down, forward = camera.rotation
    directions = x[:, None] * right + y[:, None] * down + forward
    directions /= np.sqrt(_dot(directions, directions))
    return np.tile(camera.centre, (len(places), 1)), directions


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", a, b)[:, None])
