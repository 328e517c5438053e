"""The frame that gsplat's example trainer moves a scene into, and does not save.

It centres the world on where the cameras look, scales the median camera distance to 1, and then
turns the points' principal axes onto x, y and z about their median.
"""

import numpy as np

from viewgap.scene.model import Floats, Scene

_HALF_TURNS = ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))


def normalised_frames(data: Scene) -> list[Floats]:
    """Four candidates: an axis's sign is up to the eigensolver, and versions differ on a flip."""
    from scipy.spatial.transform import Rotation

    if data.points is None or len(data.points.positions) < 3:
        return []
    cameras = [view.camera for view in data.views]
    up = np.mean([camera.up for camera in cameras], axis=0)
    if not up.any():
        return []
    level = Rotation.align_vectors([[0, -1, 0]], [up])[0].as_matrix()
    centres = np.array([camera.centre for camera in cameras]) @ level.T
    forwards = np.array([camera.forward for camera in cameras]) @ level.T
    nearest_origin = centres - (centres * forwards).sum(axis=1, keepdims=True) * forwards
    focus = np.median(nearest_origin, axis=0)
    distance = np.median(np.linalg.norm(centres - focus, axis=1))
    if not distance:
        return []

    points = data.points.positions @ level.T
    middle = np.median(points, axis=0)
    axes = np.linalg.eigh(np.cov(points.T))[1].T[::-1].copy()
    axes[0] *= np.sign(np.linalg.det(axes))
    frame = np.eye(4)
    frame[:3] = np.column_stack([axes @ level, -axes @ middle]) / distance

    frames = [np.diag([*signs, 1.0]) @ frame for signs in _HALF_TURNS]
    heights = points @ axes[2]
    if np.median(heights) > heights.mean():  # Taken to be upside down, after version 1.4.
        frames[:2] = frames[1], frames[0]
    return frames
