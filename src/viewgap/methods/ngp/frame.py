"""The model's frame: upright, centred on what the cameras look at, with them about 1 away."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record

Vector = tuple[float, float, float]


class Frame(Record):
    """A world point x is at `rotation @ (x - centre) / radius`."""

    rotation: tuple[Vector, Vector, Vector]
    centre: Vector
    radius: float

    @classmethod
    def around(cls, cameras: Sequence[Camera]) -> Self:
        up = np.mean([camera.up for camera in cameras], axis=0)
        rotation = np.eye(3)
        if np.linalg.norm(up) > 1e-6:
            rotation = Rotation.align_vectors([0, -1, 0], up)[0].as_matrix()
        middle = np.mean([camera.centre for camera in cameras], axis=0)
        places = np.array([rotation @ (camera.centre - middle) for camera in cameras])
        axes = np.array([rotation @ camera.forward for camera in cameras])
        nearest = places - axes * np.sum(axes * places, axis=1, keepdims=True)
        focus = np.median(nearest, axis=0)
        radius = float(np.median(np.linalg.norm(places - focus, axis=1)))
        if radius <= 1e-12 * np.linalg.norm(middle):
            raise ViewgapError(
                "The training cameras stand in one place, so ngp cannot tell the scene's size. "
                "Check the poses, or choose another --method."
            )
        centre = middle + rotation.T @ focus
        return cls(rotation=rotation.tolist(), centre=centre.tolist(), radius=radius)

    def place(self, camera: Camera) -> Camera:
        """The same view, in this frame."""
        return replace(
            camera,
            rotation=camera.rotation @ np.transpose(self.rotation),
            translation=(camera.rotation @ self.centre + camera.translation) / self.radius,
        )
