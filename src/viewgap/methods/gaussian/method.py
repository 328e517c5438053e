"""3D Gaussian Splatting as a `Method`."""

from pathlib import Path

from pydantic import JsonValue

from viewgap.methods.base import Context, TrainingScene
from viewgap.methods.gaussian.loop import Trainer
from viewgap.methods.gaussian.model import MODEL_FILE, GaussianModel
from viewgap.methods.gaussian.recipe import Recipe
from viewgap.results.records import Training
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import MethodSettings
from viewgap.splats.memory import explain_memory_errors
from viewgap.splats.ply import read_ply


class GaussianMethod:
    def __init__(self, settings: MethodSettings) -> None:
        recipe = Recipe()
        self._recipe = recipe.scaled_to(settings.steps or recipe.steps)
        self._last = settings.stop_at or self._recipe.steps
        self._seed = settings.seed
        if self._last > self._recipe.steps:
            raise ViewgapError(
                f"--stop-at {self._last} is past the schedule's {self._recipe.steps} steps. "
                "Lower it, or raise --steps."
            )

    @property
    def settings(self) -> dict[str, JsonValue]:
        return {**self._recipe.model_dump(), "stop_at": self._last}

    def fit(self, scene: TrainingScene, context: Context) -> tuple[GaussianModel, Training]:
        with explain_memory_errors():
            trainer = Trainer(scene, self._recipe, self._seed, context)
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
