"""Gaussians as a model that can be rendered and saved."""

from pathlib import Path

from torch import Tensor

from viewgap.methods.base import Model
from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import Backend, Rendering
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.memory import explain_memory_errors
from viewgap.splats.ply import write_ply

MODEL_FILE = "point_cloud.ply"


class GaussianModel(Model):
    gaussians: Gaussians
    sh_degree: int
    conventions: RenderConventions
    backend: Backend

    def __init__(
        self, gaussians: Gaussians, conventions: RenderConventions, backend: Backend
    ) -> None:
        with explain_memory_errors():
            self.gaussians = gaussians.to(backend.device)
        self.conventions = backend.honoured(conventions)
        self.sh_degree = gaussians.sh_degree
        self.backend = backend

    def render(
        self, camera: Camera, *, sh_degree: int | None = None, depth: bool = True
    ) -> Rendering:
        degree = self.sh_degree if sh_degree is None else sh_degree
        if not 0 <= degree <= self.sh_degree:
            raise ViewgapError(f"`sh_degree` must be from 0 to {self.sh_degree}, not {degree}.")
        with explain_memory_errors():
            return self.backend.render(self.gaussians, camera, self.conventions, degree, depth)

    def blend_weights(self, camera: Camera, pixel_weights: Tensor | None = None) -> Tensor:
        with explain_memory_errors():
            return self.backend.blend_weights(
                self.gaussians, camera, self.conventions, pixel_weights
            )

    def save(self, folder: str | Path) -> Path:
        write_ply(Path(folder, MODEL_FILE), self.gaussians, self.conventions, self.working_frame)
        return Path(folder, MODEL_FILE)
