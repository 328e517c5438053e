"""The jobs that some experiments need, each once, and where each is stored."""

import pickle
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path

from viewgap.methods.base import Method
from viewgap.methods.registry import make_method
from viewgap.metrics.scoring import Scoring
from viewgap.protocol.holdout import ARMS, Split
from viewgap.results.arm import Arm
from viewgap.results.identity import change, run_identity
from viewgap.results.output import OutputFolder, StudyMark
from viewgap.results.records import MethodRecord, RunRecord, ScoringRecord
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Document, load_or_redo, sha256_of
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import Backend
from viewgap.splats.backends import check_backend, choose_backend
from viewgap.study.executors.settings import ExecutorSettings
from viewgap.study.job import SceneJob, arm_label
from viewgap.study.scene import StudyScene, reopened
from viewgap.study.summary import JobList, ListedJob, State

MOST_JOBS = 100_000
KEY_DIGITS = 16


class Plan:
    def __init__(
        self, folder: OutputFolder, backend: str, executor: ExecutorSettings | None
    ) -> None:
        """Without an executor, the jobs run in this process."""
        check_backend(backend)
        self.folder, self.executor, self.asked_backend = folder, executor, backend
        self.scenes: dict[StudyScene, list[SceneJob]] = {}
        """Each with the jobs that it is the first to need. They run together."""
        self.run: tuple[RunRecord, Split] | None = None
        """The run whose two jobs are in the folder's `interp` and `extrap`."""
        self.unsaved: dict[Path, Document] = {folder.study: StudyMark()} if executor else {}
        """What marks the folder as this plan's, once every check has passed."""
        self._methods: dict[str, Method] = {}
        self._jobs: dict[str, SceneJob] = {}
        if executor and folder.split.exists() and (run := load_or_redo(RunRecord, folder.run)):
            split = load_or_redo(Split, folder.split)
            self.run = (run, split) if split else None

    @property
    def jobs(self) -> list[SceneJob]:
        return [job for jobs in self.scenes.values() for job in jobs]

    def method_of(self, asked: MethodSettings) -> Method:
        # Only a command's settings hold the seed, and checking a method's takes milliseconds.
        key = asked.model_dump_json(exclude=None if asked.command else {"seed"})
        key += "".join(own.sha256 + own.load().model_dump_json() for own in asked.own.values())
        if key not in self._methods:
            self._methods[key] = make_method(asked)
            if self.executor:
                pickle.dumps(asked)  # What cannot be sent to a worker is refused now.
        return self._methods[key]

    def wanted(self, scene: StudyScene, asked: MethodSettings) -> MethodRecord:
        method = self.method_of(asked)
        return scene.wanted(asked, method, self.backend_name if method.rasterises else None)

    def add(
        self, experiment: str, scene: StudyScene, arms: Iterable[Arm], asked: MethodSettings
    ) -> None:
        wanted, knows_targets = self.wanted(scene, asked), self.method_of(asked).knows_targets
        inputs = wanted.inputs
        assert inputs is not None
        # Of the settings in force, so that spelling out a default makes no new job.
        options = (inputs.photo_settings.model_dump(), inputs.points, inputs.backend)
        how = sha256_of(asked.name, asked.seed, wanted.settings, *options)
        if inputs.frame or inputs.masked:
            how = sha256_of(how, str(inputs.frame), inputs.masked)
        for arm in arms:
            targets = sha256_of(arm.holdout.test) if knows_targets else ""
            parts = scene.address.sha256 + arm.train_sha256 + targets + how
            key = _key(parts + (inputs.code_sha256 or ""))
            if key not in self._jobs:
                if len(self._jobs) == MOST_JOBS:
                    raise ViewgapError(f"it makes over {MOST_JOBS:,} jobs. Divide the study.")
                # Release 0.1 left the code out of its keys.
                stored = _key(parts) if self.folder.had(_key(parts)) else key
                folder = self.folder.job(stored, f"{asked.scene} {asked.name}")
                if own := self._in_run(scene, wanted, arm, knows_targets, self.folder.had(stored)):
                    folder = replace(folder, own=(own, self.folder.arm(own.name)))
                opener = partial(reopened, scene.address) if self.executor else lambda: scene.photos
                self._jobs[key] = SceneJob(
                    key=key,
                    wanted=wanted,
                    open_photos=opener,
                    asked=asked,
                    inputs=inputs,
                    folder=folder,
                )
                self.scenes.setdefault(scene, []).append(self._jobs[key])
            self._jobs[key].arms.setdefault(arm.key, arm)
            self._jobs[key].experiments[experiment] = None

    def _in_run(
        self, scene: StudyScene, wanted: MethodRecord, arm: Arm, knows_targets: bool, had: bool
    ) -> Arm | None:
        """The arm of the folder's run that has this very model."""
        if self.run is None:
            return None
        record, split = self.run
        for own in (Arm(split, name) for name in ARMS):
            same = (
                own.holdout == arm.holdout
                if knows_targets
                else own.train_sha256 == arm.train_sha256
            )
            if same and split.centres == arm.split.centres:
                now = scene.run_record(split, wanted)
                if not change(run_identity(record), run_identity(now)):
                    return None if had and not self.folder.arm_holds_work(own.name) else own
        return None

    @cached_property
    def backend(self) -> Backend:
        return choose_backend(self.asked_backend)

    @cached_property
    def backend_name(self) -> str:
        """The one that the workers will use. They are given its name, and never fall back."""
        name, executor = self.asked_backend, self.executor or ExecutorSettings()
        if executor.name != "slurm" and executor.address is None and executor.gpus != 0:
            return self.backend.name
        if name != "auto":
            if name != "cpu" and executor.gpus == 0:
                raise ViewgapError(
                    f"the {name} back end needs a GPU, and the executor has gpus = 0."
                )
            return name
        if executor.address is not None and executor.gpus is None:
            raise ViewgapError("the cluster may or may not have GPUs. Give the executor's `gpus`.")
        return "cpu" if executor.gpus == 0 else "cuda"

    def listed(self, scoring: Scoring) -> JobList:
        """It loads no metric's weights, so it cannot see that they have changed."""
        record = ScoringRecord.of(scoring, {})
        return JobList(
            jobs=tuple(
                ListedJob(
                    id=job.folder.path.name.rpartition("-")[2],
                    scene=job.asked.scene or "",
                    method=job.asked.name,
                    seed=job.wanted.seed or 0,
                    experiments=tuple(job.experiments),
                    roles=tuple(map(arm_label, job.arms.values())),
                    state=_state(job, record),
                    folder=str(job.folder.own[1].absolute() if job.folder.own else job.folder.path),
                    settings=job.asked.model_dump(include={"steps", "stop_at"}, exclude_none=True)
                    | job.asked.overrides,
                )
                for job in self.jobs
            )
        )


def _state(job: SceneJob, scoring: ScoringRecord) -> State:
    if not job.is_begun():
        return "to train"
    if not (lacking := job.lacking(scoring)):
        return "done"
    ready = job.model_folder.record.exists()
    return (
        "to score"
        if ready or all(job.scored_elsewhere(a, scoring) for a in lacking)
        else "to train"
    )


def _key(parts: str) -> str:
    return sha256(parts.encode()).hexdigest()[:KEY_DIGITS]
