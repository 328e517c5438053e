"""nerfstudio's transforms.json. Its poses are camera-to-world, with y up and z backward."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from viewgap.scene.cloud import read_cloud
from viewgap.scene.limits import MAX_VIEWS, check_limit
from viewgap.scene.model import Floats, Lens, Scene, no_points
from viewgap.scene.names import leaves_folder, tidy
from viewgap.scene.poses import Intrinsics, is_rigid, make_views
from viewgap.scene.reading import is_json_array, read_json, reading
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)

_PERSPECTIVE = ("OPENCV", "FULL_OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")
_Row = tuple[float, float, float, float]


class _Shared(BaseModel):
    """What may be given for the whole file or for one frame."""

    model_config = ConfigDict(defer_build=True)

    w: int | None = None
    h: int | None = None
    fl_x: float | None = None
    fl_y: float | None = None
    cx: float | None = None
    cy: float | None = None
    camera_model: str | None = None
    k1: float = 0
    k2: float = 0
    k3: float = 0
    k4: float = 0
    k5: float = 0
    k6: float = 0
    p1: float = 0
    p2: float = 0
    distortion_params: list[float] | None = None
    camera_angle_x: float | None = None
    is_fisheye: bool = False


class _Frame(_Shared):
    file_path: str
    transform_matrix: list[_Row] = Field(min_length=3, max_length=4)
    mask_path: str | None = None


class _File(_Shared):
    frames: list[_Frame]
    applied_transform: list[_Row] | None = Field(default=None, min_length=3, max_length=4)
    ply_file_path: str | None = Field(default=None, pattern=r"^[^\x00]*$")


def find(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.suffix.lower() == ".json" and not is_json_array(path) else []
    return [file] if (file := path / "transforms.json").is_file() else []


def read(path: Path) -> Scene:
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("frames"), list):
        raise ViewgapError(
            f"{path} has no list of frames. Give a nerfstudio transforms.json, a 3DGS "
            "cameras.json or a COLMAP model."
        )
    check_limit(path, len(content["frames"]), MAX_VIEWS, "views")
    with reading(path):
        file = _File.model_validate(content)
    shared = file.model_dump(include=set(_Shared.model_fields), exclude_unset=True)
    frames = [
        frame.model_copy(update={k: shared[k] for k in shared.keys() - frame.model_fields_set})
        for frame in file.frames
    ]
    if any(frame.mask_path for frame in frames):
        log.warning("%s names masks. They are not used: whole photos are trained and scored.", path)
    folder, names = _folder_and_names([tidy(frame.file_path) for frame in frames])
    poses = np.array([_affine(frame.transform_matrix) for frame in frames]).reshape(-1, 3, 4)
    poses[:, :, 1:3] = -poses[:, :, 1:3]
    intrinsics = [_intrinsics(path, frame) for frame in frames]
    root, cloud = path.parent, file.ply_file_path
    return Scene(
        name=root.name,
        source=path,
        views=make_views(path, names, intrinsics, poses, camera_to_world=True),
        root=root,
        photo_folder=root / folder,
        world_to_colmap=_undo(path, file.applied_transform),
        read_points=partial(read_cloud, root / tidy(cloud)) if cloud else no_points,
    )


def _folder_and_names(paths: list[str]) -> tuple[str, list[str]]:
    """A first folder that all paths share is the photo folder, as COLMAP would have had it."""
    firsts = {path.partition("/")[0] for path in paths}
    if len(firsts) == 1 and all("/" in path and not leaves_folder(path) for path in paths):
        return firsts.pop(), [path.partition("/")[2] for path in paths]
    return "", paths


def _affine(rows: list[_Row]) -> Floats:
    """The top three rows, or NaN if the fourth is not 0 0 0 1, as in a transposed matrix."""
    if len(rows) == 4 and not all(
        abs(value - wanted) < 1e-4 for value, wanted in zip(rows[3], (0, 0, 0, 1), strict=True)
    ):
        return np.full((3, 4), np.nan)
    return np.array(rows[:3])


def _undo(path: Path, applied: list[_Row] | None) -> Floats:
    matrix = np.eye(4)
    if applied is not None:
        matrix[:3] = _affine(applied)
    if not is_rigid(matrix[None, :3])[0]:
        raise ViewgapError(
            f"{path}: applied_transform is not a rotation and shift. Correct it or remove it."
        )
    return np.asarray(np.linalg.inv(matrix), np.float64)


def _intrinsics(path: Path, frame: _Frame) -> Intrinsics:
    if frame.camera_model is None and (frame.camera_angle_x is not None or frame.is_fisheye):
        raise ViewgapError(
            f"{path} is in the Blender or instant-ngp dialect (camera_angle_x without "
            "camera_model), which is not supported. Give the capture's COLMAP model, or a "
            "transforms.json from nerfstudio's ns-process-data."
        )
    if missing := [k for k in ("w", "h", "fl_x", "fl_y", "cx", "cy") if getattr(frame, k) is None]:
        raise ViewgapError(
            f"{path} gives no {', '.join(missing)} for {frame.file_path!r}. "
            "Add them to the frame or to the top of the file."
        )
    values = [getattr(frame, key) for key in ("w", "h", "fl_x", "fl_y", "cx", "cy")]
    return Intrinsics._make([*values, _lens(frame)])


def _lens(frame: _Frame) -> Lens:
    model = frame.camera_model or "OPENCV"
    values = frame.distortion_params or [frame.k1, frame.k2, frame.k3, frame.k4, frame.p1, frame.p2]
    if len(values) == 6:
        k1, k2, k3, k4, p1, p2 = values
        if model == "FULL_OPENCV":
            return Lens(model, (k1, k2, p1, p2, k3, k4, frame.k5, frame.k6))
        if model == "OPENCV_FISHEYE" and not (p1 or p2):
            return Lens(model, (k1, k2, k3, k4))
        # nerfstudio's own k4 is a fourth polynomial term, which OpenCV's model does not have.
        if model in _PERSPECTIVE and not (k4 or frame.k5 or frame.k6):
            if k3:
                return Lens("FULL_OPENCV", (k1, k2, p1, p2, k3, 0.0, 0.0, 0.0))
            return Lens("OPENCV", (k1, k2, p1, p2)) if any(values) else Lens()
    return Lens(model if model == "EQUIRECTANGULAR" else f"nerfstudio {model}", tuple(values))
