"""Cameras that have moved a little round their subject."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from viewgap.scene.model import Camera


def orbited(camera: Camera, depth: float, angle_deg: float, rng: np.random.Generator) -> Camera:
    """Swung by this angle, in a random direction, about the point `depth` ahead of it."""
    direction = rng.uniform(0, 2 * np.pi)
    axis = np.array([np.cos(direction), np.sin(direction), 0])
    turn, pivot = Rotation.from_rotvec(angle_deg * axis, degrees=True).as_matrix(), (0, 0, depth)
    translation = turn @ (camera.translation - pivot) + pivot
    return replace(camera, rotation=turn @ camera.rotation, translation=translation)
