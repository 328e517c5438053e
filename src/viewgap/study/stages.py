"""Train on one holdout, save the model, render, score and store: all of a run's or study's work."""

import logging
from dataclasses import dataclass

from viewgap.evaluation.arm import Target, score_arm
from viewgap.evaluation.scorer import Scorer
from viewgap.results.folder import ResultFolder
from viewgap.results.records import Result
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.study.trainers import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Stages:
    """Each stage leaves a file that marks it as done, so a job may be killed at any moment."""

    target: Target
    trainer: Trainer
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
        if not self.trainer.is_intact(saved, self.folder):
            raise ViewgapError(
                f"{path} is missing or has changed since it was trained, so it cannot be scored. "
                f"Put it back, or delete {self.folder.path} to train this arm again."
            )

    def run(self, scorer: Scorer, progress: Progress, into: ResultFolder | None = None) -> Result:
        """The scores go beside the model, unless `into` is another folder for them."""

        def labelled(task: str, done: int, total: int, note: str = "") -> None:
            progress(f"{self.target.arm}: {task}", done, total, note)

        if saved := self.folder.saved_model():
            log.info("%s: scoring the saved model", self.target.arm)
        else:
            saved = self.trainer.train(self.target, self.folder, labelled)
            saved.save(self.folder.trained)
        self.folder.drop_checkpoints()
        # Always the model as it was saved: the scores are then those of the file that users get.
        with self.trainer.open(saved, self.target, self.folder, labelled) as subject:
            return score_arm(self.target, subject, scorer, into or self.folder, labelled)
