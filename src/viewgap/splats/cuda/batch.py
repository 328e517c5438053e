"""Some training steps with their buffers: the order of the stages within a step."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from viewgap.kernels.device import Device
from viewgap.splats.backend import ScreenGradients, Step, TrainingState
from viewgap.splats.blended import Blended
from viewgap.splats.cuda import constants
from viewgap.splats.cuda.any_loss import AnyLoss
from viewgap.splats.cuda.backlog import Backlog
from viewgap.splats.cuda.loss import Loss, is_weighed
from viewgap.splats.cuda.rasteriser import Rasteriser, image_of
from viewgap.splats.cuda.schedule import Outcome, Schedule, step_frame, virtual_frame
from viewgap.splats.gaussians import Gaussians

# The fixed point has room and digits to spare for the photo's loss at weights between these.
FUSED_WEIGHTS = (2.0**-10, 2.0**4)
# Recording a graph costs about as much as launching this many steps without one.
WORTH_RECORDING = 4
# The host packs the next frames while the card works through these.
FRAMES_AT_ONCE = 16


class _Kind(NamedTuple):
    """Steps of one kind have the same launches, so one graph serves them all."""

    weighed: bool
    densifies: bool
    virtual: bool
    penalised: bool
    """By a view penalty, which leaves every colour a gradient, so that only one step can wait."""
    hosted: tuple[int, int] | None
    """The image's shape, for a step that needs the host on its way and so is launched in parts."""


class Batch:
    """A step's kernels depend on that step alone, so cutting batches never changes a result.

    Adam's steps for colours lag behind within `train`, and only there: it settles them before it
    returns, and before it calls a step's extra loss.
    """

    def __init__(
        self, card: Device, state: TrainingState, steps: Sequence[Step], capacity: int
    ) -> None:
        self._card, self._state, self._steps = card, state, steps
        self._kinds = [_kind(step) for step in steps]
        virtual = [step.virtual_view.camera for step in steps if step.virtual_view]
        cameras = [step.camera for step in steps] + virtual
        self._first = state.steps_done
        self._noisy = any(step.noise.size for step in steps)
        self._schedule = Schedule(card, [bytes(constants.FRAME_BYTES)] * len(steps))
        any_loss = any(kind.hosted for kind in self._kinds)
        room = (cameras, capacity, any_loss)
        self._rasteriser = Rasteriser(card, self._schedule, state.gaussians, *room)
        self._loss = Loss(card, cameras)
        self._sums = self._rasteriser.new_sums(any_loss)
        self._backlog = Backlog(state, self._schedule, carries=bool(virtual))
        self._extra_losses = [0.0] * len(steps)
        if any_loss:
            self._any_loss = AnyLoss(len(self._rasteriser.colour) // 3, card.torch_device)
        if virtual:
            self._virtual_photo = torch.empty_like(self._rasteriser.colour, dtype=torch.uint8)
            frames = [virtual_frame(step, self._virtual_photo) for step in steps]
            self._virtual_frames = self._schedule.upload(frames)
            self._virtual_losses = torch.zeros_like(self._schedule.losses)

    def train(self, meanwhile: Callable[[], None]) -> Outcome:
        """Takes the steps that have room, and counts them in the state, also if a loss raises."""
        first, launchers = self._first, self._launchers()
        for index, kind in enumerate(self._kinds):
            if index % FRAMES_AT_ONCE == 0:
                self._send_frames(index)
            begin, *rest = launchers[kind]
            begin()
            if kind.hosted is None:
                continue
            if self._schedule.halted():
                break
            self._state.steps_done = first + index
            before_loss, join, after_loss = rest
            self._find_any_gradient(index, before_loss, join)
            after_loss()
        self._rasteriser.settle(self._backlog, finished=True)
        meanwhile()
        outcome = self._outcome()
        self._state.steps_done = first + len(outcome.losses)
        return outcome

    def write_gradients(self, out: Gaussians) -> Outcome:
        """Of a batch of one step."""
        (kind,) = self._kinds
        self._send_frames(0)
        self._arrange_step(kind)
        if kind.hosted is None:
            self._rasteriser.blend()
            by, size = self._photo_gradient(kind.weighed), None
        elif self._schedule.halted():
            return self._outcome()
        else:
            self._find_any_gradient(0, partial(self._before_loss, kind), partial(self._join, kind))
            by, size = self._any_loss.gradient(kind.hosted), self._any_loss.size
        screen = self._blend_backward(by, size, kind.densifies)
        self._rasteriser.write_gradients(screen, self._sums, size, out)
        return self._outcome()

    def _send_frames(self, index: int) -> None:
        numbered = enumerate(self._steps[index : index + FRAMES_AT_ONCE], self._first + index + 1)
        count = len(self._state.gaussians)
        self._schedule.fill(index, [step_frame(step, number, count) for number, step in numbered])

    def _launchers(self) -> dict[_Kind, list[Callable[[], None]]]:
        launchers = {}
        for kind, count in Counter(self._kinds).items():
            # Nothing is to be compiled or loaded while a graph is being recorded.
            self._rasteriser.load_kernels(depth=kind.hosted is not None)
            parts = [self._arrange_step, self._before_loss, self._join, self._after_loss]
            launchers[kind] = [
                self._card.recorded(partial(part, kind))
                if count >= WORTH_RECORDING
                else partial(part, kind)
                for part in (parts if kind.hosted else [self._fused_step])
            ]
        return launchers

    def _fused_step(self, kind: _Kind) -> None:
        self._arrange_step(kind)
        seen, unseen = partial(self._learn_from_photo, kind), partial(self._coast, kind)
        # The longer of the two has the first claim on the card.
        longer, shorter = (unseen, seen) if kind.penalised else (seen, unseen)
        with self._card.beside(shorter):
            longer()
        self._add_noise()

    def _learn_from_photo(self, kind: _Kind) -> None:
        self._rasteriser.blend()
        self._learn(self._photo_gradient(kind.weighed), None, kind.densifies)

    def _before_loss(self, kind: _Kind) -> None:
        """The card does this while the host runs the extra loss."""
        assert kind.hosted is not None
        self._rasteriser.blend(depth=True)
        self._any_loss.show(self._rasteriser.blended(kind.hosted))
        self._photo_gradient(kind.weighed)
        self._rasteriser.settle(self._backlog)

    def _join(self, kind: _Kind) -> None:
        assert kind.hosted is not None
        self._any_loss.join(image_of(self._loss.last_gradient, *kind.hosted, 3))

    def _after_loss(self, kind: _Kind) -> None:
        assert kind.hosted is not None
        # Nothing may move until the loss has returned, so coasting starts late.
        with self._card.beside(partial(self._rasteriser.coast, self._backlog)):
            self._learn(self._any_loss.gradient(kind.hosted), self._any_loss.size, kind.densifies)
        self._add_noise()

    def _arrange_step(self, kind: _Kind) -> None:
        """All of a step that comes before its own view is blended."""
        if kind.virtual:
            self._schedule.begin_step(self._virtual_frames)
            self._carry_virtual_view()
            self._schedule.resume_step()
        else:
            self._schedule.begin_step()
        self._arrange()

    def _arrange(self, diffuse: bool = False) -> None:
        self._rasteriser.project()
        with self._card.beside(partial(self._rasteriser.shade, self._backlog, diffuse)):
            self._rasteriser.claim()
            self._rasteriser.sort()

    def _carry_virtual_view(self) -> None:
        rasteriser, schedule = self._rasteriser, self._schedule
        self._arrange(diffuse=True)
        rasteriser.blend()
        self._loss.photograph(schedule, rasteriser.colour)
        rasteriser.shade()
        rasteriser.blend()
        by_colour = self._loss.gradient(schedule, rasteriser.colour, False, self._virtual_losses)
        self._blend_backward(Blended(by_colour), None, densifies=False)
        rasteriser.carry_gradients(self._backlog, self._sums)

    def _photo_gradient(self, weighed: bool) -> Blended:
        return Blended(self._loss.gradient(self._schedule, self._rasteriser.colour, weighed))

    def _find_any_gradient(
        self, index: int, before_loss: Callable[[], None], join: Callable[[], None]
    ) -> None:
        step = self._steps[index]
        before_loss()
        self._any_loss.run(step.extra_loss, step.camera.shape)
        join()
        self._extra_losses[index] = self._any_loss.checked(step.extra_loss, step.camera.shape)

    def _blend_backward(
        self, by: Blended, size: Tensor | None, densifies: bool
    ) -> ScreenGradients | None:
        """Returns the statistics that the sums are to be added to."""
        screen = self._state.screen if densifies else None
        absolute = screen is not None and screen.absolute is not None
        self._rasteriser.blend_backward(by, absolute, self._sums, size)
        return screen

    def _learn(self, by: Blended, size: Tensor | None, densifies: bool) -> None:
        screen = self._blend_backward(by, size, densifies)
        self._rasteriser.update(self._backlog, screen, self._sums, size)

    def _coast(self, kind: _Kind) -> None:
        blocks = constants.COAST_BLOCKS_PER_PROCESSOR
        if kind.penalised:
            blocks = constants.PENALISED_BLOCKS_PER_PROCESSOR
        self._rasteriser.anticipate(self._backlog, blocks)
        self._rasteriser.coast(self._backlog, blocks)

    def _add_noise(self) -> None:
        if self._noisy:
            self._rasteriser.add_noise()

    def _outcome(self) -> Outcome:
        losses, pairs = self._schedule.outcome()
        parts = zip(self._steps, losses, self._extra_losses, strict=False)
        return Outcome([step.weight * loss + extra for step, loss, extra in parts], pairs)


def _kind(step: Step) -> _Kind:
    fused = step.extra_loss is None and FUSED_WEIGHTS[0] <= step.weight <= FUSED_WEIGHTS[1]
    return _Kind(
        is_weighed(step),
        step.densifies,
        step.virtual_view is not None,
        bool(step.view_penalty and step.sh_degree),
        None if fused else step.camera.shape,
    )
