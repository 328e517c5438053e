"""Instant-NGP as a `Method`."""

import logging
from pathlib import Path

from pydantic import JsonValue

from viewgap.methods.base import Context, TrainingScene
from viewgap.methods.ngp.launcher import launcher_for
from viewgap.methods.ngp.loop import Trainer
from viewgap.methods.ngp.model import NgpModel
from viewgap.methods.ngp.recipe import choose_recipe
from viewgap.results.records import Training
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import MethodSettings
from viewgap.splats.memory import explain_memory_errors

log = logging.getLogger(__name__)


class NgpMethod:
    def __init__(self, settings: MethodSettings) -> None:
        self._recipe = choose_recipe(settings.steps, settings.overrides)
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

    def fit(self, scene: TrainingScene, context: Context) -> tuple[NgpModel, Training]:
        if context.backend.device.type == "cpu" and self._recipe.preset == "full":
            log.warning("ngp's full recipe takes hours on a CPU. --set preset=small takes minutes.")
        with explain_memory_errors():
            trainer = Trainer(scene, self._recipe, self._seed, context)
            state = trainer.run(self._last)
        model = NgpModel(state.volume, trainer.frame, scene.background)
        return model, Training(steps=state.steps_done, seconds=state.seconds)

    def load(self, folder: Path, context: Context) -> NgpModel:
        with explain_memory_errors():
            return NgpModel.load(folder, launcher_for(context.backend.device))
