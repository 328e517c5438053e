"""A scene's poses in COLMAP's frame, where every split and angle is defined."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from viewgap.scene.model import Floats, Scene


@dataclass(frozen=True, eq=False)
class Poses:
    """One row per view, in the order of `names`."""

    names: tuple[str, ...]
    centres: Floats
    forwards: Floats
    ups: Floats

    @classmethod
    def of(cls, scene: Scene) -> Self:
        turn, shift = scene.world_to_colmap[:3, :3].T, scene.world_to_colmap[:3, 3]
        cameras = [view.camera for view in scene.views]
        return cls(
            scene.names,
            np.array([camera.centre for camera in cameras]) @ turn + shift,
            np.array([camera.forward for camera in cameras]) @ turn,
            np.array([camera.up for camera in cameras]) @ turn,
        )

    @property
    def offsets(self) -> Floats:
        """Each centre minus the mean of all centres."""
        return np.asarray(self.centres - self.centres.mean(axis=0))

    @property
    def radius(self) -> float:
        """The root mean square distance of the centres from their mean."""
        return float(np.sqrt((self.offsets**2).sum(axis=1).mean()))
