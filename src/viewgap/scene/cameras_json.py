"""The cameras.json that 3DGS trainers write. Its poses are camera-to-world, with OpenCV's axes."""

from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

from viewgap.scene.cloud import read_cloud
from viewgap.scene.limits import MAX_VIEWS, check_limit
from viewgap.scene.model import Scene, no_points
from viewgap.scene.poses import Intrinsics, make_views
from viewgap.scene.reading import is_json_array, read_json, reading

_Vector = tuple[float, float, float]


class _Entry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    img_name: str
    width: int
    height: int
    position: _Vector
    rotation: tuple[_Vector, _Vector, _Vector]
    fx: float
    fy: float
    cx: float | None = None
    cy: float | None = None

    def intrinsics(self) -> Intrinsics:
        # The official trainer stores no principal point, since it assumes the centre.
        cx = self.width / 2 if self.cx is None else self.cx
        cy = self.height / 2 if self.cy is None else self.cy
        return Intrinsics(self.width, self.height, self.fx, self.fy, cx, cy)


def find(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == ".json" and is_json_array(path) else []
    return [file] if (file := path / "cameras.json").is_file() else []


def read(path: Path) -> Scene:
    content = read_json(path)
    if isinstance(content, list):
        check_limit(path, len(content), MAX_VIEWS, "views")
    with reading(path):
        entries = TypeAdapter(list[_Entry]).validate_python(content)
    poses = np.empty((len(entries), 3, 4))
    for pose, entry in zip(poses, entries, strict=True):
        pose[:, :3], pose[:, 3] = entry.rotation, entry.position
    names = [entry.img_name for entry in entries]
    intrinsics = [entry.intrinsics() for entry in entries]
    views = make_views(path, names, intrinsics, poses, camera_to_world=True)
    root = path.parent
    cloud = root / "input.ply"  # The trainer's copy of its starting points.
    points = partial(read_cloud, cloud) if cloud.is_file() else no_points
    return Scene(root.name, path, views, root, root / "images", read_points=points)
