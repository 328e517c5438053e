"""One job: train on one holdout, save the model, render, score and store."""

import logging
from dataclasses import dataclass
from functools import partial

from viewgap.evaluation.arm import Subject, Target, environment_of, score_arm
from viewgap.evaluation.scorer import Scorer
from viewgap.evaluation.splat_file import file_sha256
from viewgap.methods.base import Context, Method, TrainingScene, TrainingView
from viewgap.results.folder import ResultFolder
from viewgap.results.records import MethodRecord, Result, SavedModel
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import Backend

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Job:
    """Each stage leaves a file that marks it as done, so a job may be killed at any moment."""

    target: Target
    settings: MethodSettings
    method: Method
    backend: Backend
    folder: ResultFolder

    def needs_scoring(self, scorer: Scorer) -> bool:
        result = self.folder.finished()
        return result is None or not scorer.agrees_with(result)

    def check_saved_model(self) -> None:
        saved = self.folder.saved_model()
        if saved is None:
            return
        path = self.folder.path / saved.file
        if saved.train != self.target.holdout.train:
            raise ViewgapError(
                f"{path} was trained on other views than this arm's. "
                f"Move {self.folder.path} away to train this arm again."
            )
        if not path.is_file() or file_sha256(path) != saved.method.model_sha256:
            raise ViewgapError(
                f"{path} is missing or has changed since it was trained, so it cannot be scored. "
                f"Put it back, or delete {self.folder.path} to train this arm again."
            )

    def run(self, scorer: Scorer, progress: Progress) -> Result:
        def labelled(task: str, done: int, total: int, note: str = "") -> None:
            progress(f"{self.target.arm}: {task}", done, total, note)

        context = Context(self.folder.work, self.backend, labelled)
        if saved := self.folder.saved_model():
            log.info("%s: scoring the saved model", self.target.arm)
        else:
            saved = self._train(context)
        self.folder.drop_checkpoints()
        # Always the model as it was saved: the scores are then those of the file that users get.
        model = self.method.load(self.folder.path, context)
        subject = Subject(model, saved.method, environment_of(self.backend), model.sh_degree)
        return score_arm(self.target, subject, scorer, self.folder, labelled)

    def _train(self, context: Context) -> SavedModel:
        context.work.mkdir(parents=True, exist_ok=True)
        model, training = self.method.fit(training_scene(self.target), context)
        path = model.save(self.folder.path)
        record = MethodRecord(
            name=self.settings.name,
            seed=self.settings.seed,
            settings=self.method.settings,
            training=training,
            model_sha256=file_sha256(path),
        )
        saved = SavedModel(file=path.name, train=self.target.holdout.train, method=record)
        saved.save(self.folder.trained)
        return saved


def training_scene(target: Target) -> TrainingScene:
    photos = target.photos
    views = tuple(
        TrainingView(name, photos.camera(name), partial(photos.load, name))
        for name in target.holdout.train
    )
    return TrainingScene(views, target.scene.points, photos.settings.background)
