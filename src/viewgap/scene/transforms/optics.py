"""A frame's intrinsics and lens."""

from math import nan, pi, radians, tan
from pathlib import Path

from viewgap.scene.limits import MAX_COORDINATE
from viewgap.scene.model import Lens
from viewgap.scene.poses import Intrinsics
from viewgap.scene.transforms.schema import Frame
from viewgap.spec.errors import ViewgapError

_PERSPECTIVE = ("OPENCV", "FULL_OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")


def in_pixels(frame: Frame) -> bool:
    """Whether any of its intrinsics holds only at one photo size."""
    return any(value is not None for value in (frame.fl_x, frame.fl_y, frame.cx, frame.cy))


def intrinsics(path: Path, frame: Frame) -> Intrinsics:
    if frame.w is None or frame.h is None:
        raise ViewgapError(
            f"{path} gives no w and h for {frame.file_path!r}, and its photo is not there to "
            "measure. Add them to the frame or to the top of the file."
        )
    width, height = (side if abs(side) < MAX_COORDINATE else 0 for side in (frame.w, frame.h))
    lens = _lens(frame)
    given = [
        _focal(frame.fl_x, frame.camera_angle_x, frame.x_fov, width),
        _focal(frame.fl_y, frame.camera_angle_y, frame.y_fov, height),
    ]
    focals = [focal for focal in given if focal is not None]
    if not focals and lens.model == "EQUIRECTANGULAR":
        focals = [width / (2 * pi)]
    if not focals:
        raise ViewgapError(
            f"{path} gives no fl_x or camera_angle_x for {frame.file_path!r}. "
            "Add one to the frame or to the top of the file."
        )
    cx = width / 2 if frame.cx is None else frame.cx
    cy = height / 2 if frame.cy is None else frame.cy
    return Intrinsics(width, height, focals[0], focals[-1], cx, cy, lens)


def _focal(pixels: float | None, angle: float | None, deg: float | None, side: int) -> float | None:
    if deg is not None:
        angle = radians(deg)
    if pixels is not None or angle is None:
        return pixels
    # An angle given in degrees by mistake would otherwise wrap round to a plausible one.
    return side / 2 / tan(angle / 2) if 1e-9 < angle < pi else nan


def _model(frame: Frame) -> str:
    if frame.latlong or frame.equirectangular:
        return "EQUIRECTANGULAR"
    if frame.ftheta_p0 is not None:
        return "FTHETA"
    named = (frame.camera_model or "").strip().upper()
    return named or ("OPENCV_FISHEYE" if frame.is_fisheye else "OPENCV")


def _lens(frame: Frame) -> Lens:
    model = _model(frame)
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
