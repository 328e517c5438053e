"""From a study file's design to its jobs. All that can be wrong with a design is found here."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path

from pydantic import JsonValue

from viewgap.methods.command.template import placeholders_in, split_command
from viewgap.methods.own import resolved
from viewgap.methods.plugin import PACKAGE
from viewgap.results.output import OutputFolder
from viewgap.results.ownership import require_outside
from viewgap.scene.load import load_scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.overrides import advice
from viewgap.spec.settings import MethodSettings
from viewgap.study.design import Design, MethodEntry, SceneEntry, SceneOptions, Schedule
from viewgap.study.experiments import Experiment, require_known
from viewgap.study.plan import Plan
from viewgap.study.scene import StudyScene

SPLIT_KEYS = {
    "holdout": "only pair, selection and an ablation without sectors take one",
    "rule": "a holdout takes its place",
    "count": "folds, counts and a holdout each have their own",
}
"""With why each may be of no use."""


def plan_study(design: Design, file: Path, folder: OutputFolder) -> Plan:
    with _prefixed(str(file)):
        return _Expansion(design, file.parent.absolute(), folder).plan


class _Expansion:
    """A value that several methods share goes to those that have such a setting."""

    def __init__(self, design: Design, directory: Path, folder: OutputFolder) -> None:
        self.plan = Plan(folder, design.backend, design.executor)
        self._design, self._directory = design, directory
        self._resolved = cache(partial(resolved, directory=directory))
        self._offered: dict[int, set[str]] = {}
        """For each schedule of the file, the settings of the methods that it bears on."""
        self._read: dict[StudyScene, set[str]] = {}
        """Which of `SPLIT_KEYS` each scene's experiments use."""
        self._by_poses: dict[str, dict[StudyScene, None]] = {}
        self._entries = {self._load(entry, i): entry for i, entry in enumerate(design.scenes, 1)}
        for name, experiment in design.experiments.chosen().items():
            with _prefixed(name):
                self._add(name, experiment)
        self._require_used(design, set().union(*self._read.values()))
        for scene, entry in self._entries.items():
            with _prefixed(scene.scene.name):
                self._require_used(entry, self._read.get(scene, set()))

    def _load(self, own: SceneEntry, number: int) -> StudyScene:
        with _prefixed(f"scenes #{number}"):
            entry = own.within(self._design)
            scene = load_scene(
                entry.path,
                entry.images and self._folder(entry, entry.images),
                entry.exclude,
                entry.exclude_flagged,
                keep=entry.keep,
                trust_poses=entry.trust_poses,
                masks=entry.masks and self._folder(entry, entry.masks),
            )
            require_outside(self.plan.folder.path, scene)
            photos = Photos(scene, entry.photo_settings)
            return StudyScene(photos, entry.points, entry.rule, entry.holdout, entry.count)

    def _folder(self, entry: SceneEntry, named: str) -> str | Path:
        """A bare name is the scene's own. A path starts at the scene, or else at the study file."""
        if "/" not in named:
            return named
        inside = entry.path / named
        return inside if inside.is_dir() else self._directory / Path(named).expanduser()

    def _add(self, title: str, experiment: Experiment) -> None:
        design = self._design
        require_known(experiment.scenes, (each.scene.name for each in self._entries), "scene")
        require_known(experiment.methods, (method.name for method in design.methods), "method")
        methods = [m for m in design.methods if m.name in (experiment.methods or [m.name])]
        for scene in self._entries:
            called = scene.scene.name
            if called not in (experiment.scenes or [called]):
                continue
            with _prefixed(called):
                arms = experiment.checked_arms(scene)
            self._read.setdefault(scene, set()).update(experiment.reads(scene))
            self._require_distinct(scene, arms[0].split.scene.fingerprint)
            for method in methods:
                seeds = method.seeds or experiment.seeds or design.seeds
                base = method.name if method.command else self._resolved(method.name).name
                for added, seed in product(experiment.additions(base), seeds):
                    name = method.name + added
                    with _prefixed(f"{name} on {called}"):
                        self.plan.add(title, scene, arms, self._asked(scene, method, name, seed))

    def _asked(
        self, scene: StudyScene, method: MethodEntry, name: str, seed: int
    ) -> MethodSettings:
        """`name` is the method's, with any regulariser that an experiment adds."""
        command = None if method.command is None else split_command(method.command)
        named = MethodSettings(name=name) if command else self._resolved(name)
        if command is None:
            takes = set(self.plan.method_of(named).settings) - {PACKAGE}
        elif name == method.name:
            takes = placeholders_in(command)
        else:
            raise ViewgapError("a command takes no regularisers. Narrow the ablation's `methods`.")
        values = self._taken(self._design, takes) | method.values
        values |= self._taken(self._entries[scene], takes)
        schedule = {key: values.pop(key, None) for key in ("steps", "stop_at")}
        about = {"scene": scene.scene.name, "seed": seed, "overrides": values}
        program = {"command": command, "directory": str(self._directory)}
        return MethodSettings.model_validate(dict(named) | about | schedule | program)

    def _taken(self, schedule: Schedule, takes: set[str]) -> dict[str, JsonValue]:
        self._offered.setdefault(id(schedule), set()).update(takes)
        return {key: value for key, value in schedule.values.items() if key in takes}

    def _require_used(self, options: SceneOptions, read: set[str]) -> None:
        """A key without an effect would mislead the file's reader."""
        offered = self._offered.get(id(options))
        for key in options.values:
            if offered is not None and key not in offered:
                raise ViewgapError(
                    f"no method has a setting {key!r}. {advice(key, sorted(offered))}"
                )
        given = options.model_dump(include=set(SPLIT_KEYS), exclude_defaults=True)
        if read and (idle := [key for key in given if key not in read]):
            raise ViewgapError(
                f"no experiment would use `{idle[0]}`, since {SPLIT_KEYS[idle[0]]}. Leave it out."
            )

    def _require_distinct(self, scene: StudyScene, fingerprint: str) -> None:
        """A report knows a scene by its poses, so it would show these two under one name."""
        alike = self._by_poses.setdefault(fingerprint, {})
        if twin := next((other for other in alike if _confusable(scene, other)), None):
            raise ViewgapError(
                f"{twin.scene.photo_folder} and {scene.scene.photo_folder} belong to "
                "different scenes with the same poses, which a report cannot tell apart. "
                "Give each a study and an output folder of its own."
            )
        alike[scene] = None


def _confusable(a: StudyScene, b: StudyScene) -> bool:
    """Not one capture with two photo folders, since results record a folder's name."""
    if a.address.sha256 == b.address.sha256:
        return False
    one_name = a.photos.folder == b.photos.folder and a.scene.photo_folder != b.scene.photo_folder
    return a.scene.source != b.scene.source or one_name


@contextmanager
def _prefixed(place: str) -> Iterator[None]:
    try:
        yield
    except ViewgapError as error:
        raise ViewgapError(f"{place}: {error}") from error
