"""The folder that `run` and `study` write into. Several processes may use it at once.

A run's own two jobs are in `interp` and `extrap`, and every other job is under `jobs`.
"""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from viewgap.protocol.holdout import ARMS, ArmName
from viewgap.results.arm import Arm
from viewgap.results.cameras import CAMERAS
from viewgap.results.folder import REFERENCE, STUDY_MARK, ModelFolder, ResultFolder
from viewgap.results.ownership import locked, require_unused
from viewgap.results.records import RunRecord
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Document


class StudyMark(Document):
    format: Literal["viewgap.study"] = "viewgap.study"


@dataclass(frozen=True)
class JobFolder:
    """One model, its log, and a result for each arm that it is scored as."""

    path: Path
    own: tuple[Arm, Path] | None = None
    """For a job of a run: its arm, and the folder that holds both its model and that result."""

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def model(self) -> ModelFolder:
        return (
            ModelFolder(self.own[1]) if self.own else ModelFolder(self.path / "model", STUDY_MARK)
        )

    def scores(self, arm: Arm) -> ResultFolder:
        is_own = self.own and self.own[0].key == arm.key
        return ResultFolder(self.model.path if is_own else self.path / arm.key)

    def all_scores(self) -> list[ResultFolder]:
        """Whichever study asked for them."""
        return [ResultFolder(path) for path in (self.model.path, *sorted(self.path.glob("*-*/")))]

    def drop_model(self) -> None:
        """A run's own models always stay."""
        if self.own is None:
            self.model.drop()

    def lock(self, wait: bool = False) -> AbstractContextManager[None]:
        if self.own is None:
            return locked(self.path, wait)
        name, own = f".{self.own[0].name}.lock", f"{self.own[0].name}/**"
        return locked(self.model.path.parent, wait, (own, f"jobs/{self.path.name}/**"), name)


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    @property
    def run(self) -> Path:
        return self.path / "run.json"

    @property
    def split(self) -> Path:
        return self.path / "split.json"

    @property
    def cameras(self) -> Path:
        return self.path / CAMERAS

    @property
    def study(self) -> Path:
        return self.path / "study.json"

    @property
    def executor(self) -> Path:
        return self.path / "executor"

    @property
    def reference(self) -> Path:
        """The reference models of `--explain`."""
        return self.path.absolute() / REFERENCE

    @property
    def demo_scene(self) -> Path:
        return self.path / "demo-scene"

    def arm(self, name: ArmName) -> Path:
        return self.path / name

    def arm_holds_work(self, name: ArmName) -> bool:
        path = self.arm(name)
        return ModelFolder(path).holds_work() or ResultFolder(path).result.exists()

    def job(self, key: str, title: str) -> JobFolder:
        """The key alone finds a job. The title is for whoever looks through the folders."""
        name = self._job_names.get(key) or f"{re.sub(r'[^A-Za-z0-9+]+', '-', title)[:80]}-{key}"
        return JobFolder(self._jobs / name.lstrip("-"))

    def had(self, key: str) -> bool:
        """Whether the job had a folder under `jobs` when that was first read."""
        return key in self._job_names

    def check(self) -> None:
        """Raise unless the folder is new, empty or ours."""
        try:
            require_unused(self.path, besides=self.demo_scene)
        except ViewgapError:
            # Another process may have begun since, and a damaged record is known by its work.
            if self.run.exists() and not any(map(self.arm_holds_work, ARMS)):
                RunRecord.load(self.run)
            elif self.study.exists() and not self._jobs.exists():
                StudyMark.load(self.study)
            elif not (self.run.exists() or self.study.exists()):
                raise

    def lock(self, wait: bool = False) -> AbstractContextManager[None]:
        """The right to write what is not a job's."""
        return locked(self.path, wait, own=(".", "tables", "figures", "demo-scene/**"))

    @cached_property
    def _jobs(self) -> Path:
        return self.path.absolute() / "jobs"

    @cached_property
    def _job_names(self) -> dict[str, str]:
        return {path.name.rpartition("-")[2]: path.name for path in sorted(self._jobs.glob("*"))}
