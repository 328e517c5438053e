"""What a method is given and what it returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import JsonValue

from viewgap.results.records import Training
from viewgap.scene.model import Camera, Pixels, Points
from viewgap.spec.progress import Progress
from viewgap.spec.rendering import Colour, RenderConventions
from viewgap.splats.backend import Backend, Rendering


@dataclass(frozen=True, eq=False)
class TrainingView:
    name: str
    camera: Camera
    """The pinhole camera of the pixels that `load` returns."""
    load: Callable[[], Pixels]


@dataclass(frozen=True, eq=False)
class TrainingScene:
    """All that a method may learn from. It holds no held-out view."""

    views: tuple[TrainingView, ...]
    points: Points | None
    background: Colour


@dataclass(frozen=True, eq=False)
class Context:
    work: Path
    """A folder for checkpoints. It outlives a killed fit, and goes once the model is saved."""
    backend: Backend
    progress: Progress


class Model(Protocol):
    @property
    def sh_degree(self) -> int | None:
        """The highest SH degree that `render` takes, or None for a model without SH."""

    @property
    def conventions(self) -> RenderConventions | None:
        """Those that `render` follows, or None for a model that is not made of Gaussians."""

    def render(
        self, cameras: Sequence[Camera], sh_degree: int | None = None
    ) -> Iterator[Rendering]: ...

    def save(self, folder: Path) -> Path:
        """Write the model into `folder`, atomically, and return its file."""


class Method(Protocol):
    """Built from `MethodSettings`, which it checks at once."""

    @property
    def settings(self) -> dict[str, JsonValue]:
        """Every setting in force, defaults included."""

    def fit(self, scene: TrainingScene, context: Context) -> tuple[Model, Training]:
        """Train, continuing from a checkpoint in `context.work` if there is one."""

    def load(self, folder: Path, context: Context) -> Model:
        """The model that `Model.save` wrote into `folder`."""
