"""Writing a binary COLMAP model."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from viewgap.scene.colmap.binary import CAMERA, COUNT, IMAGE, POINT
from viewgap.scene.colmap.records import MODELS, MODELS_BY_NAME
from viewgap.scene.model import Points, View
from viewgap.spec.files import atomic_write


def write_model(folder: Path, views: Sequence[View], points: Points | None) -> None:
    """Write cameras.bin, points3D.bin and, last, images.bin. Observations are not written."""
    from scipy.spatial.transform import Rotation

    camera_ids: dict[tuple[int, int, int, bytes], int] = {}
    images = []
    for image_id, view in enumerate(views, 1):
        camera_id = camera_ids.setdefault(_camera_fields(view), len(camera_ids) + 1)
        x, y, z, w = Rotation.from_matrix(view.camera.rotation).as_quat()
        fields = IMAGE.pack(image_id, w, x, y, z, *view.camera.translation, camera_id)
        name = view.name.encode("utf-8", "surrogateescape")
        images.append(fields + name + b"\0" + COUNT.pack(0))
    cameras = [CAMERA.pack(i, *fields[:3]) + fields[3] for fields, i in camera_ids.items()]
    table = np.zeros(0 if points is None else len(points.positions), POINT)
    if points is not None:
        table["id"] = np.arange(len(table)) + 1
        table["xyz"], table["rgb"] = points.positions, points.colours
    _write(folder / "cameras.bin", len(cameras), b"".join(cameras))
    _write(folder / "points3D.bin", len(table), table.tobytes())
    _write(folder / "images.bin", len(images), b"".join(images))


def _camera_fields(view: View) -> tuple[int, int, int, bytes]:
    camera, model = view.camera, MODELS_BY_NAME[view.lens.model]
    if model.focals == 1 and camera.fx != camera.fy:
        raise ValueError(f"{model.name} has one focal length, but {view.name!r} has two")
    focals = (camera.fx, camera.fy)[: model.focals]
    values = (*focals, camera.cx, camera.cy) if focals else (camera.width, camera.height)
    packed = struct.pack(f"<{model.parameters}d", *values, *view.lens.coefficients)
    return MODELS.index(model), camera.width, camera.height, packed


def _write(path: Path, count: int, records: bytes) -> None:
    with atomic_write(path) as file:
        file.write(COUNT.pack(count) + records)
