"""A trained field as a model that can be scored."""

from functools import cache
from pathlib import Path
from typing import Literal, Self

import torch
from torch import Tensor

from viewgap.methods.base import Model
from viewgap.methods.ngp.archive import read_archive, write_archive
from viewgap.methods.ngp.frame import Frame
from viewgap.methods.ngp.launcher import Launcher
from viewgap.methods.ngp.rays import Rays, Rig
from viewgap.methods.ngp.recipe import Recipe
from viewgap.methods.ngp.volume import Blend, Samples, Volume
from viewgap.scene.model import Camera
from viewgap.spec.files import Record
from viewgap.spec.rendering import Colour
from viewgap.splats.backend import Backend, Rendering
from viewgap.splats.memory import explain_memory_errors

MODEL_FILE = "ngp.npz"
RAYS_AT_ONCE = {"cpu": 2**12, "cuda": 2**15}
POINTS_AT_ONCE = {"cpu": 2**13, "cuda": 2**19}


class _Header(Record):
    format: Literal["viewgap-ngp"] = "viewgap-ngp"
    version: Literal[1] = 1
    recipe: Recipe
    frame: Frame
    background: Colour
    min_alpha: float


class NgpModel(Model):
    def __init__(self, volume: Volume, frame: Frame, background: Colour, backend: Backend) -> None:
        self.volume, self.frame, self.background = volume, frame, background
        self.backend, self._device = backend, volume.launch.device

    def render(
        self, camera: Camera, *, sh_degree: int | None = None, depth: bool = True
    ) -> Rendering:
        with explain_memory_errors():
            return self._render(camera, depth)

    def save(self, folder: str | Path) -> Path:
        header = _Header(
            recipe=self.volume.recipe,
            frame=self.frame,
            background=self.background,
            min_alpha=self.volume.occupancy.min_alpha,
        )
        write_archive(Path(folder, MODEL_FILE), header, _tensors(self.volume))
        return Path(folder, MODEL_FILE)

    @classmethod
    def load(cls, path: Path, backend: Backend) -> Self:
        header = read_archive(path, _Header, {})
        with explain_memory_errors():
            volume = Volume(header.recipe, launcher_for(backend.device))
        read_archive(path, _Header, _tensors(volume))
        volume.occupancy.min_alpha = header.min_alpha
        return cls(volume, header.frame, header.background, backend)

    def _render(self, camera: Camera, depth: bool) -> Rendering:
        placed, device = self.frame.place(camera), self._device
        rig, parts = Rig([placed], device), []
        for pixels in torch.arange(rig.pixels, device=device).split(RAYS_AT_ONCE[device.type]):
            rays = rig.rays(pixels, torch.full_like(pixels, 0.5, dtype=torch.float32))
            samples, blend = self._trace(rays)
            behind = blend.transmittance * blend.transmittance.new_tensor(self.background)
            images = [blend.colours + behind, 1 - blend.transmittance[:, 0]]
            if depth:
                images += [
                    z * self.frame.radius for z in self.volume.depths(samples, blend, placed)
                ]
            parts.append(images)
        shape = (camera.height, camera.width)
        return Rendering(
            *(torch.cat(each).unflatten(0, shape) for each in zip(*parts, strict=True))
        )

    def _trace(self, rays: Rays) -> tuple[Samples, Blend]:
        samples, size = self.volume.sample(rays), POINTS_AT_ONCE[self._device.type]
        logits = torch.empty_like(samples.points)
        for first in range(0, len(logits), size):
            rows = slice(first, first + size)
            points, owners = samples.points[rows], samples.owners[rows]
            logits[rows] = self.volume.field.evaluate(points, rays.harmonics, owners).logits
        return samples, self.volume.blend(samples, logits)


@cache
def launcher_for(device: torch.device) -> Launcher:
    if device.type == "cuda":
        from viewgap.kernels.device import Device
        from viewgap.methods.ngp.cuda.launcher import CudaLauncher

        return CudaLauncher(Device())
    from viewgap.methods.ngp.cpu.launcher import CpuLauncher

    return CpuLauncher()


def _tensors(volume: Volume) -> dict[str, Tensor]:
    return {**volume.field.parameters._asdict(), "occupied": volume.occupancy.occupied}
