"""The folders of a study and of its jobs. Several processes may use them at once."""

import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from viewgap.results.folder import ResultFolder
from viewgap.results.ownership import locked, require_unused
from viewgap.results.records import Result
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Document


class StudyMark(Document):
    format: Literal["viewgap.study"] = "viewgap.study"
    version: Literal[1] = 1


class ModelFolder(ResultFolder):
    """A job's model. Its scores are elsewhere, so its mark must not look like an unscored arm's."""

    @property
    def trained(self) -> Path:
        return self.path / "model.json"


@dataclass(frozen=True)
class JobFolder:
    """One model, its log, and a result for each part that it plays in the experiments."""

    path: Path

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def model(self) -> ModelFolder:
        return ModelFolder(self.path / "model")

    def scores(self, name: str) -> ResultFolder:
        return ResultFolder(self.path / name)

    def finished(self, name: str) -> Result | None:
        """A damaged result counts as none, and so is made again."""
        try:
            return self.scores(name).finished()
        except ViewgapError:
            return None

    def results(self) -> Iterator[tuple[ResultFolder, Result]]:
        """All that are finished, whichever study file asked for them."""
        for path in sorted(self.path.glob("*/")):
            if result := self.finished(path.name):
                yield ResultFolder(path), result

    def drop_model(self) -> None:
        # The mark goes first, so that half a model is never taken for a whole one.
        self.model.trained.unlink(missing_ok=True)
        if self.model.path.exists():
            shutil.rmtree(self.model.path)


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def mark(self) -> Path:
        return self.path / "study.json"

    @property
    def executor(self) -> Path:
        return self.path / "executor"

    def job(self, key: str, title: str) -> JobFolder:
        """The key alone finds a job. The title is for whoever looks through the folders."""
        name = self._job_names.get(key) or f"{re.sub(r'[^A-Za-z0-9+]+', '-', title)[:80]}-{key}"
        return JobFolder(self._jobs / name.lstrip("-"))

    def had(self, key: str) -> bool:
        """Whether the job had been begun when the folder was first read."""
        return key in self._job_names

    def check(self) -> None:
        """Raise unless the folder is new, empty or a study's."""
        try:
            require_unused(self.path)
        except ViewgapError:
            if not self.mark.exists():
                raise
            StudyMark.load(self.mark)

    def claim(self) -> None:
        self.check()
        with self.reporting():
            if not self.mark.exists():
                StudyMark().save(self.mark)

    def reporting(self) -> AbstractContextManager[None]:
        """Wait for the right to write what is not a job's."""
        return locked(self.path, wait=True, own=(".", "tables", "figures"))

    @cached_property
    def _jobs(self) -> Path:
        return self.path.absolute() / "jobs"

    @cached_property
    def _job_names(self) -> dict[str, str]:
        return {path.name.rpartition("-")[2]: path.name for path in sorted(self._jobs.glob("*"))}
