"""Whole steps: the order of the stages, and growing the buffers when a step needs more room."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from viewgap.kernels.device import Device
from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.adam import apply_adam
from viewgap.splats.backend import Backend, Rates, Rendering, Step, TrainingState
from viewgap.splats.cuda.constants import SUM_COUNT
from viewgap.splats.cuda.loss import Loss
from viewgap.splats.cuda.rasteriser import Rasteriser
from viewgap.splats.cuda.schedule import Schedule, step_frame, view_frame
from viewgap.splats.cuda.stages import STAGES, load_kernel
from viewgap.splats.cuda.streaming import with_photos_on
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.memory import SMALLER

FIRST_CAPACITY = 2**12
HEADROOM = 1.25
MAX_PAIRS = 2**30


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, card: Device | None = None) -> None:
        self._card = card or Device()
        self.device, self.device_name = self._card.torch_device, self._card.name
        self._capacity = FIRST_CAPACITY
        # A card that cannot run the kernels should say so now, while another back end can step in.
        for kernels in STAGES.values():
            load_kernel(self._card, kernels[0])

    def render(
        self, gaussians: Gaussians, camera: Camera, conventions: RenderConventions, sh_degree: int
    ) -> Rendering:
        while True:
            schedule = Schedule(self._card, [view_frame(camera, conventions, sh_degree)])
            rasteriser = Rasteriser(self._card, schedule, gaussians, [camera], self._capacity)
            schedule.begin_step()
            rasteriser.project()
            rasteriser.sort()
            rasteriser.blend()
            if self._finished(schedule):
                return rasteriser.rendering(camera)
            del rasteriser

    def gradients(self, state: TrainingState, step: Step) -> tuple[float, Gaussians]:
        gradients = replace(state.gaussians, filter_3d=None).map(torch.empty_like)
        losses: list[float] = []
        steps = next(with_photos_on(self.device, [step]))
        while not losses:
            batch = _Batch(self._card, state, steps, self._capacity)
            batch.write_gradients(gradients)
            losses = self._finished(batch.schedule)
            del batch
        return losses[0], gradients

    def apply(self, state: TrainingState, gradients: Gaussians, rates: Rates) -> None:
        apply_adam(state, gradients, rates)

    def train(self, state: TrainingState, steps: Sequence[Step]) -> list[float]:
        losses: list[float] = []
        for part in with_photos_on(self.device, steps):
            while part:
                batch = _Batch(self._card, state, part, self._capacity)
                self._card.repeat(batch.step, len(part))
                done = self._finished(batch.schedule)
                del batch
                state.steps_done += len(done)
                losses += done
                part = part[len(done) :]
        return losses

    def _finished(self, schedule: Schedule) -> list[float]:
        """The losses of the steps that had room. Makes room for the next one, if it had none."""
        losses, pairs = schedule.outcome()
        if pairs > MAX_PAIRS:
            raise ViewgapError(
                f"The Gaussians overlap {pairs:,} tiles in one view, and the limit is "
                f"{MAX_PAIRS:,}. {SMALLER}, or check that the model's scales are logarithms."
            )
        if pairs > self._capacity:
            self._capacity = min(int(HEADROOM * pairs), MAX_PAIRS)
        return losses


class _Batch:
    """Some steps with their buffers. Each call launches the next step."""

    def __init__(
        self, card: Device, state: TrainingState, steps: Sequence[Step], capacity: int
    ) -> None:
        self._card, self._state = card, state
        cameras = [step.camera for step in steps]
        count, first = len(state.gaussians), state.steps_done + 1
        frames = [step_frame(step, number, count) for number, step in enumerate(steps, first)]
        self._noisy = any(step.noise.size for step in steps)
        self.schedule = Schedule(card, frames)
        self._rasteriser = Rasteriser(card, self.schedule, state.gaussians, cameras, capacity)
        self._loss = Loss(card, cameras)
        self._sums = self.schedule.control.new_zeros(count, SUM_COUNT)

    def step(self) -> None:
        self.schedule.begin_step()
        self._rasteriser.project()
        with self._card.beside(lambda: self._rasteriser.coast(self._state)):
            self._blend_and_back()
            self._rasteriser.update(self._state, self._sums)
        if self._noisy:
            self._rasteriser.add_noise()

    def write_gradients(self, out: Gaussians) -> None:
        self.schedule.begin_step()
        self._rasteriser.project()
        self._blend_and_back()
        self._rasteriser.write_gradients(self._state.screen, self._sums, out)

    def _blend_and_back(self) -> None:
        self._rasteriser.sort()
        self._rasteriser.blend()
        by_colour = self._loss.gradient(self.schedule, self._rasteriser.colour)
        self._rasteriser.blend_backward(by_colour, self._state.screen, self._sums)
