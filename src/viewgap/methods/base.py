"""What a method is given and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue
from torch import Tensor

from viewgap.results.folder import ModelFolder
from viewgap.results.records import Training
from viewgap.scene.model import Camera, Mask, Pixels, Points
from viewgap.scene.working_frame import WorkingFrame
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.spec.rendering import Colour, RenderConventions
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import Backend, Rendering
from viewgap.splats.gaussians import Gaussians


@dataclass(frozen=True, eq=False)
class TrainingView:
    name: str
    camera: Camera
    """The pinhole camera of the pixels that `load` returns."""
    load: Callable[[], Pixels]
    mask: Callable[[], Mask | None] = lambda: None
    """Which of those pixels may be learnt from, or None if all may."""


@dataclass(frozen=True, eq=False)
class TrainingScene:
    """All that a method may learn from. It holds no held-out view."""

    views: tuple[TrainingView, ...]
    points: Points | None
    background: Colour
    frame: WorkingFrame | None = field(default=None, kw_only=True)
    """How the cameras and points were moved from the scene's own frame, if they were."""


@dataclass(frozen=True, eq=False)
class Context:
    folder: Path
    """Where the model will be saved."""
    seed: int = 0
    key: str = ""
    """Stands for all that determines the model, so that no other model's checkpoint is resumed."""
    backend: Backend | None = None
    """None for a method that does not rasterise."""
    progress: Progress = silent
    targets: Mapping[str, Camera] = field(default_factory=dict)
    """The cameras that will be rendered, for a method that `knows_targets`. Never their photos."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """The training photos whose files hold exactly their pixels, and so can be linked."""

    @property
    def work(self) -> Path:
        """A folder for checkpoints. It outlives a killed fit, and goes once the model is saved."""
        return ModelFolder(self.folder).work


class Model:
    """What a method learnt of a scene. Cameras and depths are in the scene's frame and units."""

    gaussians: Gaussians | None = None
    """In the model's own frame. None for a model that is not made of them."""
    sh_degree: int | None = None
    """The highest SH degree that `render` takes, or None for a model without SH."""
    conventions: RenderConventions | None = None
    """Those that `render` follows, or None for a model that is not made of Gaussians."""
    backend: Backend | None = None
    training: Training | None = None
    """What happened in the fit that returned it."""
    working_frame: WorkingFrame | None = None
    """The frame that it was trained in, for its file to state."""

    def render(
        self, camera: Camera, *, sh_degree: int | None = None, depth: bool = True
    ) -> Rendering:
        """Colour, and alpha and depth where the model has them. Without `depth` it is quicker."""
        raise NotImplementedError

    def blend_weights(self, camera: Camera, pixel_weights: Tensor | None = None) -> Tensor:
        """(N,) each Gaussian's alpha x transmittance, summed over pixels with (H, W) weights."""
        raise ViewgapError("This model is not made of Gaussians, so it has no blend weights.")

    def save(self, folder: str | Path) -> Path:
        """Write the model into `folder`, atomically, and return its file."""
        raise NotImplementedError

    def __repr__(self) -> str:
        if self.gaussians is None:
            return f"<Model: {type(self).__name__}>"
        return f"<Model: {len(self.gaussians):,} Gaussians, SH degree {self.sh_degree}>"


class Method(ABC):
    """Built from `MethodSettings`, which it checks at once."""

    settings: dict[str, JsonValue]
    """Every setting in force, defaults included."""
    code_sha256: str | None = None
    """Of whatever else decides how it trains."""
    rasterises = True
    """Whether it needs a back end."""
    knows_targets = False
    """Whether it renders as it trains, so that what it saves serves only those cameras."""
    can_overlap = False
    """Whether its training is untouched by scoring in another thread, which sets torch's flags."""
    has_own_frame = False
    """Whether it undoes a scene's units and origin itself, and so needs no working frame."""

    @abstractmethod
    def fit(self, scene: TrainingScene, context: Context) -> Model:
        """Train, continuing from a checkpoint in `context.work` if there is one."""

    def load(self, path: Path, context: Context) -> Model:
        """The model that `Model.save` wrote."""
        raise NotImplementedError

    def prepare(  # noqa: B027 (most methods have nothing to do)
        self, fits: Sequence[tuple[TrainingScene, Context]], folder: Path, progress: Progress
    ) -> None:
        """Told of many fits before the first, for a program that is slow to start."""

    def timed(self, seconds: float) -> Training | None:
        """For a fit that does not report on itself. None if the method has no steps to count."""
        steps = self.settings.get("stop_at") or self.settings.get("steps")
        return Training(steps=steps, seconds=seconds) if isinstance(steps, int) else None


def last_step(asked: MethodSettings, steps: int) -> int:
    if (last := asked.stop_at or steps) > steps:
        raise ViewgapError(
            f"--stop-at {last} is past the schedule's {steps} steps. Lower it, or raise --steps."
        )
    return last
