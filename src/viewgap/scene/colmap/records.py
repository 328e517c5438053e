"""What COLMAP's binary and text files both hold."""

from collections.abc import Sequence
from math import pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viewgap.scene.model import Floats, Lens
from viewgap.scene.poses import Intrinsics


class CameraModel(NamedTuple):
    name: str
    parameters: int
    focals: int
    """Parameters are this many focal lengths, then cx and cy, then the lens coefficients."""

    def intrinsics(self, width: int, height: int, values: Sequence[float]) -> Intrinsics:
        if not self.focals:  # A panorama: its scale in pixels per radian stands in.
            scale = width / (2 * pi)
            return Intrinsics(width, height, scale, scale, width / 2, height / 2, Lens(self.name))
        cx, cy, *coefficients = values[self.focals :]
        lens = Lens(self.name, tuple(coefficients))
        return Intrinsics(width, height, values[0], values[self.focals - 1], cx, cy, lens)


MODELS = (
    CameraModel("SIMPLE_PINHOLE", 3, 1),
    CameraModel("PINHOLE", 4, 2),
    CameraModel("SIMPLE_RADIAL", 4, 1),
    CameraModel("RADIAL", 5, 1),
    CameraModel("OPENCV", 8, 2),
    CameraModel("OPENCV_FISHEYE", 8, 2),
    CameraModel("FULL_OPENCV", 12, 2),
    CameraModel("FOV", 5, 2),
    CameraModel("SIMPLE_RADIAL_FISHEYE", 4, 1),
    CameraModel("RADIAL_FISHEYE", 5, 1),
    CameraModel("THIN_PRISM_FISHEYE", 12, 2),
    CameraModel("RAD_TAN_THIN_PRISM_FISHEYE", 16, 2),
    CameraModel("SIMPLE_DIVISION", 4, 1),
    CameraModel("DIVISION", 5, 2),
    CameraModel("SIMPLE_FISHEYE", 3, 1),
    CameraModel("FISHEYE", 4, 2),
    CameraModel("EUCM", 6, 2),
    CameraModel("EQUIRECTANGULAR", 2, 0),
)
"""In the order of COLMAP's model ids."""
MODELS_BY_NAME = {model.name: model for model in MODELS}


class CameraRecord(NamedTuple):
    id: int
    intrinsics: Intrinsics


class ImageRecord(NamedTuple):
    id: int
    pose: Sequence[float]
    """World to camera: qw, qx, qy, qz, tx, ty, tz."""
    camera_id: int
    name: str


class PointRecords(NamedTuple):
    ids: NDArray[np.uint64]
    positions: Floats
    colours: NDArray[np.uint8]
    track_lengths: NDArray[np.int64]
    image_ids: NDArray[np.uint32]
    """Every point's track, end to end."""
