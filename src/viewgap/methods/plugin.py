"""The short way to write a method: fit, and return a function from a camera to an image."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from viewgap.methods.base import TrainingScene
from viewgap.scene.model import Camera
from viewgap.spec.files import Record
from viewgap.spec.progress import Progress

Renderer = Callable[[Camera], ArrayLike]
"""Gives (height, width, 3) RGB as an array or tensor: uint8, or floats from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Task(TrainingScene):
    """One arm, as a method sees it."""

    targets: tuple[Camera, ...]
    """The cameras that will be rendered. Their photos are never given."""
    seed: int
    work: Path
    """A folder for checkpoints. It outlives a killed fit, and goes once the renders are saved."""
    progress: Progress


class Plugin(Record):
    """A method. Its fields, each with a default, are its settings: `--set` changes them.

    `--steps` and `--stop-at` set the fields `steps` and `stop_at`, and are refused without them.
    """

    @abstractmethod
    def fit(self, task: Task) -> Renderer:
        """Learn from the task's views. It is called once for each arm, on a new instance."""
