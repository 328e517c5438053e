"""The training loop: batches of steps for the back end, with refinement in between."""

import logging
from math import isfinite
from time import perf_counter

from viewgap.methods.base import Context, TrainingScene
from viewgap.methods.gaussian.checkpoints import Checkpoints
from viewgap.methods.gaussian.photos import TrainingPhotos
from viewgap.methods.gaussian.randomness import Purpose, device_generator, host_generator
from viewgap.methods.gaussian.recipe import Recipe
from viewgap.methods.gaussian.refine import refine, reset_opacity
from viewgap.methods.gaussian.start import NEIGHBOURS, from_points, random_points, scene_extent
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import Step, TrainingState

log = logging.getLogger(__name__)

# Batches are cut to about this long, so that progress shows. The cuts never change the result.
BATCH_SECONDS = 0.5


class Trainer:
    """Trains one scene. The state after a step depends only on the state before it and the seed."""

    def __init__(self, scene: TrainingScene, recipe: Recipe, seed: int, context: Context) -> None:
        self._scene, self._recipe, self._seed, self._context = scene, recipe, seed, context
        self._cameras = [view.camera for view in scene.views]
        self._extent = scene_extent(self._cameras)
        self._photos = TrainingPhotos(scene.views, context.backend.device)
        self.has_points = scene.points is not None and len(scene.points.positions) > NEIGHBOURS
        self.conventions = context.backend.honoured(
            RenderConventions(bounds="opacity", background=scene.background)
        )

    def run(self, last: int) -> tuple[TrainingState, float]:
        """Train up to step `last`. Also returns the seconds spent in the loop."""
        checkpoints = Checkpoints(self._context.work)
        state, seconds = checkpoints.load(self._context.backend.device) or (self.start(), 0.0)
        if state.steps_done:
            log.info("Continuing from the checkpoint at step %d.", state.steps_done)
        self._context.progress("Training", state.steps_done, last)
        batch = 1
        while state.steps_done < last:
            began, first = perf_counter(), state.steps_done
            loss = self._advance(state, min(first + batch, last))
            # Nothing refines the finished model: it would have no steps left to recover in.
            if state.steps_done < last:
                self._refine_if_due(state)
            took = perf_counter() - began
            seconds += took
            batch = max(1, min(4 * batch, int(BATCH_SECONDS / took * (state.steps_done - first))))
            note = f"{len(state.gaussians):,} Gaussians, loss {loss:.4f}"
            self._context.progress("Training", state.steps_done, last, note)
            if state.steps_done < last:
                checkpoints.save_if_due(state, seconds)
        return state, seconds

    def start(self) -> TrainingState:
        points = self._scene.points
        if points is None or not self.has_points:
            rng = host_generator(self._seed, Purpose.START)
            points = random_points(self._cameras, self._extent, rng)
            log.warning(
                "The scene has no points to start from, so training starts from %d random ones.",
                len(points.positions),
            )
        gaussians = from_points(points, self._recipe)
        return TrainingState.start(gaussians.to(self._context.backend.device))

    def steps(self, numbers: range) -> list[Step]:
        """The steps with these numbers. Each pass over the views takes them in a new order."""
        recipe, count = self._recipe, len(self._cameras)
        orders = {
            epoch: host_generator(self._seed, Purpose.VIEW_ORDER, epoch).permutation(count).tolist()
            for epoch in {(number - 1) // count for number in numbers}
        }
        views = [orders[(number - 1) // count][(number - 1) % count] for number in numbers]
        return [
            Step(
                self._cameras[view],
                self._photos[view],
                self.conventions,
                recipe.degree(number),
                recipe.rates(number, self._extent),
                recipe.ssim_weight,
            )
            for number, view in zip(numbers, views, strict=True)
        ]

    def _advance(self, state: TrainingState, limit: int) -> float:
        """Take steps up to `limit`, or to the first that needs refining. Returns the mean loss."""
        first = state.steps_done + 1
        due = (n for n in range(first, limit) if self._recipe.refines(n) or self._resets(n))
        losses = self._context.backend.train(state, self.steps(range(first, next(due, limit) + 1)))
        loss = sum(losses) / len(losses)
        if not isfinite(loss):
            raise ViewgapError(
                f"Training diverged before step {state.steps_done}: the loss is not finite. "
                "Check the scene's poses and points, or try another --seed."
            )
        return loss

    def _refine_if_due(self, state: TrainingState) -> None:
        step = state.steps_done
        if self._recipe.refines(step):
            rng = device_generator(self._seed, Purpose.SPLIT, step, self._context.backend.device)
            refine(state, self._recipe, self._extent, rng)
            if not len(state.gaussians):
                raise ViewgapError(
                    f"Every Gaussian was pruned by step {step}. Check that the scene's points "
                    "and poses share one frame, or train for more --steps."
                )
        if self._resets(step):
            reset_opacity(state, self._recipe.reset_opacity)

    def _resets(self, step: int) -> bool:
        return self._recipe.resets(step, white_background=self._scene.background == (1, 1, 1))
