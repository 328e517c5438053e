"""Saving and restoring a training state."""

import logging
from pathlib import Path
from time import monotonic

from torch import Tensor

from viewgap.methods.ngp.archive import read_archive, write_archive
from viewgap.methods.ngp.state import TrainingState
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record

log = logging.getLogger(__name__)

MIN_INTERVAL_S = 10.0
MAX_TIME_SHARE = 0.02


class _Counters(Record):
    steps_done: int
    seconds: float
    rays: int


class Checkpoints:
    """Saves as often as it can while costing only a small share of the time."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "checkpoint.npz"
        self._due = monotonic() + MIN_INTERVAL_S

    def save_if_due(self, state: TrainingState) -> None:
        began = monotonic()
        if began < self._due:
            return
        counters = _Counters(steps_done=state.steps_done, seconds=state.seconds, rays=state.rays)
        write_archive(self._path, counters, _tensors(state))
        ended = monotonic()
        self._due = ended + max(MIN_INTERVAL_S, (ended - began) / MAX_TIME_SHARE)

    def restore(self, state: TrainingState) -> bool:
        """False if there is no whole checkpoint. The state is then of no use."""
        if not self._path.exists():
            return False
        try:
            saved = read_archive(self._path, _Counters, _tensors(state))
        except ViewgapError:
            log.warning("%s is damaged, so this arm starts again.", self._path)
            return False
        state.steps_done, state.seconds, state.rays = saved.steps_done, saved.seconds, saved.rays
        log.info("Continuing from the checkpoint at step %d.", state.steps_done)
        return True


def _tensors(state: TrainingState) -> dict[str, Tensor]:
    occupancy = state.volume.occupancy
    tensors = {"peaks": occupancy.peaks, "occupied": occupancy.occupied}
    groups = (state.volume.field.parameters, state.first_moments, state.second_moments)
    for order, group in enumerate(groups):
        tensors |= {f"table_{order}": group.table, f"weights_{order}": group.weights}
    return tensors
