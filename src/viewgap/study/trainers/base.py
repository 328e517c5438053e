"""What a job needs of any kind of method."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path

import torch
from pydantic import JsonValue

from viewgap.evaluation.arm import Subject, Target
from viewgap.evaluation.trail import file_sha256
from viewgap.methods.base import TrainingScene, TrainingView
from viewgap.protocol.points import starting_points
from viewgap.results.folder import ResultFolder
from viewgap.results.records import MethodRecord, SavedModel, Training
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.splats.backend import Backend
from viewgap.splats.backends import BACKENDS, choose_backend
from viewgap.study.options import TrainingOptions


class Trainer(ABC):
    """Checks its options at once, and starts its back end on first use."""

    knows_targets = True
    """Whether what it saves depends on which views are scored."""

    def __init__(
        self, options: TrainingOptions, settings: dict[str, JsonValue], rasterises: bool
    ) -> None:
        self.options = options
        self.settings = settings
        """Every setting of the method that is in force, defaults included."""
        self.rasterises = rasterises
        if options.backend != "auto" and options.backend not in BACKENDS:
            raise ViewgapError(
                f"There is no back end {options.backend!r}. "
                f"Choose one of: auto, {', '.join(BACKENDS)}."
            )

    @cached_property
    def backend(self) -> Backend | None:
        return choose_backend(self.options.backend) if self.rasterises else None

    @property
    def device(self) -> torch.device:
        """Where scores are computed."""
        if self.backend:
            return self.backend.device
        on_card = self.options.backend != "cpu" and torch.cuda.is_available()
        return torch.device("cuda" if on_card else "cpu")

    @abstractmethod
    def train(self, target: Target, folder: ResultFolder, progress: Progress) -> SavedModel:
        """Leave a model in the folder. It may find what an interrupted attempt left there."""

    @abstractmethod
    def open(
        self, saved: SavedModel, target: Target, folder: ResultFolder, progress: Progress
    ) -> AbstractContextManager[Subject]:
        """The saved model, ready to be scored."""

    def is_intact(self, saved: SavedModel, folder: ResultFolder) -> bool:
        path = folder.path / saved.file
        return path.is_file() and file_sha256(path) == saved.method.model_sha256

    def _scene(self, target: Target) -> TrainingScene:
        """With copies of the arrays: what a method writes into them must not reach the next."""
        photos = target.photos
        views = tuple(
            TrainingView(name, deepcopy(photos.camera(name)), partial(photos.load, name))
            for name in target.holdout.train
        )
        points = starting_points(target.scene, target.holdout, self.options.points)
        return TrainingScene(views, deepcopy(points), photos.settings.background)

    def _training(self, seconds: float) -> Training | None:
        """For a method that does not report on its own fit. None if it has no steps to count."""
        steps = self.settings.get("stop_at") or self.settings.get("steps")
        return Training(steps=steps, seconds=seconds) if isinstance(steps, int) else None

    def _saved(
        self, target: Target, folder: ResultFolder, path: Path, training: Training | None
    ) -> SavedModel:
        record = MethodRecord(
            name=self.options.method.name,
            seed=self.options.method.seed,
            settings=self.settings,
            training=training,
            model_sha256=file_sha256(path) if path.is_file() else None,
        )
        file = path.relative_to(folder.path).as_posix()
        return SavedModel(file=file, train=target.holdout.train, method=record)
