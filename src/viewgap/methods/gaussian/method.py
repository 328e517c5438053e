"""Any Gaussian recipe, with any regularisers, as a `Method`."""

from pathlib import Path

from pydantic import JsonValue

from viewgap.methods.base import Context, TrainingScene
from viewgap.methods.gaussian.loop import Trainer
from viewgap.methods.gaussian.model import MODEL_FILE, GaussianModel
from viewgap.methods.gaussian.settings import parts_of
from viewgap.results.records import Training
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import MethodSettings
from viewgap.splats.memory import explain_memory_errors
from viewgap.splats.ply import read_ply


class GaussianMethod:
    def __init__(self, settings: MethodSettings) -> None:
        self._parts, self._seed = parts_of(settings), settings.seed
        steps = self._parts.recipe.steps
        self._last = settings.stop_at or steps
        if self._last > steps:
            raise ViewgapError(
                f"--stop-at {self._last} is past the schedule's {steps} steps. "
                "Lower it, or raise --steps."
            )

    @property
    def settings(self) -> dict[str, JsonValue]:
        return {**self._parts.settings, "stop_at": self._last}

    def fit(self, scene: TrainingScene, context: Context) -> tuple[GaussianModel, Training]:
        with explain_memory_errors():
            trainer = Trainer(scene, self._parts, self._seed, context)
            state, seconds = trainer.run(self._last)
        training = Training(
            steps=state.steps_done,
            seconds=seconds,
            start="points" if trainer.has_points else "random",
            gaussians=len(state.gaussians),
        )
        return GaussianModel(state.gaussians, trainer.conventions, context.backend), training

    def load(self, folder: Path, context: Context) -> GaussianModel:
        gaussians, conventions = read_ply(folder / MODEL_FILE)
        return GaussianModel(gaussians, conventions or RenderConventions(), context.backend)
