"""Gaussians in the standard 3DGS PLY layout.

Values are stored as they are optimised: logit opacity, log scales and an unnormalised w, x, y, z
quaternion. Higher SH coefficients are channel-major: all of red's, then green's, then blue's.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from pydantic import ValidationError

from viewgap.scene.ply import Table, read_header, read_table
from viewgap.scene.working_frame import WorkingFrame
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write, first_problem
from viewgap.spec.rendering import MAX_SH_DEGREE, RenderConventions
from viewgap.splats.gaussians import Gaussians

log = logging.getLogger(__name__)

_CONVENTIONS = "viewgap.conventions "
_FRAME = "viewgap.frame "
_RENDER_MODES: dict[str, dict[str, str | float]] = {
    "default": {"filter_2d": "classic", "dilation": 0.3},
    "mip": {"filter_2d": "mip", "dilation": 0.1},
}
_CLOSE_NEAR = 0.01
_MOST_DROPPED = 0.01
_FILTER = "filter_3D"
_SINGLE = ("x", "y", "z", "opacity", _FILTER)
_REST_COUNTS = [3 * ((degree + 1) ** 2 - 1) for degree in range(MAX_SH_DEGREE + 1)]
_ROWS_AT_ONCE = 2**16


def read_ply(path: str | Path) -> tuple[Gaussians, RenderConventions | None]:
    """The model, and the conventions that its header states, if any."""
    table = read_table(Path(path))
    _check_layout(table)
    try:
        gaussians = _gaussians(table)
    except ViewgapError:
        gaussians = _gaussians(_finite(table))
    if len(gaussians) and _looks_activated(gaussians):
        log.warning(
            "%s has only positive scales, and opacities between 0 and 1, so they may be stored "
            "already activated. They are read as logarithms and logits, as the format has them.",
            path,
        )
    return gaussians, stated_conventions(table.path, table.comments)


def _gaussians(table: Table) -> Gaussians:
    def columns(names: Sequence[str]) -> torch.Tensor:
        return torch.from_numpy(table.columns(names, np.float32))

    per_channel = _rest_count(table) // 3
    rest = [f"f_rest_{c * per_channel + k}" for k in range(per_channel) for c in range(3)]
    count = len(table.rows)
    return Gaussians(
        means=columns(("x", "y", "z")),
        log_scales=columns(_numbered("scale", 3)),
        quats=columns(_numbered("rot", 4)),
        opacity_logits=columns(["opacity"]).reshape(count),
        sh_dc=columns(_numbered("f_dc", 3)),
        sh_rest=columns(rest).reshape(count, per_channel, 3) if rest else torch.zeros(count, 0, 3),
        filter_3d=columns([_FILTER]).reshape(count) if _FILTER in table.names else None,
    )


def _finite(table: Table) -> Table:
    """The table without the values that exporters and diverged Gaussians leave in sound models."""
    rows, sound = table.rows.copy(), np.ones(len(table.rows), bool)
    for name in table.names:
        values = rows[name]
        if values.dtype.kind != "f":
            continue
        # Converters from 8-bit formats write the logit of 0 or 1, and the logarithm of 0.
        if name == "opacity" or name.startswith("scale_"):
            values[values == -np.inf] = -30
        if name == "opacity":
            values[values == np.inf] = 30
        if name.startswith(("scale_", "rot_", "f_dc_", "f_rest_")) or name in _SINGLE:
            sound &= np.isfinite(values)
    if 0 < (dropped := np.count_nonzero(~sound)) <= _MOST_DROPPED * len(rows):
        log.warning("%s: leaving out %d Gaussians that are not finite.", table.path, dropped)
        rows = rows[sound]
    return replace(table, rows=rows)


def _looks_activated(gaussians: Gaussians) -> bool:
    opacities = gaussians.opacity_logits
    return bool(gaussians.log_scales.min() > 0 and opacities.min() >= 0 and opacities.max() <= 1)


def write_ply(
    path: str | Path,
    gaussians: Gaussians,
    conventions: RenderConventions,
    frame: WorkingFrame | None = None,
) -> None:
    names = [
        *("x", "y", "z", "nx", "ny", "nz"),
        *_numbered("f_dc", 3),
        *_numbered("f_rest", 3 * gaussians.sh_rest.shape[1]),
        "opacity",
        *_numbered("scale", 3),
        *_numbered("rot", 4),
        *([] if gaussians.filter_3d is None else [_FILTER]),
    ]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {_CONVENTIONS}{conventions.model_dump_json()}",
        *([] if frame is None else [f"comment {_FRAME}{frame.model_dump_json()}"]),
        f"element vertex {len(gaussians)}",
        *(f"property float {name}" for name in names),
        "end_header\n",
    ]
    with atomic_write(Path(path)) as file:
        file.write("\n".join(header).encode())
        for start in range(0, len(gaussians), _ROWS_AT_ONCE):
            file.write(_rows(gaussians, slice(start, start + _ROWS_AT_ONCE)))


def _rows(gaussians: Gaussians, rows: slice) -> memoryview:
    part = gaussians.map(lambda tensor: tensor[rows].detach())
    columns = [
        part.means,
        torch.zeros_like(part.means),
        part.sh_dc,
        part.sh_rest.transpose(1, 2).flatten(1),
        part.opacity_logits[:, None],
        part.log_scales,
        part.quats,
        *([] if part.filter_3d is None else [part.filter_3d[:, None]]),
    ]
    return torch.cat(columns, dim=1).cpu().numpy().astype("<f4", copy=False).data


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{i}" for i in range(count)]


def _rest_count(table: Table) -> int:
    return sum(name.startswith("f_rest_") for name in table.names)


def _check_layout(table: Table) -> None:
    path, names = table.path, set(table.names)
    if "packed_position" in names:
        raise ViewgapError(f"{path} is a compressed splat PLY. Export it as a standard PLY.")
    if not names & {"opacity", "scale_0", "rot_0", "f_dc_0"}:
        raise ViewgapError(
            f"{path} is a plain point cloud, not a Gaussian model: it has no opacity, scale or "
            "rotation. Give the trained model, such as point_cloud/iteration_30000/point_cloud.ply."
        )
    if "scale_1" in names and "scale_2" not in names:
        raise ViewgapError(
            f"{path} has two scales a Gaussian, as in 2DGS, which needs another rasteriser. "
            "Give a 3D Gaussian model."
        )
    if _rest_count(table) not in _REST_COUNTS:
        raise ViewgapError(
            f"{path} has {_rest_count(table)} f_rest properties, but SH degrees 0 to "
            f"{MAX_SH_DEGREE} have {_REST_COUNTS}. Export it at one of those degrees."
        )


def stated_frame(path: Path) -> WorkingFrame | None:
    """The frame of a model that viewgap did not train in its scene's own."""
    for comment in read_header(path).comments if path.suffix.lower() == ".ply" else ():
        if comment.startswith(_FRAME):
            try:
                return WorkingFrame.model_validate_json(comment.removeprefix(_FRAME))
            except ValidationError as error:
                raise ViewgapError(
                    f"{path}: its frame is not valid ({first_problem(error)}). Copy the file again."
                ) from error
    return None


def stated_conventions(path: Path, comments: Sequence[str]) -> RenderConventions | None:
    """From our own header comment, or else from Brush's, nerfstudio's or Postshot's."""
    for comment in comments:
        if comment.startswith(_CONVENTIONS):
            try:
                return RenderConventions.model_validate_json(comment.removeprefix(_CONVENTIONS))
            except ValidationError as error:
                raise ViewgapError(
                    f"{path}: its render conventions are not valid ({first_problem(error)}). "
                    "Copy the file again, or upgrade viewgap."
                ) from error
    stated: dict[str, str | float] = {}
    lines = [comment.lower().replace(":", " ").split() for comment in comments]
    from_brush = any(words[:3] == ["exported", "from", "brush"] for words in lines)
    for words in lines:
        match words:
            # nerfstudio misspells its name.
            case ["exported", "from", "brush", *_] | [
                "generated",
                "by",
                "nerstudio" | "nerfstudio",
                *_,
            ]:
                stated["near"] = _CLOSE_NEAR
            case ["antialiased", "1"] | ["postshot.anti_aliasing=1"]:
                stated["filter_2d"] = "antialiased"
            # Converters write Brush's word for the flag that SOG and SPZ call antialiased, whatever
            # the trainer's dilation was.
            case ["splatrendermode", "mip"] if not from_brush:
                stated["filter_2d"] = "antialiased"
            case ["splatrendermode", mode] if mode in _RENDER_MODES:
                stated |= _RENDER_MODES[mode]
            case ["splatrendermode", mode]:
                raise ViewgapError(
                    f"{path} has the SplatRenderMode {mode!r}, which needs another rasteriser. "
                    "Render the views with its trainer, and give them as --renders."
                )
    return RenderConventions.model_validate(stated) if stated else None
