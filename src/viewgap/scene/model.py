"""Cameras, views and scenes.

Camera axes are OpenCV's: x right, y down, z forward. The top left corner of an image is (0, 0),
so the centre of its first pixel is (0.5, 0.5). The world frame is that of the scene's own files.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Pixels = NDArray[np.uint8]
"""An RGB image, (height, width, 3)."""
Mask = NDArray[np.bool_]
"""(height, width), True where a pixel counts."""


@dataclass(frozen=True, eq=False, slots=True)
class Camera:
    """A pinhole camera: a world point x is at `rotation @ x + translation` in its frame."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    rotation: Floats
    translation: Floats

    @property
    def centre(self) -> Floats:
        return -self.rotation.T @ self.translation

    @property
    def forward(self) -> Floats:
        return np.asarray(self.rotation[2])

    @property
    def up(self) -> Floats:
        return np.asarray(-self.rotation[1])

    def resized(self, width: int, height: int) -> Self:
        """The same view on another pixel grid; each axis scales on its own."""
        x, y = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * x,
            fy=self.fy * y,
            cx=self.cx * x,
            cy=self.cy * y,
        )


class Lens(NamedTuple):
    """Distortion on top of a pinhole camera, under COLMAP's model names."""

    model: str = "PINHOLE"
    coefficients: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class View:
    name: str
    """The photo's path relative to the photo folder, with forward slashes."""
    camera: Camera
    lens: Lens = Lens()  # noqa: RUF009 (a tuple)
    photo: Path | None = None
    mask: Path | None = None
    """An image of the photo's shape that is black where the photo does not count."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Which views observe which points: observation i is of `points[i]` by `names[views[i]]`."""

    names: tuple[str, ...]
    points: NDArray[np.int64]
    """(O,)"""
    views: NDArray[np.int64]
    """(O,) A view may observe one point more than once."""


@dataclass(frozen=True, eq=False)
class Points:
    """The sparse points of structure from motion."""

    positions: Floats
    """(P, 3)"""
    colours: NDArray[np.uint8]
    """(P, 3)"""
    tracks: Tracks | None = None


def no_points() -> None:
    """The `read_points` of a scene that has none."""


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    source: Path
    """The file or folder that the poses were read from."""
    views: tuple[View, ...]
    """In plain string order of their names."""
    root: Path
    """The capture's folder. Nothing may be written into it."""
    photo_folder: Path | None = None
    world_to_colmap: Floats = field(default_factory=lambda: np.eye(4))
    """Undoes what a converter did to COLMAP's frame, in which splits are defined. A similarity."""
    read_points: Callable[[], Points | None] = no_points

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(view.name for view in self.views)

    @cached_property
    def points(self) -> Points | None:
        """Read on first use, since only training needs them."""
        return self.read_points()
