"""The training loop: batches of steps for the back end, with the hooks' pauses in between."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from math import isfinite
from time import perf_counter

from viewgap.methods.base import Context, TrainingScene
from viewgap.methods.checkpoints import Checkpoints
from viewgap.methods.gaussian import checkpoints, start
from viewgap.methods.gaussian.guard import Guard
from viewgap.methods.gaussian.hook import Gradients, Hook, Run
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.photos import TrainingPhotos
from viewgap.methods.gaussian.randomness import Purpose, host_generator, random_key
from viewgap.methods.gaussian.settings import Hooks, hooks_around
from viewgap.scene.model import Points
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import STARTING
from viewgap.splats.backend import Step, TrainingState
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.memory import release_spare_memory

log = logging.getLogger(__name__)

# Batches are cut to about this long, so that progress shows. The cuts never change the result.
BATCH_SECONDS = 0.5


class Loop:
    """Trains one scene. The state after a step depends only on the state before it and the seed."""

    def __init__(
        self,
        scene: TrainingScene,
        hooks: Hooks,
        context: Context,
        photos: TrainingPhotos | None = None,
    ) -> None:
        assert context.backend is not None
        seed = context.seed
        # A copy, since what it prepares from one arm's photos must not reach the other.
        self._recipe, self._context = hooks.recipe.model_copy(), context
        self._guards = [Guard(hook) for hook in hooks.own]
        self._hooks: list[Hook | Guard] = [self._recipe, *hooks.regularisers, *self._guards]
        backend, points = context.backend, scene.points
        photos = photos or TrainingPhotos(scene.views, backend.device)
        cameras = photos.cameras
        extent = start.scene_extent(cameras)
        self.has_points = points is not None and len(points.positions) > start.NEIGHBOURS
        if points is None or not self.has_points:
            points = start.random_points(cameras, extent, host_generator(seed, Purpose.START))
            log.warning(
                "The scene has no points to start from, so training starts from %d random ones.",
                len(points.positions),
            )
        points = Points(points.positions, points.colours)
        # Hooks can reach the loop, and the views' loaders lead on to the held-out photos.
        self._scene = replace(scene, views=(), points=points)
        self.conventions = backend.honoured(self._recipe.conventions(scene.background))
        self._run = Run(
            cameras=cameras,
            photos=photos,
            points=points,
            extent=extent,
            subject_depth=start.subject_depth(cameras, points),
            steps=self._recipe.steps,
            sh_degree=self._recipe.sh_degree,
            seed=seed,
            conventions=self.conventions,
            backend=backend,
            train=self._train_another,
        )
        self._others, self._earlier_seconds, began = 0, 0.0, perf_counter()
        for hook in self._hooks:
            hook.prepare(self._run)
        self._earlier_seconds += perf_counter() - began
        self._ahead: dict[int, Step] = {}
        self._gradients: Gradients = backend.gradients
        for hook in self._hooks:
            self._gradients = hook.wrap(self._gradients, self._run)

    def run(self, last: int, keep: bool = False) -> tuple[TrainingState, float]:
        """Train up to step `last`, and `keep` the result as a checkpoint if asked.

        Also returns the seconds spent in the loop and in preparing for it.
        """
        saves = Checkpoints(self._context, checkpoints.MIN_INTERVAL_S)
        arrays, device = saves.load(checkpoints.looks_whole), self._run.backend.device
        if arrays:
            state, seconds = checkpoints.state_of(arrays, device)
        else:
            state, seconds = self.start(), self._earlier_seconds
        del arrays
        if keep and state.steps_done == last:
            return state, seconds
        if state.steps_done:
            log.info("Continuing from the checkpoint at step %d.", state.steps_done)
        self._context.progress("Training", state.steps_done, last, STARTING)
        batch = 1
        while state.steps_done < last:
            began, first = perf_counter(), state.steps_done
            loss = self.advance(state, min(first + batch, last))
            # Nothing densifies the finished model: it would have no steps left to recover in.
            if state.steps_done < last:
                self.pause(state)
            took = perf_counter() - began
            seconds += took
            batch = max(1, min(4 * batch, int(BATCH_SECONDS / took * (state.steps_done - first))))
            note = f"{len(state.gaussians):,} Gaussians, loss {loss:.4f}"
            self._context.progress("Training", state.steps_done, last, note)
            if state.steps_done < last and not any(guard.has_state for guard in self._guards):
                saves.save_if_due(checkpoints.arrays_of(state, seconds), checkpoints.size_of(state))
        began = perf_counter()
        for hook in self._hooks:
            hook.finish(state, self._run)
        seconds += perf_counter() - began
        if keep:
            saves.save(checkpoints.arrays_of(checkpoints.finished(state), seconds))
        return state, seconds

    def _train_another(self, *hooks: Hook, steps: int) -> GaussianModel:
        if not (isinstance(steps, int) and steps > 0):
            raise ViewgapError(f"`steps` must be a whole number above zero, not {steps!r}.")
        self._others += 1
        began, outer, number = perf_counter(), self._context, self._others

        def progress(task: str, done: int, total: int, note: str = "") -> None:
            outer.progress(f"{task} helper model {number}", done, total, note)

        seed = random_key(outer.seed, Purpose.OTHER_MODEL, number)
        context = replace(outer, folder=outer.work / str(number), seed=seed, progress=progress)
        loop = Loop(self._scene, hooks_around(hooks, steps), context, self._run.photos)
        state, seconds = loop.run(steps, keep=True)
        # It counts for as long as it trained, also where that was before a kill.
        self._earlier_seconds += seconds - (perf_counter() - began)
        return GaussianModel(state.gaussians, loop.conventions, self._run.backend)

    def start(self, gaussians: Gaussians | None = None) -> TrainingState:
        recipe, run = self._recipe, self._run
        usual = (recipe.start_opacity, recipe.start_scale, recipe.sh_degree)
        gaussians = (gaussians or start.gaussians_at(run.points, *usual)).to(run.device)
        # The recipe comes last, to prepare whatever the others have made.
        for hook in (*self._hooks[1:], recipe):
            gaussians = hook.start(gaussians, run)
        return TrainingState.start(gaussians, recipe.absolute)

    def steps(self, numbers: range) -> list[Step]:
        """The steps with these numbers. Each pass over the views takes them in a new order."""
        return [self._ahead.pop(n) if n in self._ahead else self._step(n) for n in numbers]

    def _look_ahead(self, numbers: range) -> None:
        """Prepare steps while the card is busy, as long as their photos need no more memory."""
        # A user's hook may change its next steps in a pause.
        for number in () if self._guards else numbers:
            step = self._ahead[number] = self._ahead.get(number) or self._step(number)
            if not self._run.photos.keeps(step.photo):
                break

    def _step(self, number: int) -> Step:
        recipe, run = self._recipe, self._run
        epoch, turn = divmod(number - 1, len(run.cameras))
        view = _view_order(run.seed, epoch, len(run.cameras))[turn]
        learning = (recipe.degree(number), recipe.rates(number, run.extent), recipe.ssim_weight)
        photo, mask = run.photos.with_mask(view)
        step = Step(run.cameras[view], photo, self.conventions, *learning, mask=mask)
        for hook in self._hooks:
            step = hook.before_step(step, number, run)
        return step

    def advance(self, state: TrainingState, limit: int) -> float:
        """Take steps up to `limit`, or to the first pause. Returns the mean loss."""
        first = state.steps_done + 1
        due = (n for n in range(first, limit) for hook in self._hooks if hook.is_due(n, self._run))
        losses = self._train(state, self.steps(range(first, next(due, limit) + 1)))
        loss = sum(losses) / len(losses)
        if not isfinite(loss):
            own = "".join(f"the hook {guard.name}, " for guard in self._guards)
            raise ViewgapError(
                f"Training diverged before step {state.steps_done}: the loss is not finite. "
                f"Check {own}the scene's poses and points, or try another --seed."
            )
        return loss

    def _train(self, state: TrainingState, steps: Sequence[Step]) -> list[float]:
        backend, losses = self._run.backend, []
        if self._gradients == backend.gradients:
            after = state.steps_done + len(steps) + 1
            look_ahead = partial(self._look_ahead, range(after, after + len(steps)))
            return backend.train_while(state, steps, look_ahead)
        for step in steps:
            loss, gradients = self._gradients(state, step)
            backend.finish(state, gradients, step)
            losses.append(loss)
        return losses

    def pause(self, state: TrainingState) -> None:
        """Let each hook do what is due after the last step."""
        for hook in self._hooks:
            if hook.is_due(state.steps_done, self._run):
                hook.after_step(state, self._run)
        release_spare_memory(self._run.backend.device)
        if not len(state.gaussians):
            raise ViewgapError(
                f"Every Gaussian was pruned by step {state.steps_done}. Check that the scene's "
                "points and poses share one frame, or train for more --steps."
            )


@lru_cache(maxsize=2)
def _view_order(seed: int, epoch: int, count: int) -> list[int]:
    order: list[int] = host_generator(seed, Purpose.VIEW_ORDER, epoch).permutation(count).tolist()
    return order
