"""Renders and batches of steps, and growing the buffers when one needs more room."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from viewgap.kernels.device import Device
from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.adam import apply_adam
from viewgap.splats.backend import Backend, Rates, Rendering, Step, TrainingState
from viewgap.splats.blended import Blended
from viewgap.splats.cuda.batch import Batch
from viewgap.splats.cuda.constants import FIXED_ONE, NOT_HARMONICS, RED_SUM
from viewgap.splats.cuda.drawing import CudaDrawing
from viewgap.splats.cuda.rasteriser import Rasteriser
from viewgap.splats.cuda.schedule import Outcome, Schedule, view_frame
from viewgap.splats.cuda.stages import STAGES, load_kernel
from viewgap.splats.cuda.streaming import with_photos_on
from viewgap.splats.drawing import Activated, Drawing, Shot
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.memory import SMALLER

FIRST_CAPACITY = 2**12
HEADROOM = 1.25
MAX_PAIRS = 2**30


class CudaBackend(Backend):
    name = "cuda"
    takes_unread = True

    def __init__(self, card: Device | None = None) -> None:
        self._card = card or Device()
        self.device, self.device_name = self._card.torch_device, self._card.name
        self._capacity = FIRST_CAPACITY
        # A card that cannot run the kernels should say so now, while another back end can step in.
        for kernels in STAGES.values():
            load_kernel(self._card, kernels[0])

    def render(
        self,
        gaussians: Gaussians,
        camera: Camera,
        conventions: RenderConventions,
        sh_degree: int,
        depth: bool = False,
    ) -> Rendering:
        return self._blend(gaussians, Shot(camera, conventions, sh_degree, depth)).rendering(camera)

    def draw(self, gaussians: Activated, shot: Shot) -> Drawing:
        # The kernels read a quaternion in one load, and a view may start anywhere.
        if gaussians.quats.data_ptr() % 16:
            gaussians = gaussians._replace(quats=gaussians.quats.clone())
        centres = gaussians.means.new_empty(len(gaussians.means), 2)
        radii = torch.empty_like(centres, dtype=torch.int32)
        rasteriser = self._blend(gaussians, shot, centres, radii)
        return CudaDrawing(rasteriser, gaussians, shot.camera, centres, radii)

    def _red_gradients(
        self, gaussians: Gaussians, camera: Camera, rules: RenderConventions, by_colour: Tensor
    ) -> Tensor:
        rasteriser = self._blend(gaussians, Shot(camera, rules, 0, depth=False))
        sums, size = rasteriser.new_sums(any_loss=True), by_colour.abs().sum()
        rasteriser.blend_backward(Blended(by_colour), False, sums, size)
        return sums[:, RED_SUM].float() / FIXED_ONE * size

    def _blend(
        self, gaussians: Gaussians | Activated, shot: Shot, *footprints: Tensor
    ) -> Rasteriser:
        sh_degree = NOT_HARMONICS if shot.sh_degree is None else shot.sh_degree
        while True:
            frame = view_frame(shot.camera, shot.conventions, sh_degree)
            schedule = Schedule(self._card, [frame], shot.unread.values if shot.unread else None)
            room = ([shot.camera], self._capacity, shot.depth)
            rasteriser = Rasteriser(self._card, schedule, gaussians, *room)
            key = rasteriser.key(*schedule.sources, *footprints)
            self._card.repeat(partial(_claim, schedule, rasteriser, footprints), (0, key))
            # Asking now leaves the host free while the card shades, sorts and blends.
            outcome = schedule.outcome()
            if shot.unread:
                shot.unread.check()
            if self._finished(outcome):
                self._card.repeat(partial(_draw, rasteriser, shot.depth), (1, key))
                return rasteriser
            del rasteriser

    def gradients(self, state: TrainingState, step: Step) -> tuple[float, Gaussians]:
        # The kernels do their own dropout.
        return self._gradients(state, step)

    def _gradients(self, state: TrainingState, step: Step) -> tuple[float, Gaussians]:
        gradients = replace(state.gaussians, filter_3d=None).map(torch.empty_like)
        losses: list[float] = []
        steps = next(with_photos_on(self.device, [replace(step, virtual_view=None)]))
        while not losses:
            outcome = Batch(self._card, state, steps, self._capacity).write_gradients(gradients)
            losses = self._finished(outcome)
        return losses[0], gradients

    def apply(self, state: TrainingState, gradients: Gaussians, rates: Rates) -> None:
        apply_adam(state, gradients, rates)

    def train(self, state: TrainingState, steps: Sequence[Step]) -> list[float]:
        return self.train_while(state, steps, lambda: None)

    def train_while(
        self, state: TrainingState, steps: Sequence[Step], meanwhile: Callable[[], None]
    ) -> list[float]:
        losses: list[float] = []
        for part in with_photos_on(self.device, steps):
            while part:
                outcome = Batch(self._card, state, part, self._capacity).train(meanwhile)
                done = self._finished(outcome)
                losses += done
                part = part[len(done) :]
        return losses

    def _finished(self, outcome: Outcome) -> list[float]:
        """The losses of the steps that had room. Makes room for the next one, if it had none."""
        losses, pairs = outcome
        if pairs > MAX_PAIRS:
            raise ViewgapError(
                f"The Gaussians overlap {pairs:,} tiles in one view, and the limit is "
                f"{MAX_PAIRS:,}. {SMALLER}, or check that the model's scales are logarithms."
            )
        if pairs > self._capacity:
            self._capacity = min(int(HEADROOM * pairs), MAX_PAIRS)
        return losses


def _claim(schedule: Schedule, rasteriser: Rasteriser, footprints: Sequence[Tensor]) -> None:
    schedule.begin_step()
    rasteriser.project(*footprints)
    rasteriser.claim()


def _draw(rasteriser: Rasteriser, depth: bool) -> None:
    rasteriser.shade()
    rasteriser.sort()
    rasteriser.blend(depth)
