"""Gaussians as a model that can be scored."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from viewgap.scene.model import Camera
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import Backend, Rendering
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.memory import explain_memory_errors
from viewgap.splats.ply import write_ply

MODEL_FILE = "point_cloud.ply"


class GaussianModel:
    def __init__(
        self, gaussians: Gaussians, conventions: RenderConventions, backend: Backend
    ) -> None:
        with explain_memory_errors():
            self.gaussians = gaussians.to(backend.device)
        self.conventions = backend.honoured(conventions)
        self.sh_degree = gaussians.sh_degree
        self._backend = backend

    def render(
        self, cameras: Sequence[Camera], sh_degree: int | None = None
    ) -> Iterator[Rendering]:
        degree = self.sh_degree if sh_degree is None else sh_degree
        for camera in cameras:
            with explain_memory_errors():
                rendering = self._backend.render(self.gaussians, camera, self.conventions, degree)
            yield rendering

    def save(self, folder: Path) -> Path:
        write_ply(folder / MODEL_FILE, self.gaussians, self.conventions)
        return folder / MODEL_FILE
