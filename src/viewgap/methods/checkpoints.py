"""Checkpoints: NumPy arrays one after another, between the model's key and a checksum."""

import logging
import zlib
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import chain
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from viewgap.methods.base import Context
from viewgap.spec.files import atomic_write

log = logging.getLogger(__name__)

MAX_TIME_SHARE = 0.02
BYTES_A_SECOND = 1e9
"""About the most that a save reaches. It foretells the cost of one that is larger than the last."""


class Checkpoints:
    """Saves as often as it can while costing only a small share of the time."""

    def __init__(self, context: Context, min_interval_s: float) -> None:
        self.path = context.work / "checkpoint.npy"
        self._title = f"viewgap.checkpoint 2 {context.key}"
        self._min_interval_s, self._saved_at, self._cost_s = min_interval_s, monotonic(), 0.0

    def save_if_due(self, arrays: Iterable[ArrayLike], size: int) -> None:
        """`arrays`, of about `size` bytes, is taken one at a time, and only if a save is due."""
        cost_s = max(self._cost_s, size / BYTES_A_SECOND)
        if monotonic() - self._saved_at >= max(self._min_interval_s, cost_s / MAX_TIME_SHARE):
            self.save(arrays)

    def save(self, arrays: Iterable[ArrayLike]) -> None:
        began, checksum = monotonic(), 0
        with atomic_write(self.path) as file:
            for array in map(np.asarray, chain([self._title], arrays)):
                np.save(file, array)
                checksum = _checksum(array, checksum)
            np.save(file, checksum)
        self._saved_at = monotonic()
        self._cost_s = self._saved_at - began

    def load(
        self, trust_untitled: Callable[[list[NDArray[Any]]], bool] = lambda _: False
    ) -> list[NDArray[Any]] | None:
        """The arrays, unless they are damaged or of another model.

        Release 0.1 wrote neither key nor checksum, so the caller must judge those.
        """
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file:
                arrays = [np.load(file) for _ in iter(lambda: file.peek(1), b"")]
            if arrays[0].dtype.kind != "U" and trust_untitled(arrays):
                return arrays
            title, *state, checksum = arrays
            if reduce(lambda sum, a: _checksum(a, sum), [title, *state], 0) == checksum.item():
                if title.item() == self._title:
                    return state
                log.warning(
                    "%s is of other settings or rules, so training starts again.", self.path
                )
                return None
        except Exception:  # NumPy raises whatever its header's parser happens to meet.
            pass
        log.warning("%s is damaged or cannot be checked, so training starts again.", self.path)
        return None


def _checksum(array: NDArray[Any], before: int) -> int:
    layout = zlib.crc32(repr((array.shape, array.dtype.str)).encode(), before)
    return zlib.crc32(np.ravel(array).view(np.uint8).data, layout)
