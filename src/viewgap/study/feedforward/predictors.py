"""Any method, as something that goes from two photos to renders."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import torch
from PIL import Image
from pydantic import JsonValue

from viewgap.evaluation import trail
from viewgap.evaluation.arm import Target
from viewgap.methods.feedforward.driver import Driver
from viewgap.methods.feedforward.export import blank_png
from viewgap.methods.feedforward.models import MODELS
from viewgap.methods.plugin import Renderer, Task
from viewgap.methods.renders import RENDERS_FILE
from viewgap.protocol.holdout import Holdout, MatchedPair, Rule, SceneIdentity, Split
from viewgap.results.folder import ResultFolder
from viewgap.scene.model import Scene, View
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.spec.settings import PhotoSettings
from viewgap.study.options import TrainingOptions
from viewgap.study.trainers import make_trainer


class Predictor(Protocol):
    settings: dict[str, JsonValue]
    backend: str | None
    device: torch.device
    """Where scores are computed."""

    def predict(self, tasks: Sequence[Task], batch: Path, progress: Progress) -> Iterator[Renderer]:
        """For each task, what renders its targets. `batch` is for work on all of them at once."""


def make_predictor(options: TrainingOptions) -> Predictor:
    """Raises at once if anything in the options is wrong."""
    if options.command is not None or options.method.name not in MODELS:
        return Trained(options)
    if options.backend != "auto":
        raise ViewgapError(f"{options.method.name} has a rasteriser of its own. Drop --backend.")
    return Driver(options.method)


class Trained:
    """A method of `run`'s. It gets a scene of its own, in which the targets' photos are blank."""

    def __init__(self, options: TrainingOptions) -> None:
        self._trainer = trainer = make_trainer(options)
        self.settings, self.device = trainer.settings, trainer.device
        self.backend = None if trainer.backend is None else trainer.backend.name

    def predict(self, tasks: Sequence[Task], batch: Path, progress: Progress) -> Iterator[Renderer]:
        for task in tasks:
            folder, target = ResultFolder(task.work), _as_arm(task, task.work / "scene")
            saved = self._trainer.train(target, folder, task.progress)
            with _unaudited(), self._trainer.open(saved, target, folder, task.progress) as subject:
                renders = subject.model.render(task.targets, subject.sh_degree)
                images = {at: image for at, (image, _) in zip(task.targets, renders, strict=True)}
            yield images.__getitem__
            folder.drop_checkpoints()
            shutil.rmtree(target.scene.root)
            (task.work / RENDERS_FILE).unlink(missing_ok=True)  # The case has them now.


def _as_arm(task: Task, root: Path) -> Target:
    if root.exists():
        shutil.rmtree(root)
    root.mkdir(parents=True)
    train = [f"context_{rank}.png" for rank in range(len(task.views))]
    test = [f"target_{rank:05}.png" for rank in range(len(task.targets))]
    for name, view in zip(train, task.views, strict=True):
        Image.fromarray(view.load()).save(root / name, compress_level=1)
    for name, camera in zip(test, task.targets, strict=True):
        (root / name).write_bytes(blank_png(camera.width, camera.height))
    cameras = (*(view.camera for view in task.views), *task.targets)
    views = [View(n, at, photo=root / n) for n, at in zip(train + test, cameras, strict=True)]
    scene = Scene("context", root, tuple(views), root, photo_folder=root)
    holdout = Holdout(train=tuple(train), test=tuple(test))
    split = Split(
        scene=SceneIdentity(name=scene.name, fingerprint=""),
        rule=Rule(name="holdout", axis=(0, 1, 0)),
        arms=MatchedPair(interp=holdout, extrap=holdout),
        centres={view.name: tuple(view.camera.centre) for view in views},
    )
    photos = Photos(scene, PhotoSettings(background=task.background))
    return Target(scene, photos, split, "interp", "all")


@contextmanager
def _unaudited() -> Iterator[None]:
    """A command need not prove which views it used, since its scene has no others."""
    logger = logging.getLogger(trail.__name__)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
