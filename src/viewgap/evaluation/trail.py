"""What a trainer left beside its output, and what that shows of the views it was trained on."""

import hashlib
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from viewgap.evaluation.steps import saved_step
from viewgap.interop.audit import audit_run
from viewgap.interop.commands import RECORD, SPLIT, Export, arm_by_place, export_around
from viewgap.interop.runs import TrainerRun, read_run
from viewgap.protocol.holdout import ARMS, Arm, Split
from viewgap.protocol.points import PointsPolicy
from viewgap.results.folder import ResultFolder, RunFolder
from viewgap.results.records import MethodRecord, Result, SavedModel, Source
from viewgap.scene.model import Scene
from viewgap.scene.names import NameIndex, listing
from viewgap.scene.reading import reading
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import BLACK, Colour

log = logging.getLogger(__name__)

PROVEN_LEAKS = ("leaked", "swapped", "no-holdout")


@dataclass(frozen=True, eq=False)
class Trail:
    method: MethodRecord
    verified: bool
    audit: str
    model: Path | None = None
    """The model file that the traces are of."""
    run: TrainerRun | None = None
    own: Result | None = None
    """viewgap's earlier scores of this model in this scene."""
    points: PointsPolicy | None = None
    """Which starting points viewgap gave it, in a run or an export."""
    export: Export | None = None
    """The export in whose models folder it lies."""

    @property
    def background(self) -> Colour:
        if self.own and self.own.photos:
            return self.own.photos.background
        if self.run:
            return self.run.conventions.background
        return self.export.photos.background if self.export else BLACK

    def model_at(self, path: Path) -> Path:
        """The model that `path` is, or that it holds as a run's folder."""
        if not path.is_dir() or (self.model in (None, path) and (path / "meta.json").exists()):
            return path
        if self.model is None:
            raise ViewgapError(
                f"{path} is not a trainer's output folder with a saved model. Name the model's "
                "file, or score the method's images with --renders."
            )
        if self.run is None and self.model.is_dir():
            raise ViewgapError(f"{path} was trained by a command. Give its output, {self.model}.")
        return self.model

    def source(self, path: Path) -> Source:
        trainer = self.run.trainer if self.run else "viewgap" if self.method.training else None
        return Source(path=str(path.absolute()), trainer=trainer, audit=self.audit)

    def seeded(self, seed: int | None) -> "Trail":
        """With the seed that the user says it had."""
        if seed is None:
            return self
        if self.method.seed not in (None, seed):
            raise ViewgapError(
                f"--seed {seed}: it was trained with seed {self.method.seed}. Leave it out."
            )
        return replace(self, method=self.method.model_copy(update={"seed": seed}))

    def record(self, name: str | None, source: Source, within: str = "") -> MethodRecord:
        """With the step as a setting, so that an arm that stopped early pairs with no other."""
        step = None if self.method.training else saved_step(Path(source.path, within))
        settings = self.method.settings | ({} if step is None else {"saved_step": step})
        known = {"name": name or self.method.name, "settings": settings, "source": source}
        return self.method.model_copy(update=known)


def follow_trail(path: Path, scene: Scene, split: Split, arm: Arm) -> Trail:
    """Audit the run that a model, renders or scores came from. Raises on a proven leak."""
    with reading(path):
        path.stat()
    trail = _own_run(path, split, arm)
    trail = trail or _in_export(path, _outside_run(path, scene, split, arm), split, arm)
    if not trail.verified:
        log.warning("%s The result is marked with holdout_verified: false.", trail.audit)
    return trail


def file_sha256(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _outside_run(path: Path, scene: Scene, split: Split, arm: Arm) -> Trail:
    run = read_run(path)
    if run is None:
        audit = "No trainer's files show which views this was trained on."
        return Trail(MethodRecord(name="external"), False, audit)
    # Scores and archives, too, may be left from an earlier run in the same folder.
    files = [file for file in (run.model, path) if file and file.is_file()]
    oldest = min(files, key=lambda file: file.lstat().st_mtime, default=run.model)
    found = audit_run(replace(run, model=oldest), scene, split, arm)
    if found.verdict in PROVEN_LEAKS:
        raise ViewgapError(f"{path} cannot be scored as the {arm} arm. {found.explanation}")
    if run.presumed and found.verdict == "unverifiable":
        return Trail(MethodRecord(name="external"), False, found.explanation, run.model)
    method = MethodRecord(name=run.trainer, settings=run.settings)
    verified = found.verdict == "honoured"
    return Trail(method, verified, found.explanation, run.model, run)


def _in_export(path: Path, trail: Trail, split: Split, arm: Arm) -> Trail:
    """Adds what an export says of the run in its models folder."""
    place = Path(os.path.abspath(path))  # noqa: PTH100 (links stay in their folder)
    folder = export_around(place)
    if folder is None or not (folder / RECORD).is_file():
        return trail
    # Where a trainer leaves no record, as Brush does not, its place is all that shows its arm.
    if not trail.verified and (placed := arm_by_place(place, folder)):
        trained = _own_names(Split.load(folder / SPLIT).arms[placed].train, split)
        if leaked := trained.intersection(split.arms[arm].test):
            raise ViewgapError(
                f"{path} cannot be scored as the {arm} arm: it lies where {folder} has its "
                f"{placed} arm trained, on {len(leaked):,} of these test views. Check --arm and "
                "--split, or move it if it was trained on other views."
            )
    export = Export.load(folder / RECORD)
    return replace(trail, points=export.points, export=export)


def _own_names(names: Iterable[str], split: Split) -> set[str]:
    """Another format of the scene may spell them with other extensions."""
    index = NameIndex(split.centres)
    return {found for name in names for found in index.matches(name) or [name]}


def _own_run(path: Path, split: Split, arm: Arm) -> Trail | None:
    """`path` may be a run of viewgap's, an arm of one, or that arm's model or renders."""
    places = (RunFolder(path).arm(arm), ResultFolder(path), ResultFolder(path.resolve().parent))
    folder = next((place for place in places if place.trained.is_file()), None)
    if folder is None:
        return None
    saved = SavedModel.load(folder.trained)
    model = folder.path / saved.file
    if folder is places[-1] and path.resolve() not in (folder.renders, model):
        # The record speaks only for the file that it describes, under whatever name.
        if not path.is_file() or file_sha256(path) != saved.method.model_sha256:
            return None
        model = path
    elif model.is_file() and file_sha256(model) != saved.method.model_sha256:
        audit = f"{model} has changed since {folder.trained.name} recorded its training views."
        return Trail(MethodRecord(name="external"), False, audit, model)

    trained = _own_names(saved.train, split)
    if leaked := sorted(trained.intersection(split.arms[arm].test)):
        swapped = [other for other in ARMS if trained == set(split.arms[other].train)]
        fix = f"It is the {swapped[0]} arm's model" if swapped else "Train it again on this split"
        raise ViewgapError(
            f"{path} cannot be scored as the {arm} arm: {folder.trained} shows that it was trained "
            f"on {len(leaked)} of that arm's test views ({listing(leaked, 3)}). {fix}."
        )
    verified = trained == set(split.arms[arm].train)
    views = "this arm's training views" if verified else "other views than this arm's"
    audit = f"{folder.trained.name} shows that it was trained on {views}, and on no test view."
    earlier = folder.load() if folder.result.exists() else None
    if earlier and earlier.split.scene.fingerprint != split.scene.fingerprint:
        earlier = None
    points = earlier.points.policy if earlier and earlier.points else None
    return Trail(saved.method, verified, audit, model, own=earlier, points=points)
