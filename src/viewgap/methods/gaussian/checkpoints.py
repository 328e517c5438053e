"""Saving and restoring a training state, as NumPy arrays one after another in one file."""

import logging
from pathlib import Path
from time import monotonic
from typing import BinaryIO

import numpy as np
import torch

from viewgap.spec.files import atomic_write
from viewgap.splats.backend import ScreenGradients, TrainingState
from viewgap.splats.gaussians import PARAMETERS, Gaussians

log = logging.getLogger(__name__)

MIN_INTERVAL_S = 5.0
MAX_TIME_SHARE = 0.02


class Checkpoints:
    """Saves as often as it can while costing only a small share of the time."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "checkpoint.npy"
        self._due = monotonic() + MIN_INTERVAL_S

    def save_if_due(self, state: TrainingState, seconds: float) -> None:
        began = monotonic()
        if began < self._due:
            return
        groups = (state.gaussians, state.first_moments, state.second_moments)
        tensors = [tensor for group in groups for tensor in group.parameters()]
        optional = (state.gaussians.filter_3d, state.screen.absolute)
        with atomic_write(self._path) as file:
            np.save(file, [state.steps_done, seconds])
            for tensor in (*tensors, state.screen.norm, state.screen.views, *optional):
                np.save(file, [] if tensor is None else tensor.cpu().numpy())
        ended = monotonic()
        self._due = ended + max(MIN_INTERVAL_S, (ended - began) / MAX_TIME_SHARE)

    def load(self, device: torch.device) -> tuple[TrainingState, float] | None:
        """The saved state and the seconds of training behind it, if there is one."""
        if not self._path.exists():
            return None
        try:
            with self._path.open("rb") as file:
                return _read(file, device)
        except (ValueError, EOFError):
            log.warning("%s is damaged, so this arm starts again.", self._path)
            return None


def _read(file: BinaryIO, device: torch.device) -> tuple[TrainingState, float]:
    def tensor() -> torch.Tensor:
        return torch.from_numpy(np.load(file)).to(device)

    def group() -> Gaussians:
        return Gaussians(*(tensor() for _ in PARAMETERS))

    steps_done, seconds = np.load(file)
    gaussians, first, second = group(), group(), group()
    norm, views = tensor(), tensor()
    gaussians.filter_3d, absolute = (t if len(t) else None for t in (tensor(), tensor()))
    screen = ScreenGradients(norm, absolute, views)
    return TrainingState(gaussians, first, second, screen, int(steps_done)), float(seconds)
