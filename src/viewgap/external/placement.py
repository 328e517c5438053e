"""How a saved model is rendered, and seen through the scene's cameras."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field
from torch import Tensor

from viewgap.methods.base import Model
from viewgap.scene.model import Camera, Floats
from viewgap.scene.reading import read_json
from viewgap.scene.working_frame import WorkingFrame
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.rendering import MIP_SPLATTING, Colour, RenderConventions
from viewgap.splats.backend import Rendering


class RenderingOptions(Record):
    """The user's overrides. None leaves the choice to what the trainer left."""

    sh_degree: int | None = None
    near: float | None = Field(default=None, gt=0)
    filter_2d: Literal["classic", "mip", "antialiased"] | None = None
    dilation: float | None = Field(default=None, ge=0)
    filter_3d: bool | None = None
    principal_point: Literal["stored", "centre"] | None = None
    frame: str | Path | None = None
    background: Colour | None = None

    def refuse(self, why: str) -> None:
        """Raise if any option but the background is given."""
        for option, value in self:
            if value is not None and option != "background":
                raise ViewgapError(f"--{option.replace('_', '-')} {why}. Leave it out.")

    def over(self, conventions: RenderConventions) -> RenderConventions:
        changes = {
            key: value
            for key in RenderConventions.model_fields
            if (value := getattr(self, key, None)) is not None
        }
        # Mip-Splatting's filter comes with a dilation of its own.
        was_mip, is_mip = conventions.filter_2d == "mip", self.filter_2d == "mip"
        if self.filter_2d is not None and is_mip != was_mip:
            changes.setdefault(
                "dilation", (MIP_SPLATTING if is_mip else RenderConventions()).dilation
            )
        return conventions.model_copy(update=changes)


@dataclass(eq=False, repr=False)
class PlacedModel(Model):
    """The cameras move, so SH needs no rotation."""

    model: Model
    frame: Floats
    """The 4x4 similarity from the scene's frame to the model's."""
    centred: bool
    """Whether the trainer took the principal point to be the image's centre."""
    sh_degree: int | None

    def __post_init__(self) -> None:
        self.conventions, self.backend = self.model.conventions, self.model.backend
        self.gaussians = self.model.gaussians
        self.training = self.model.training

    @property
    def moved(self) -> bool:
        return not np.array_equal(self.frame, np.eye(4))

    def render(
        self, camera: Camera, *, sh_degree: int | None = None, depth: bool = True
    ) -> Rendering:
        degree = self.sh_degree if sh_degree is None else sh_degree
        found = self.model.render(self._placed(camera), sh_degree=degree, depth=depth)
        if found.depth is None or found.median_depth is None:
            return found
        scale = float(np.cbrt(np.linalg.det(self.frame[:3, :3])))
        return found._replace(depth=found.depth / scale, median_depth=found.median_depth / scale)

    def blend_weights(self, camera: Camera, pixel_weights: Tensor | None = None) -> Tensor:
        return self.model.blend_weights(self._placed(camera), pixel_weights)

    def save(self, folder: str | Path) -> Path:
        return self.model.save(folder)

    def _placed(self, camera: Camera) -> Camera:
        if self.centred:
            camera = replace(camera, cx=camera.width / 2, cy=camera.height / 2)
        # The camera takes the model's units, which are those of its trainer's near plane.
        scale = np.cbrt(np.linalg.det(self.frame[:3, :3]))
        rotation = camera.rotation @ self.frame[:3, :3].T / scale
        translation = scale * camera.translation - rotation @ self.frame[:3, 3]
        return replace(camera, rotation=rotation, translation=translation)


def seen_from_scene(model: Model, frame: WorkingFrame | None) -> Model:
    """A model that was trained in a working frame, for the scene's own cameras."""
    return model if frame is None else PlacedModel(model, frame.matrix, False, model.sh_degree)


def read_frame(path: Path) -> Floats:
    """A JSON 3x4 or 4x4 matrix, alone or as nerfstudio's `transform` followed by its `scale`."""
    content = read_json(path)
    stored = content if isinstance(content, dict) else {"transform": content}
    frame = np.eye(4)
    try:
        matrix, scale = np.array(stored["transform"], np.float64), float(stored.get("scale", 1))
        if matrix.shape not in ((3, 4), (4, 4)):
            raise ValueError(matrix.shape)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ViewgapError(
            f"{path} holds no frame. Give a 4x4 matrix as a JSON list of rows, or nerfstudio's "
            "dataparser_transforms.json."
        ) from error
    with np.errstate(all="ignore"):
        frame[: len(matrix)] = matrix
        frame[:3] *= scale
        size = np.cbrt(np.linalg.det(frame[:3, :3]))
        turn = frame[:3, :3] / size
        rigid = np.allclose(turn @ turn.T, np.eye(3), atol=1e-3)
    if not (
        np.isfinite(frame).all() and size > 0 and rigid and np.allclose(frame[3], np.eye(4)[3])
    ):
        raise ViewgapError(
            f"{path} does more than rotate, scale evenly and shift, so no camera can follow it. "
            "Give the matrix by rows, with the shift in its last column."
        )
    return frame
