"""Resampling a photo from its lens to a pinhole camera, with OpenCV.

The pinhole camera keeps the photo's size and principal point. Its focal length grows just enough
that every pixel comes from inside the photo, so there is no empty border to train on or score.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from viewgap.scene.model import Camera, Floats, Lens, Pixels
from viewgap.scene.poses import Intrinsics

# In each family, a model's coefficients are the first few of OpenCV's.
_POLYNOMIAL = ("SIMPLE_RADIAL", "RADIAL", "OPENCV", "FULL_OPENCV")
_FISHEYE = (
    "SIMPLE_FISHEYE",
    "FISHEYE",
    "SIMPLE_RADIAL_FISHEYE",
    "RADIAL_FISHEYE",
    "OPENCV_FISHEYE",
)
_PINHOLE_AT_ZERO = ("PINHOLE", "SIMPLE_PINHOLE", "FOV", "SIMPLE_DIVISION", "DIVISION", *_POLYNOMIAL)
_MAX_ZOOM = 4.0
_PROBES = 129

_Map = NDArray[np.float32]


def is_distorted(lens: Lens) -> bool:
    return lens.model not in _PINHOLE_AT_ZERO or any(lens.coefficients)


def pinhole_camera(camera: Camera, lens: Lens) -> Camera | None:
    """The camera of `undistort`'s result, or None if this lens cannot be undistorted."""
    if lens.model not in (*_POLYNOMIAL, *_FISHEYE):
        return None
    zoom = _least_zoom(_optics(camera, lens))
    return None if zoom is None else replace(camera, fx=camera.fx * zoom, fy=camera.fy * zoom)


def undistort(pixels: Pixels, camera: Camera, lens: Lens, pinhole: Camera) -> Pixels:
    import cv2

    optics = _optics(camera, lens)
    target = _matrix(_optics(pinhole, Lens()))
    x, y = _source_pixels(optics, target, (pinhole.width, pinhole.height))
    # Cubic, because the blur of linear sampling makes photos easier to match and inflates scores.
    result = cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(result, np.uint8)


def _optics(camera: Camera, lens: Lens) -> Intrinsics:
    return Intrinsics(camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, lens)


def _matrix(optics: Intrinsics, zoom: float = 1.0) -> Floats:
    # OpenCV puts the centre of the first pixel at 0, where COLMAP and we put it at 0.5.
    _, _, fx, fy, cx, cy, _ = optics
    return np.array([[fx * zoom, 0, cx - 0.5], [0, fy * zoom, cy - 0.5], [0, 0, 1]])


def _source_pixels(optics: Intrinsics, target: Floats, size: tuple[int, int]) -> tuple[_Map, _Map]:
    """Where in the photo each pixel of the pinhole camera `target` lies."""
    import cv2

    fisheye = optics.lens.model in _FISHEYE
    coefficients = np.zeros(4 if fisheye else 8)
    coefficients[: len(optics.lens.coefficients)] = optics.lens.coefficients
    make = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    x, y = make(_matrix(optics), coefficients, np.eye(3), target, size, cv2.CV_32FC1)
    return np.asarray(x, np.float32), np.asarray(y, np.float32)


def _stays_inside(optics: Intrinsics, zoom: float) -> bool:
    """Whether a grid over the zoomed view lands inside the photo, without folding over."""
    steps = [(_PROBES - 1) / max(side - 1, 1) for side in (optics.width, optics.height)]
    x, y = _source_pixels(optics, np.diag([*steps, 1]) @ _matrix(optics, zoom), (_PROBES, _PROBES))
    # The photo's edge is half a pixel beyond its outer centres. Half of that is a safety margin.
    for values, side in ((x, optics.width), (y, optics.height)):
        if not (values.min() >= -0.25 and values.max() <= side - 0.75):
            return False
    (x_down, x_right), (y_down, y_right) = np.gradient(x), np.gradient(y)
    return bool((x_right * y_down > x_down * y_right).all())


@lru_cache(maxsize=64)
def _least_zoom(optics: Intrinsics) -> float | None:
    low, high = 1.0, _MAX_ZOOM
    if _stays_inside(optics, low):
        return low
    if not _stays_inside(optics, high):
        return None
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (low, middle) if _stays_inside(optics, middle) else (middle, high)
    return high
