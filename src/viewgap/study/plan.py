"""From a study's design to its jobs. All that can be wrong with a design is found here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import product
from pathlib import Path

from viewgap.protocol.points import starting_points
from viewgap.results.ownership import require_outside
from viewgap.results.study import StudyFolder
from viewgap.scene.load import load_scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import PhotoSettings
from viewgap.study.describe import scene_sha256, sha256_of
from viewgap.study.design import Design, SceneEntry, SceneOptions
from viewgap.study.experiments import Experiment, Site, require_known
from viewgap.study.job import Job, SceneAddress
from viewgap.study.role import Role
from viewgap.study.variants import Variant, Variants

MOST_JOBS = 100_000
KEY_DIGITS = 16
SPLIT_KEYS = {
    "holdout": "only pair, ablation and selection take one",
    "rule": "a holdout takes its place",
    "count": "folds, counts and a holdout each have their own",
}
"""With why each may be of no use."""


@dataclass(frozen=True, eq=False)
class Source:
    """A scene of the study, read."""

    entry: SceneEntry
    site: Site
    photos: Photos
    address: SceneAddress
    jobs: dict[str, Job] = field(default_factory=dict)
    """Those that it is the first to need. They run together, while a worker has the scene."""
    read: set[str] = field(default_factory=set)
    """Which of `SPLIT_KEYS` its experiments use."""


class Plan:
    def __init__(self, design: Design, file: Path | None, folder: StudyFolder) -> None:
        self.folder = folder
        self.experiments: dict[str, dict[str, None]] = {}
        """For each job's key, the names of those that need it."""
        self._design, self._file = design, file
        self._directory = file and file.parent.absolute()
        self._variants = Variants(design, self._directory)
        self._jobs: dict[str, Job] = {}
        self._by_poses: dict[str, dict[Source, None]] = {}

        self.sources = [self._read(entry, i) for i, entry in enumerate(design.scenes, 1)]
        for name, experiment in design.experiments.chosen().items():
            with self._about(name):
                self._add_experiment(name, experiment)
        with self._about(""):
            self._variants.require_used(design)
            _require_read(design, {key for source in self.sources for key in source.read})
        for own, source in zip(design.scenes, self.sources, strict=True):
            with self._about(source.site.scene.name):
                self._variants.require_used(source.entry)
                _require_read(own, source.read)
        self.jobs = [job for source in self.sources for job in source.jobs.values()]

    def _read(self, own: SceneEntry, number: int) -> Source:
        with self._about(f"scenes #{number}"):
            entry = own.within(self._design)
            images: str | Path | None = entry.images
            if self._directory and "/" in (entry.images or "") and images is not None:
                inside = entry.path / images
                images = inside if inside.is_dir() else self._directory / Path(images).expanduser()
            scene = load_scene(entry.path, images)
            require_outside(self.folder.path, scene)
            settings = PhotoSettings(**entry.model_dump(include=set(PhotoSettings.model_fields)))
            photos = Photos(scene, settings)
            address = SceneAddress(entry.path, images, scene_sha256(scene, photos, entry.points))
            site = Site(scene, entry.rule, entry.holdout, entry.count)
            return Source(entry, site, photos, address)

    def _add_experiment(self, title: str, experiment: Experiment) -> None:
        design = self._design
        require_known(experiment.scenes, (s.site.scene.name for s in self.sources), "scene")
        require_known(experiment.methods, (method.name for method in design.methods), "method")
        methods = [m for m in design.methods if m.name in (experiment.methods or [m.name])]
        for source in self.sources:
            scene = source.site.scene
            if scene.name not in (experiment.scenes or [scene.name]):
                continue
            with _prefixed(scene.name):
                roles = list(experiment.roles(source.site))
                for role in roles:
                    starting_points(scene, role.holdout, source.entry.points)
            source.read.update(experiment.reads(source.site))
            self._require_distinct(source, roles[0].split.scene.fingerprint)
            for method in methods:
                seeds = method.seeds or experiment.seeds or design.seeds
                for name, seed in product(experiment.variants(method.name), seeds):
                    with _prefixed(f"{name} on {scene.name}"):
                        variant = self._variants.of(source.entry, scene.name, method, name, seed)
                    for role in roles:
                        self._add(title, source, variant, role)

    def _require_distinct(self, source: Source, fingerprint: str) -> None:
        """A result knows its scene by the poses, so one scene's arm could pair with another's."""
        alike = self._by_poses.setdefault(fingerprint, {})
        if twin := next((other for other in alike if _confusable(source, other)), None):
            raise ViewgapError(
                f"{twin.site.scene.photo_folder} and {source.site.scene.photo_folder} belong to "
                "different scenes with the same poses, which a report cannot tell apart. "
                "Give each a study and an output folder of its own."
            )
        alike[source] = None

    def _add(self, experiment: str, source: Source, variant: Variant, role: Role) -> None:
        targets = sha256_of(role.holdout.test) if variant.knows_targets else ""
        parts = source.address.sha256 + role.train_sha256 + targets + variant.sha256
        key = sha256(parts.encode()).hexdigest()[:KEY_DIGITS]
        if key not in self._jobs:
            if len(self._jobs) == MOST_JOBS:
                raise ViewgapError(f"it makes over {MOST_JOBS:,} jobs. Divide the study.")
            method = variant.options.method
            folder = self.folder.job(key, f"{method.scene} {method.name}")
            job = Job(key, source.address, variant.options, {}, folder)
            self._jobs[key] = source.jobs[key] = job
        self._jobs[key].roles.setdefault(role.name, role)
        self.experiments.setdefault(key, {})[experiment] = None

    @contextmanager
    def _about(self, part: str) -> Iterator[None]:
        """`run` has no file, and its user wrote no tables."""
        with _prefixed(": ".join(filter(None, (str(self._file), part))) if self._file else ""):
            yield


def _confusable(a: Source, b: Source) -> bool:
    """Not one capture with two photo folders, since results record a folder's name."""
    if a.address.sha256 == b.address.sha256:
        return False
    x, y = a.site.scene, b.site.scene
    one_name = a.photos.folder == b.photos.folder and x.photo_folder != y.photo_folder
    return x.source != y.source or one_name


def _require_read(options: SceneOptions, read: set[str]) -> None:
    """A key without an effect would mislead the file's reader."""
    given = options.model_dump(include=set(SPLIT_KEYS), exclude_defaults=True)
    if read and (idle := [key for key in given if key not in read]):
        raise ViewgapError(
            f"no experiment would use `{idle[0]}`, since {SPLIT_KEYS[idle[0]]}. Leave it out."
        )


@contextmanager
def _prefixed(place: str) -> Iterator[None]:
    try:
        yield
    except ViewgapError as error:
        if not place:
            raise
        raise ViewgapError(f"{place}: {error}") from error
