"""The scores of one model on one arm, with everything that they depend on."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from viewgap.metrics.scoring import Scoring
from viewgap.metrics.table import METRICS, LpipsRecord, Metric, NetworkRecord
from viewgap.protocol.holdout import ArmName, Holdout, SceneIdentity, Split
from viewgap.protocol.points import PointsPolicy
from viewgap.results.arm import Arm, Selection
from viewgap.results.explanation import Explanation
from viewgap.scene.working_frame import WorkingFrame
from viewgap.spec.display import Displayed
from viewgap.spec.files import Document, Record
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import PhotoSettings


class Scores(Record):
    """A score, or None, for every row of the table of metrics."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None]

    psnr: float | None
    ssim: float | None
    lpips: float | None
    psnr_by_sh_degree: tuple[float | None, ...] = ()
    """PSNR at SH degree 0, 1, ... up to the scored one. Empty for a model without SH."""
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why each null score is null. One that is neither a default nor asked for has no entry."""

    @model_validator(mode="before")
    @classmethod
    def _every_metric(cls, given: Any) -> object:
        return dict.fromkeys(METRICS) | given if isinstance(given, dict) else given

    @classmethod
    def of(cls, found: Mapping[str, float | str], **more: object) -> Self:
        """From each metric's value, or the reason why it has none."""
        reasons = {name: value for name, value in found.items() if isinstance(value, str)}
        return cls.model_validate({**found, **dict.fromkeys(reasons), "reasons": reasons, **more})

    def __getitem__(self, metric: Metric) -> float | None:
        value: float | None = getattr(self, metric.name)
        return value

    def printed(self) -> dict[str, str]:
        """Those that have a value, by their labels."""
        values = ((metric, self[metric]) for metric in METRICS.values())
        return {m.label: f"{value:z.{m.digits}f}" for m, value in values if value is not None}


class ViewScores(Scores):
    name: str
    angle_deg: float
    """The smallest angle to a training camera, seen from the mean camera centre."""
    direction_angle_deg: float
    """The smallest angle between this view's direction and a training view's."""
    path_distance: float | None = None
    """How far it is along the camera path to a training view, in scene units."""
    uncovered: float | None = None
    """The share of pixels whose alpha is under one half. None for a model without alpha."""


def mean_scores(views: Sequence[ViewScores]) -> Scores:
    """Means over all views. A metric that any view lacks has none: the rest would be biased."""
    found: dict[str, float | str] = {}
    for name in METRICS:
        if lacking := [view for view in views if name in view.reasons]:
            where = "" if len(lacking) == len(views) else f"{lacking[0].name}: "
            found[name] = where + lacking[0].reasons[name]
        elif getattr(views[0], name) is not None:
            found[name] = fmean(getattr(view, name) for view in views)
    by_degree = zip(*(view.psnr_by_sh_degree for view in views), strict=True)
    return Scores.of(found, psnr_by_sh_degree=[None if None in v else fmean(v) for v in by_degree])


class ScoringRecord(Record):
    """How scores were computed."""

    profile: str
    metrics: tuple[str, ...] = ("psnr", "ssim", "lpips")
    """Those that were asked for, as `choose_metrics` spells them."""
    lpips: LpipsRecord | None = None
    depth: NetworkRecord | None = None
    musiq: NetworkRecord | None = None
    other_networks: dict[str, NetworkRecord] = Field(default_factory=dict)

    @classmethod
    def of(cls, asked: Scoring, networks: Mapping[str, Record]) -> Self:
        others = {name: n for name, n in networks.items() if name not in cls.model_fields}
        own = {name: n for name, n in networks.items() if name not in others}
        scoring = {"profile": asked.profile.name, "metrics": asked.metrics}
        return cls.model_validate({**scoring, **own, "other_networks": others})

    @property
    def networks(self) -> dict[str, LpipsRecord | NetworkRecord]:
        """Those that gave scores."""
        known = {"lpips": self.lpips, "depth": self.depth, "musiq": self.musiq}
        return {name: n for name, n in (known | self.other_networks).items() if n is not None}


class PhotoRecord(PhotoSettings):
    """The pixels that the renders were compared with."""

    folder: str
    """The photo folder's name within the scene, such as "images_4"."""
    sizes: tuple[tuple[int, int], ...]
    """Each distinct (width, height) that was scored."""
    sha256: str
    """Of the held-out pixels and their masks, in view order."""
    capture_sha256: str | None = None
    """Of every view's photo file and mask, so both arms have the same. None if any is absent."""
    masked_views: int = 0
    """How many of the held-out views were scored under a mask."""


def settings_of(record: PhotoRecord) -> PhotoSettings:
    return PhotoSettings(**record.model_dump(include=set(PhotoSettings.model_fields)))


class Training(Record):
    """What happened in a fit."""

    steps: int
    seconds: float
    """In the training loop, without loading photos or writing checkpoints."""
    start: Literal["points", "random"] | None = None
    """None for a method that has no start."""
    gaussians: int | None = None


class Placement(Record):
    """How the scene's cameras were fitted to a saved model."""

    frame: tuple[tuple[float, ...], ...] | None
    """The 4x4 similarity from the scene's frame to the model's. None if they are the same."""
    principal_point: Literal["stored", "centre"]
    filter_3d: bool
    correlation: float | None
    """Between renders of a few training views and their photos. None if it was not checked."""


class SourceRecord(Record):
    """What `eval` was given, and what it made of that."""

    path: str
    trainer: str | None
    audit: str
    """What the files show of the views that the model was trained on."""
    placement: Placement | None = None
    """For a model."""
    files: dict[str, str] | None = None
    """For renders and reported scores: the file that each view's name was recovered for."""


class Inputs(Record):
    """What a method is given besides its settings and views. Both arms of a pair get the same."""

    cameras_sha256: str
    """Of every view's pose, intrinsics and lens."""
    photo_folder: str
    photo_settings: PhotoSettings
    photos_sha256: str
    """Of the photo and mask files."""
    points: PointsPolicy
    points_sha256: str | None
    backend: str | None
    """None for a method that needs no rasteriser."""
    code_sha256: str | None = None
    """Of a plug-in's source, or of the rules that one of our own methods trains by."""
    frame: WorkingFrame | None = Field(default=None, exclude_if=lambda value: value is None)
    """Where the scene was moved to for training, unless it is well placed as it is."""
    masked: bool = Field(default=False, exclude_if=lambda value: not value)
    """Whether the method was given masks. Release 0.1 used them only to score."""


class MethodRecord(Record):
    name: str
    seed: int | None = None
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    inputs: Inputs | None = None
    training: Training | None = None
    """Both are None for a model that viewgap did not train. Release 0.1 recorded no inputs."""
    model_sha256: str | None = None
    source: SourceRecord | None = None
    """None unless `eval` made the result."""

    @property
    def frame(self) -> WorkingFrame | None:
        return self.inputs.frame if self.inputs else None


class Environment(Record):
    backend: str | None
    device: str
    versions: dict[str, str]


class PointsRecord(Record):
    """The scene's starting points, as they bear on this arm."""

    policy: Literal["all", "train-only"] | None
    """None where viewgap did not choose them."""
    total: int
    unsupported: int | None
    """Those that fewer than two training views observe."""
    reason: str | None = None
    """Why `unsupported` is null."""


class Result(Displayed, ScoringRecord, Document):
    format: Literal["viewgap.result"] = "viewgap.result"
    arm: ArmName
    mean: Scores
    views: tuple[ViewScores, ...]
    method: MethodRecord
    sh_degree: int | None
    conventions: RenderConventions | None
    photos: PhotoRecord | None
    """None for reported scores: nothing shows which pixels they were made from."""
    cameras_sha256: str | None = None
    """Of the scene's cameras, as in `Inputs`."""
    points: PointsRecord | None = None
    origin: Literal["measured", "reported"] = "measured"
    """Reported scores were imported from a trainer's own file."""
    holdout_verified: bool = True
    """False unless the files show that the model was trained on this arm's training views."""
    environment: Environment
    split: Split
    selection: Selection | None = None
    """None unless views were added to the arm's training views. Such a result has no gap."""
    training_failed: bool = False
    """Whether the model does not fit even its training photos. Its scores are then no finding."""
    warnings: tuple[str, ...] = ()
    """What was doubtful about the capture, the training or what was scored."""
    explanation: Explanation | None = Field(default=None, exclude_if=lambda value: value is None)
    """From `--explain`."""

    @property
    def holdout(self) -> Holdout:
        return Arm(self.split, self.arm, self.selection).holdout

    @model_validator(mode="after")
    def _selection_fits(self) -> Self:
        if self.selection is not None:
            if self.arm != "extrap":
                raise ValueError("only the extrap arm can have views added")
            self.selection.applied_to(self.split.arms.extrap)
        return self

    def _headline(self) -> str:
        scores = ", ".join(f"{label} {value}" for label, value in self.mean.printed().items())
        return f"of {self.method.name} on {self.split.scene.name!r}, {self.arm}: {scores}"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        labels = self.mean.printed()
        yield "View", "Angle (°)", *labels
        for view in self.views:
            yield view.name, f"{view.angle_deg:.1f}", *map(view.printed().get, labels)


class SavedModel(Document):
    """A trained model that is ready to be scored."""

    format: Literal["viewgap.training"] = "viewgap.training"
    file: str
    """The model's file name within the arm's folder."""
    train: tuple[str, ...]
    """The views that it was trained on."""
    method: MethodRecord
    warnings: tuple[str, ...] = ()
    """Those of its training."""


class RunRecord(Inputs, Document):
    """All that determines the two models of a run. Its `points_sha256` is of both arms' points."""

    format: Literal["viewgap.run"] = "viewgap.run"
    scene: SceneIdentity
    arms_sha256: str
    method: str
    seed: int
    method_settings: dict[str, JsonValue]
