"""Instant-NGP as a `Method`. It trains in rounds: refresh the occupancy grids, then take steps.

A step has fixed shapes and reads nothing back, so the host runs ahead of a card within a round.
"""

import logging
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from viewgap.methods.base import Context, Method, TrainingScene, last_step
from viewgap.methods.checkpoints import Checkpoints
from viewgap.methods.ngp.frame import Frame
from viewgap.methods.ngp.model import NgpModel, launcher_for
from viewgap.methods.ngp.photos import TrainingPixels
from viewgap.methods.ngp.recipe import Recipe, choose_recipe
from viewgap.methods.ngp.state import MIN_INTERVAL_S, TrainingState, arrays_of, restore, size_of
from viewgap.methods.ngp.volume import Volume
from viewgap.results.records import Training
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import STARTING
from viewgap.spec.settings import MethodSettings
from viewgap.splats.memory import explain_memory_errors

log = logging.getLogger(__name__)

MIN_SAMPLES_PER_RAY = 4


class NgpMethod(Method):
    has_own_frame = True

    def __init__(self, asked: MethodSettings) -> None:
        self._recipe = choose_recipe(asked.steps, asked.overrides)
        self._last = last_step(asked, self._recipe.steps)
        self.settings = {**self._recipe.model_dump(), "stop_at": self._last}

    def fit(self, scene: TrainingScene, context: Context) -> NgpModel:
        assert context.backend is not None
        if context.backend.device.type == "cpu" and self._recipe.preset == "full":
            log.warning("ngp's full recipe takes hours on a CPU. --set preset=small takes minutes.")
        with explain_memory_errors():
            loop = Loop(scene, self._recipe, context)
            state = loop.run(self._last)
        model = NgpModel(state.volume, loop.frame, scene.background, context.backend)
        model.training = Training(steps=state.steps_done, seconds=state.seconds)
        return model

    def load(self, path: Path, context: Context) -> NgpModel:
        assert context.backend is not None
        return NgpModel.load(path, context.backend)


class Loop:
    """The state after a round depends only on the state before it and the seed."""

    def __init__(self, scene: TrainingScene, recipe: Recipe, context: Context) -> None:
        assert context.backend is not None
        self._recipe, self._seed, self._context = recipe, context.seed, context
        self._launch = launcher_for(context.backend.device)
        self._device = self._launch.device
        self.frame = Frame.around([view.camera for view in scene.views])
        self._pixels = TrainingPixels(scene.views, self.frame, self._device)
        self._background = torch.tensor(scene.background, dtype=torch.float32, device=self._device)

    def run(self, last: int) -> TrainingState:
        saves, state = Checkpoints(self._context, MIN_INTERVAL_S), self._blank()
        if restore(state, saves):
            log.info("Continuing from the checkpoint at step %d.", state.steps_done)
        else:
            state = self._blank()
            state.volume.field.randomise(self._random(0))
        self._context.progress("Training", state.steps_done, last, STARTING)
        while state.steps_done < last:
            began = perf_counter()
            loss = self._round(state, min(self._recipe.grid_every, last - state.steps_done))
            state.seconds += perf_counter() - began
            note = f"{state.rays:,} rays, loss {loss:.4f}"
            self._context.progress("Training", state.steps_done, last, note)
            if state.steps_done < last:
                saves.save_if_due(arrays_of(state), size_of(state))
        return state

    def _round(self, state: TrainingState, steps: int) -> float:
        """Returns the last step's loss."""
        recipe, volume, count = self._recipe, state.volume, state.rays
        random = self._random(state.steps_done + 1)
        warming = state.steps_done < max(recipe.grid_warmup, 1)
        volume.occupancy.refresh(volume.field, warming, random)
        rays, colours = self._pixels.draw(count * recipe.grid_every, random)
        if recipe.random_background:
            backgrounds = torch.rand(colours.shape, generator=random, device=self._device)
        else:
            backgrounds = self._background.repeat(len(colours), 1)
        for step in range(steps):
            rows = slice(step * count, (step + 1) * count)
            outcome = state.find_gradients(rays.part(rows), colours[rows], backgrounds[rows])
            state.apply_gradients()
        if not volume.field.parameters.weights.isfinite().all():
            raise ViewgapError(
                f"Training diverged before step {state.steps_done}: the weights are not finite. "
                "Check the scene's poses, or try another --seed or a lower --set rate."
            )
        per_ray = max(int(outcome.samples) / count, MIN_SAMPLES_PER_RAY)
        state.rays = max(1, int(recipe.samples / per_ray))
        return float(outcome.errors.square().sum() / (6 * outcome.fitted))

    def _blank(self) -> TrainingState:
        return TrainingState(Volume(self._recipe, self._launch))

    def _random(self, step: int) -> torch.Generator:
        (key,) = np.random.SeedSequence(self._seed, spawn_key=[step]).generate_state(1)
        return torch.Generator(self._device).manual_seed(int(key))
