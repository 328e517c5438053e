"""The cameras that a folder's models were trained for, so that `view` needs no scene."""

from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from viewgap.scene.model import Camera
from viewgap.scene.photos import Photos
from viewgap.spec.files import Document, Record

CAMERAS = "views.json"
Row = tuple[float, float, float]


class StoredCamera(Record):
    width: PositiveInt
    height: PositiveInt
    fx: PositiveFloat
    fy: PositiveFloat
    cx: float
    cy: float
    rotation: tuple[Row, Row, Row]
    translation: Row


class Cameras(Document):
    format: Literal["viewgap.views"] = "viewgap.views"
    cameras: dict[str, StoredCamera]

    @classmethod
    def of(cls, photos: Photos) -> Self:
        def stored(camera: Camera) -> dict[str, object]:
            return {k: np.asarray(getattr(camera, k)).tolist() for k in StoredCamera.model_fields}

        return cls(cameras={name: stored(photos.camera(name)) for name in photos.scene.names})

    def opened(self) -> dict[str, Camera]:
        def camera(of: StoredCamera) -> Camera:
            pose = np.array(of.rotation), np.array(of.translation)
            return Camera(of.width, of.height, of.fx, of.fy, of.cx, of.cy, *pose)

        return {name: camera(stored) for name, stored in self.cameras.items()}
