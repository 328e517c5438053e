"""The keys of every dialect. They do not clash, so one schema reads them all."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from viewgap.scene.limits import MAX_COORDINATE, MAX_VIEWS, check_limit
from viewgap.scene.reading import read_json, reading
from viewgap.spec.errors import ViewgapError

Matrix = Annotated[list[tuple[float, float, float, float]], Field(min_length=3, max_length=4)]
_Path = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_FOCAL_KEYS = ({"fl_x", "camera_angle_x", "x_fov"}, {"fl_y", "camera_angle_y", "y_fov"})


class Shared(BaseModel):
    """What may be given for the whole file or for one frame."""

    model_config = ConfigDict(defer_build=True)

    w: int | None = None
    h: int | None = None
    fl_x: float | None = None
    fl_y: float | None = None
    camera_angle_x: float | None = None
    camera_angle_y: float | None = None
    x_fov: float | None = None
    y_fov: float | None = None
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
    is_fisheye: bool = False
    latlong: bool = False
    equirectangular: bool = False
    ftheta_p0: float | None = None


class Frame(Shared):
    file_path: str
    transform_matrix: Matrix
    mask_path: _Path | None = None


class File(Shared):
    frames: list[Frame]
    applied_transform: Matrix | None = None
    applied_scale: float = Field(default=1, gt=1 / MAX_COORDINATE, lt=MAX_COORDINATE)
    ply_file_path: _Path | None = None


def read_file(path: Path) -> File:
    """The file, with its shared values copied into each frame."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("frames"), list):
        raise ViewgapError(
            f"{path} has no list of frames. Give a transforms.json, a 3DGS cameras.json or a "
            "COLMAP model."
        )
    check_limit(path, len(content["frames"]), MAX_VIEWS, "views")
    with reading(path):
        file = File.model_validate(content)
    shared = file.model_dump(include=set(Shared.model_fields), exclude_unset=True)
    for frame in file.frames:
        own = {key for key in frame.model_fields_set if getattr(frame, key) is not None}
        # A frame's own focal length wins, in whichever form the file gives its own.
        own = own.union(*(keys for keys in _FOCAL_KEYS if keys & own))
        for key in shared.keys() - own:
            setattr(frame, key, shared[key])
    return file
