"""A method that saves a model of its own, and is given a back end."""

from collections.abc import Iterator
from contextlib import contextmanager

from viewgap.evaluation.arm import Subject, Target, environment_of
from viewgap.methods.base import Context, Method
from viewgap.results.folder import ResultFolder
from viewgap.results.records import SavedModel
from viewgap.spec.progress import Progress
from viewgap.splats.backend import Backend
from viewgap.study.options import TrainingOptions
from viewgap.study.trainers.base import Trainer


class BuiltInTrainer(Trainer):
    backend: Backend
    knows_targets = False

    def __init__(self, options: TrainingOptions, method: Method) -> None:
        super().__init__(options, method.settings, rasterises=True)
        self._method = method

    def train(self, target: Target, folder: ResultFolder, progress: Progress) -> SavedModel:
        folder.work.mkdir(parents=True, exist_ok=True)
        context = Context(folder.work, self.backend, progress)
        model, training = self._method.fit(self._scene(target), context)
        return self._saved(target, folder, model.save(folder.path), training)

    @contextmanager
    def open(
        self, saved: SavedModel, target: Target, folder: ResultFolder, progress: Progress
    ) -> Iterator[Subject]:
        model = self._method.load(folder.path, Context(folder.work, self.backend, progress))
        yield Subject(model, saved.method, environment_of(self.backend), model.sh_degree)
