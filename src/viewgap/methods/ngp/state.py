"""Everything that training changes: one step of it, and its checkpoints."""

from collections.abc import Iterator
from contextlib import suppress
from math import sqrt
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from viewgap.methods.checkpoints import Checkpoints
from viewgap.methods.ngp.archive import read_archive
from viewgap.methods.ngp.field import Parameters
from viewgap.methods.ngp.launcher import ADAM_BETAS
from viewgap.methods.ngp.rays import Rays
from viewgap.methods.ngp.volume import Volume
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record, tell_damaged

FIRST_SAMPLES_PER_RAY = 256
MIN_INTERVAL_S = 10.0


class Outcome(NamedTuple):
    errors: Tensor
    """(R, 3), and zero for a ray that did not fit."""
    fitted: Tensor
    """The number of rays that did."""
    samples: Tensor
    """The room that all the rays asked for."""


class TrainingState:
    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self.gradients = volume.field.zero_gradients()
        self.first_moments = Parameters(*map(torch.zeros_like, volume.field.parameters))
        self.second_moments = Parameters(*map(torch.zeros_like, volume.field.parameters))
        self.steps_done = 0
        self.seconds = 0.0
        self.rays = volume.recipe.samples // FIRST_SAMPLES_PER_RAY
        """How many the next steps take."""

    def find_gradients(self, rays: Rays, colours: Tensor, backgrounds: Tensor) -> Outcome:
        """The loss is half the mean squared error, as smooth L1 is for errors within 1."""
        volume, room = self.volume, self.volume.recipe.samples
        samples = volume.sample(rays, room)
        seen = volume.field.evaluate(samples.points, rays.harmonics, samples.owners)
        blend = volume.blend(samples, seen.logits)
        fits = samples.ends[:, None] <= room
        errors = (torch.addcmul(blend.colours, blend.transmittance, backgrounds) - colours) * fits
        fitted = fits.sum().clamp(min=1)
        by_pixels = errors / (3 * fitted)
        by_logits = volume.blend_backward(samples, seen.logits, blend, backgrounds, by_pixels)
        volume.field.backward(samples.points, seen, by_logits, self.gradients)
        return Outcome(errors, fitted, samples.ends[-1])

    def apply_gradients(self) -> None:
        """Update every parameter with Adam, clear the gradients, and count the step."""
        self.steps_done += 1
        first, second = (1 - beta**self.steps_done for beta in ADAM_BETAS)
        sizes = self.volume.recipe.rate_at(self.steps_done) / first, 1 / sqrt(second)
        groups = (self.volume.field.parameters, self.first_moments, self.second_moments)
        for kernel, values, *others in zip(
            ("adam_table", "adam_weights"), *groups, self.gradients, strict=True
        ):
            self.volume.launch(kernel, values.numel(), values, *others, *sizes)


class _Counters(Record):
    steps_done: int
    seconds: float
    rays: int


def arrays_of(state: TrainingState) -> Iterator[ArrayLike]:
    yield [state.steps_done, state.seconds, state.rays]
    yield from (tensor.cpu().numpy() for tensor in _tensors(state).values())


def size_of(state: TrainingState) -> int:
    return sum(tensor.nbytes for tensor in _tensors(state).values())


def restore(state: TrainingState, saves: Checkpoints) -> bool:
    """False if there is no whole checkpoint. The state is then of no use."""
    if arrays := saves.load():
        steps_done, state.seconds, rays = arrays[0].tolist()
        state.steps_done, state.rays = int(steps_done), int(rays)
        for tensor, array in zip(_tensors(state).values(), arrays[1:], strict=True):
            tensor.copy_(torch.from_numpy(array))
        return True
    # Release 0.1 wrote an archive, which has checksums of its own.
    if (archive := saves.path.with_suffix(".npz")).exists():
        with suppress(ViewgapError):
            saved = read_archive(archive, _Counters, _tensors(state))
            state.steps_done, state.seconds, state.rays = dict(saved).values()
            return True
        tell_damaged(archive)
    return False


def _tensors(state: TrainingState) -> dict[str, Tensor]:
    occupancy = state.volume.occupancy
    tensors = {"peaks": occupancy.peaks, "occupied": occupancy.occupied}
    groups = (state.volume.field.parameters, state.first_moments, state.second_moments)
    for order, group in enumerate(groups):
        tensors |= {f"table_{order}": group.table, f"weights_{order}": group.weights}
    return tensors
