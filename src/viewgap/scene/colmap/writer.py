"""Writing a binary COLMAP model."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from viewgap.scene.colmap.binary import CAMERA, COUNT, IMAGE, POINT
from viewgap.scene.colmap.records import MODELS, MODELS_BY_NAME
from viewgap.scene.model import Camera, Points, View
from viewgap.spec.files import atomic_write

_OBSERVATION = np.dtype([("xy", "<f8", 2), ("point", "<i8")])
_Indices = NDArray[np.int64]


def write_model(folder: Path, views: Sequence[View], points: Points | None) -> None:
    """Write cameras.bin, points3D.bin and, last, images.bin.

    Tracks are pruned to these views. A scene keeps no keypoints, so each observation is written
    where its point projects through the pinhole camera.
    """
    from scipy.spatial.transform import Rotation

    points = points or Points(np.empty((0, 3)), np.empty((0, 3), np.uint8))
    seen, by = _observations(views, points)
    starts = np.searchsorted(by, np.arange(len(views) + 1))
    camera_ids: dict[tuple[int, int, int, bytes], int] = {}
    images = []
    for i, view in enumerate(views):
        camera_id = camera_ids.setdefault(_camera_fields(view), len(camera_ids) + 1)
        x, y, z, w = Rotation.from_matrix(view.camera.rotation).as_quat()
        fields = IMAGE.pack(i + 1, w, x, y, z, *view.camera.translation, camera_id)
        name = view.name.encode("utf-8", "surrogateescape")
        keypoints = _keypoints(view.camera, points, seen[starts[i] : starts[i + 1]])
        images.append(fields + name + b"\0" + keypoints)
    cameras = [CAMERA.pack(i, *fields[:3]) + fields[3] for fields, i in camera_ids.items()]
    entries = np.column_stack([by + 1, np.arange(len(by)) - starts[by]])
    _write(folder / "cameras.bin", len(cameras), b"".join(cameras))
    _write(folder / "points3D.bin", len(points.positions), _point_records(points, seen, entries))
    _write(folder / "images.bin", len(images), b"".join(images))


def _observations(views: Sequence[View], points: Points) -> tuple[_Indices, _Indices]:
    """The point and the view of each observation by one of `views`, in the order of the views."""
    if (tracks := points.tracks) is None:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    rows = {view.name: row for row, view in enumerate(views)}
    by = np.array([rows.get(name, -1) for name in tracks.names], np.int64)[tracks.views]
    order = np.argsort(by, kind="stable")[np.count_nonzero(by < 0) :]
    return tracks.points[order], by[order]


def _keypoints(camera: Camera, points: Points, seen: _Indices) -> bytes:
    local = points.positions[seen] @ camera.rotation.T + camera.translation
    table = np.empty(len(seen), _OBSERVATION)
    table["xy"] = local[:, :2] / local[:, 2:].clip(1e-9) * (camera.fx, camera.fy)
    table["xy"] += (camera.cx, camera.cy)
    table["point"] = seen + 1
    return COUNT.pack(len(table)) + table.tobytes()


def _point_records(points: Points, seen: _Indices, entries: _Indices) -> bytes:
    """Each point's fixed fields, followed by its track's pairs of image id and keypoint."""
    table = np.zeros(len(points.positions), POINT)
    lengths = np.bincount(seen, minlength=len(table))
    table["id"], table["track"] = np.arange(len(table)) + 1, lengths
    table["xyz"], table["rgb"] = points.positions, points.colours
    tracks = entries[np.argsort(seen, kind="stable")].astype("<u4")
    sizes = np.column_stack([np.full(len(table), POINT.itemsize), lengths * 2 * tracks.itemsize])
    fixed = np.repeat(np.tile([True, False], len(table)), sizes.ravel())
    records = np.empty(len(fixed), np.uint8)
    records[fixed], records[~fixed] = table.view(np.uint8), tracks.ravel().view(np.uint8)
    return records.tobytes()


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
