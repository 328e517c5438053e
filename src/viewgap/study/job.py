"""A job: one model to train, and the scores that are wanted of it.

Each stage leaves a file that marks it as done, so a job may be killed at any moment.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from json import dumps

from viewgap.analysis.labels import split_label
from viewgap.evaluation.arm import score_arm
from viewgap.evaluation.scorer import Scorer
from viewgap.external.output import open_output
from viewgap.external.placement import seen_from_scene
from viewgap.external.provenance import Provenance
from viewgap.interop.folder import linkable
from viewgap.methods.base import Context, Method, Model, TrainingScene
from viewgap.methods.command.method import Command
from viewgap.protocol.holdout import Holdout
from viewgap.protocol.points import starting_points
from viewgap.results.arm import Arm
from viewgap.results.folder import ModelFolder, ResultFolder
from viewgap.results.identity import model_change, scored_alike
from viewgap.results.output import JobFolder
from viewgap.results.records import Inputs, MethodRecord, Result, SavedModel, ScoringRecord
from viewgap.scene.photos import Photos
from viewgap.scene.warnings import gathering_warnings
from viewgap.spec.files import file_sha256
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import Backend
from viewgap.splats.backends import apart
from viewgap.study.fitting import fit_in, training_scene

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Tools:
    """What is slow to start, and so serves one job after another."""

    method: Method
    backend: Backend | None


@dataclass(eq=False, kw_only=True)
class Fit(ABC):
    """One model to train."""

    key: str
    """The hash of all that determines the model."""
    wanted: MethodRecord
    open_photos: Callable[[], Photos]

    @property
    @abstractmethod
    def model_folder(self) -> ModelFolder: ...

    def given(
        self, holdout: Holdout, tools: Tools, progress: Progress
    ) -> tuple[TrainingScene, Context]:
        photos, inputs = self.open_photos(), self.wanted.inputs
        points = starting_points(photos.scene, holdout, inputs.points if inputs else "all")
        scene = training_scene(photos, holdout.train, points, inputs is None or inputs.masked)
        context = self._context(holdout, tools, progress)
        if isinstance(tools.method, Command):
            context = replace(context, files=linkable(photos, holdout.train))
        return scene, context

    def trained(self, holdout: Holdout, tools: Tools, progress: Progress) -> Model:
        scene, context = self.given(holdout, tools, progress)
        model = fit_in(self.wanted.frame, tools.method, scene, context)
        self.open_photos().require_unchanged(context.files)
        return model

    def fit(self, holdout: Holdout, tools: Tools, progress: Progress) -> SavedModel:
        return self.unsaved(holdout, tools, progress)()

    def unsaved(
        self, holdout: Holdout, tools: Tools, progress: Progress
    ) -> Callable[[], SavedModel]:
        """Train, and return what saves the model."""
        with gathering_warnings() as warnings:
            model = self.trained(holdout, tools, progress)
        return partial(self.save, model, holdout, warnings)

    def save(self, model: Model, holdout: Holdout, warnings: Sequence[str]) -> SavedModel:
        path = model.save(self.model_folder.path)
        checksum = file_sha256(path) if path.is_file() else None
        made = {"training": model.training, "model_sha256": checksum}
        file = path.relative_to(self.model_folder.path).as_posix()
        method = self.wanted.model_copy(update=made)
        return SavedModel(file=file, train=holdout.train, method=method, warnings=warnings)

    @contextmanager
    def open(
        self, saved: SavedModel, views: Arm | Holdout, tools: Tools, progress: Progress
    ) -> Iterator[tuple[Model, Provenance]]:
        """Always the model as it was saved, so the scores are of the file that users get."""
        self.model_folder.drop_checkpoints()
        context = self._context(views.holdout if isinstance(views, Arm) else views, tools, progress)
        if isinstance(tools.method, Command):
            output = open_output(tools.method, saved, self.open_photos(), views, context)
            with gathering_warnings() as warnings, output as (model, found):
                yield model, found.warned(warnings)
            return
        model, found = (
            tools.method.load(context.folder / saved.file, context),
            Provenance.of_saved(saved),
        )
        # Saved renders stand for the targets themselves, wherever they were made.
        yield model if tools.method.knows_targets else seen_from_scene(model, found.frame), found

    def _context(self, holdout: Holdout, tools: Tools, progress: Progress) -> Context:
        names = holdout.test if tools.method.knows_targets else ()
        targets = {name: self.open_photos().camera(name) for name in names}
        seed = self.wanted.seed or 0
        return Context(self.model_folder.path, seed, self.key, tools.backend, progress, targets)


class Job(Fit):
    """A model, and the scores that are wanted of it."""

    def is_begun(self) -> bool:
        return self.model_folder.path.exists()

    def lock(self) -> AbstractContextManager[None]:
        """Keeps other processes out, or raises `InUse`."""
        return nullcontext()

    @abstractmethod
    def clear_outdated(self, scoring: ScoringRecord) -> bool:
        """Put aside what is damaged or was made another way. Says whether there is work to do."""

    @abstractmethod
    def run(self, tools: Tools, scorer: Scorer, progress: Progress) -> None:
        """Do what the folder lacks."""


@dataclass(eq=False, kw_only=True)
class SceneJob(Job):
    """A job of a run or a study. It can be pickled, and sent to any worker."""

    asked: MethodSettings
    inputs: Inputs
    folder: JobFolder
    arms: dict[str, Arm] = field(default_factory=dict)
    """Those that train on its views, by key. Each gets a result."""
    experiments: dict[str, None] = field(default_factory=dict)
    """The names of those that need it."""
    _saving: Callable[[], SavedModel] | None = None

    @property
    def model_folder(self) -> ModelFolder:
        return self.folder.model

    @property
    def label(self) -> str:
        first, *others = self.arms.values()
        more = f" and {len(others)} more" if others else ""
        changed = "".join(f" {key}={dumps(value)}" for key, value in self.asked.overrides.items())
        method = f"{self.asked.name}{changed}, seed {self.wanted.seed}"
        return f"{self.asked.scene}, {method}: {arm_label(first)}{more}"

    def is_begun(self) -> bool:
        return super().is_begun() or self.folder.path.exists()

    def lock(self) -> AbstractContextManager[None]:
        return self.folder.lock()

    def lacking(self, scoring: ScoringRecord, verify: bool = False) -> list[Arm]:
        arms = self.arms.values()
        return [a for a in arms if not self._current(self.folder.scores(a), a, scoring, verify)]

    def scored_elsewhere(
        self, arm: Arm, scoring: ScoringRecord
    ) -> tuple[Result, ResultFolder] | None:
        """Arms that hold out the same views have the same scores, which then need no model."""
        for folder in self.folder.all_scores():
            if result := self._current(folder, arm, scoring, verify=True):
                return result, folder
        return None

    def clear_outdated(self, scoring: ScoringRecord) -> bool:
        model = self.model_folder
        saved = model.saved()
        fault = saved and self._fault(saved)
        if saved and fault:
            log.warning("%s %s, so it is trained again.", model.path / saved.file, fault)
            model.set_aside(saved)
        retrains = bool(fault) or (saved is None and model.record.exists())
        outdated = [self.folder.scores(arm) for arm in self.lacking(scoring, verify=True)]
        # All outdated scores go before any new ones come, so that no kill leaves one of each.
        for folder in self.folder.all_scores() if retrains else outdated:
            folder.drop_result()
        if saved is None:
            model.record.unlink(missing_ok=True)
        return retrains or bool(outdated)

    def train_ahead(self, tools: Tools, progress: Progress) -> bool:
        """Train, unless a model or a score is stored, and leave the rest to `run`."""
        scores = self.folder.all_scores()
        if self.model_folder.record.exists() or any(each.result.exists() for each in scores):
            return False
        arm = next(iter(self.arms.values()))
        self._saving = self.unsaved(arm.holdout, tools, labelled(progress, arm.name))
        return True

    def run(self, tools: Tools, scorer: Scorer, progress: Progress) -> None:
        for arm in self.lacking(scorer.record):
            into, told = self.folder.scores(arm), labelled(progress, arm.name)
            if found := self.scored_elsewhere(arm, scorer.record):
                labels = {"split": arm.split, "arm": arm.name, "selection": arm.selection}
                into.save_copy(found[0].model_copy(update=labels), found[1])
                continue
            with self.open(self._trained(arm, tools, told), arm, tools, told) as (
                model,
                provenance,
            ):
                provenance = replace(provenance, points=self.inputs.points)
                score_arm(model, provenance, self.open_photos(), arm, scorer, into, told)

    def run_apart(self, tools: Tools, scorer: Scorer) -> None:
        """`run`, in a thread beside another job's training."""
        assert tools.backend is not None
        with apart(tools.backend) as other:
            self.run(replace(tools, backend=other), scorer, silent)

    def _trained(self, arm: Arm, tools: Tools, progress: Progress) -> SavedModel:
        saved = self.model_folder.saved()
        if saved and (path := self.model_folder.path / saved.file).exists():
            log.info("%s: scoring the saved model", arm.name)
            return saved
        if saved:
            log.warning("%s is missing, so it is trained again.", path)
        saved = self._saving() if self._saving else self.fit(arm.holdout, tools, progress)
        self._saving = None
        saved.save(self.model_folder.record)
        return saved

    def _fault(self, saved: SavedModel) -> str | None:
        """A model that the user has deleted is not missed until it is needed."""
        if saved.train != next(iter(self.arms.values())).holdout.train:
            return "was trained on other views"
        if cause := model_change(saved.method, self.wanted):
            return f"was trained another way ({cause})"
        there = (self.model_folder.path / saved.file).exists()
        return (
            "has changed or is damaged"
            if there and not self.model_folder.is_intact(saved)
            else None
        )

    def _current(
        self, folder: ResultFolder, arm: Arm, scoring: ScoringRecord, verify: bool
    ) -> Result | None:
        """The one rule for whether a stored result will do."""
        result = folder.finished(verify)
        if result is None or result.holdout != arm.holdout:
            return None
        alike = scored_alike(result, scoring) and not model_change(result.method, self.wanted)
        return result if alike else None


def arm_label(arm: Arm) -> str:
    if choice := arm.selection:
        how = "by coverage" if choice.strategy == "coverage" else f"at random #{choice.repeat}"
        return f"extrap +{len(choice.added)} {how}" + (", fixed set" if choice.fixed else "")
    return f"{arm.name} ({split_label(arm.split)})"


def labelled(progress: Progress, label: str) -> Progress:
    def told(task: str, done: int, total: int, note: str = "") -> None:
        progress(f"{label}: {task}", done, total, note)

    return told
