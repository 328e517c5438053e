"""A plug-in's renders of its targets, saved in place of a model that only it could read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch
from numpy.typing import NDArray

from viewgap.methods.plugin import Renderer, Task
from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write
from viewgap.splats.backend import Rendering

RENDERS_FILE = "renders.npz"
MOST_MEAN = 2.0
"""Renders may overshoot 1 in places. On average they do so only if they run to 255."""


def save_renders(path: Path, render: Renderer, task: Task) -> None:
    """One at a time, and unrounded, since each metric profile rounds in its own way."""
    with atomic_write(path) as file, ZipFile(file, "w") as archive:
        for index, camera in enumerate(task.targets):
            task.progress("Rendering", index, len(task.targets))
            image = _checked(render(camera), camera)
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.save(member, image, allow_pickle=False)
    task.progress("Rendering", len(task.targets), len(task.targets))


@dataclass(frozen=True)
class ArchivedRenders:
    """Gives the targets in their order, which is all that scoring asks for."""

    path: Path
    conventions: None = None

    def render(
        self, cameras: Sequence[Camera], sh_degree: int | None = None
    ) -> Iterator[Rendering]:
        with np.load(self.path) as archive:
            for index in range(len(archive.files)):
                image = torch.from_numpy(archive[str(index)])
                yield Rendering(image / 255 if image.dtype == torch.uint8 else image)


def _checked(given: object, camera: Camera) -> NDArray[np.uint8 | np.float32]:
    if isinstance(given, torch.Tensor):
        given = (given.float() if given.is_floating_point() else given).numpy(force=True)
    image, shape = np.asarray(given), (camera.height, camera.width, 3)
    if image.shape != shape:
        raise _unusable(f"has shape {image.shape}, and its camera needs {shape}")
    if image.dtype == np.uint8:
        return np.ascontiguousarray(image)
    if image.dtype.kind != "f":
        raise _unusable(f"is of type {image.dtype}")
    if not np.isfinite(image).all():
        raise _unusable("holds NaN or infinite colours")
    if image.mean(dtype=np.float64) > MOST_MEAN:
        raise _unusable(f"holds floats up to {image.max():.3g}")
    return np.ascontiguousarray(image, np.float32)


def _unusable(fault: str) -> ViewgapError:
    return ViewgapError(
        f"The method's render {fault}. It must return (height, width, 3) RGB: "
        "uint8, or floats from 0 to 1."
    )
