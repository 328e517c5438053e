"""A plug-in: it renders its targets straight after its fit, and needs no rasteriser."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from time import monotonic

from viewgap.evaluation.arm import Subject, Target, versions
from viewgap.methods.plugin import Plugin, Task
from viewgap.methods.registry import package_of
from viewgap.methods.renders import RENDERS_FILE, ArchivedRenders, save_renders
from viewgap.results.folder import ResultFolder
from viewgap.results.records import Environment, SavedModel
from viewgap.spec.overrides import flattened
from viewgap.spec.progress import Progress
from viewgap.study.options import TrainingOptions
from viewgap.study.trainers.base import Trainer


class PluginTrainer(Trainer):
    def __init__(self, options: TrainingOptions, plugin: Plugin) -> None:
        settings = flattened(plugin.model_dump(mode="json"))
        if package := package_of(options.method.name):
            settings["(package)"] = package
        super().__init__(options, settings, rasterises=False)
        self._plugin = plugin

    def train(self, target: Target, folder: ResultFolder, progress: Progress) -> SavedModel:
        folder.work.mkdir(parents=True, exist_ok=True)
        scene = self._scene(target)
        task = Task(
            views=scene.views,
            points=scene.points,
            background=scene.background,
            targets=tuple(deepcopy(target.photos.camera(name)) for name in target.holdout.test),
            seed=self.options.method.seed,
            work=folder.work,
            progress=progress,
        )
        started = monotonic()
        # A copy, since what it keeps of one arm's photos is held out in the other.
        render = self._plugin.model_copy(deep=True).fit(task)
        training = self._training(monotonic() - started)
        save_renders(folder.path / RENDERS_FILE, render, task)
        return self._saved(target, folder, folder.path / RENDERS_FILE, training)

    @contextmanager
    def open(
        self, saved: SavedModel, target: Target, folder: ResultFolder, progress: Progress
    ) -> Iterator[Subject]:
        model = ArchivedRenders(folder.path / saved.file)
        environment = Environment(backend=None, device=self.device.type, versions=versions())
        yield Subject(model, saved.method, environment, sh_degree=None)
