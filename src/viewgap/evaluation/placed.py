"""A saved model seen through the scene's cameras. The cameras move, so SH needs no rotation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from viewgap.evaluation.arm import Renderer
from viewgap.scene.model import Camera, Floats
from viewgap.scene.reading import read_json
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import Rendering


@dataclass(frozen=True, eq=False)
class PlacedModel:
    model: Renderer
    frame: Floats
    """The 4x4 similarity from the scene's frame to the model's."""
    centred: bool
    """Whether the trainer took the principal point to be the image's centre."""

    @property
    def conventions(self) -> RenderConventions | None:
        return self.model.conventions

    @property
    def moved(self) -> bool:
        return not np.array_equal(self.frame, np.eye(4))

    def render(
        self, cameras: Sequence[Camera], sh_degree: int | None = None
    ) -> Iterator[Rendering]:
        return self.model.render([self._placed(camera) for camera in cameras], sh_degree)

    def _placed(self, camera: Camera) -> Camera:
        if self.centred:
            camera = replace(camera, cx=camera.width / 2, cy=camera.height / 2)
        # Depths come out in the model's units, which are those of its trainer's near plane.
        scale = np.cbrt(np.linalg.det(self.frame[:3, :3]))
        rotation = camera.rotation @ self.frame[:3, :3].T / scale
        translation = scale * camera.translation - rotation @ self.frame[:3, 3]
        return replace(camera, rotation=rotation, translation=translation)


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
