"""Suggested poses as a nerfstudio transforms.json, which viewgap and most viewers read."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from viewgap.protocol.suggestions import Suggestion
from viewgap.scene.model import Camera, Scene
from viewgap.spec.files import atomic_write


def save_poses(path: Path, scene: Scene, suggestions: Sequence[Suggestion]) -> None:
    cameras = {view.name: view.camera for view in scene.views}
    applied = np.linalg.inv(scene.world_to_colmap)[:3]
    scale = round(float(np.linalg.norm(applied[0, :3])), 12)
    content = {
        "camera_model": "PINHOLE",
        "applied_transform": (applied / scale).tolist(),
        "applied_scale": scale,
        "frames": [_frame(new, cameras[new.nearest]) for new in suggestions],
    }
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")


def _frame(new: Suggestion, like: Camera) -> dict[str, object]:
    # The columns are right, up and backward.
    pose, back = np.eye(4), -np.array(new.forward)
    pose[:3] = np.column_stack([np.cross(new.up, back), new.up, back, new.position])
    return {
        "file_path": f"images/{new.name}",
        "transform_matrix": pose.tolist(),
        **{"w": like.width, "h": like.height, "fl_x": like.fx, "fl_y": like.fy},
        **{"cx": like.cx, "cy": like.cy},
    }
