"""The scores of one model on one arm, with everything that they depend on."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from viewgap.protocol.holdout import Arm, Holdout, Split
from viewgap.spec.files import Document, Record
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import METRICS, PhotoSettings, Score


class Scores(Record):
    psnr: float | None
    ssim: float | None
    lpips: float | None
    depth_rmse: float | None = None
    """Between the depth estimated from the render and from the photo, each scaled to [0, 1]."""
    depth_pearson: float | None = None
    musiq: float | None = None
    """The render's quality, judged without the photo."""
    psnr_by_sh_degree: tuple[float | None, ...] = ()
    """PSNR at SH degree 0, 1, ... up to the scored one. Empty for a model without SH."""
    reasons: dict[Score, str] = Field(default_factory=dict)
    """Why each null score is null. An opt-in one that was not asked for has no entry."""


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


class Source(Record):
    """What `eval` was given, and what it made of that."""

    path: str
    trainer: str | None
    audit: str
    """What the files show of the views that the model was trained on."""
    placement: Placement | None = None
    """For a model."""
    files: dict[str, str] | None = None
    """For renders and reported scores: the file that each view's name was recovered for."""


class MethodRecord(Record):
    name: str
    seed: int | None = None
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    training: Training | None = None
    """None for a model that viewgap did not train."""
    model_sha256: str | None = None
    source: Source | None = None
    """None unless `eval` made the result."""


class Environment(Record):
    backend: str | None
    device: str
    versions: dict[str, str]


class LpipsRecord(Record):
    net: str
    input_range: tuple[float, float]
    weights_sha256: str
    """Of the backbone's values, whichever file they came in."""


class NetworkRecord(Record):
    """The pretrained model behind an opt-in metric."""

    name: str
    """Its name on the hub, or its path."""
    weights_sha256: str
    """Of its values, wherever they came from."""
    library: str
    """The package that ran it, with its version."""


class PointsRecord(Record):
    """The scene's starting points, as they bear on this arm."""

    policy: Literal["all", "train-only"] | None
    """None where viewgap did not choose them."""
    total: int
    unsupported: int | None
    """Those that fewer than two training views observe."""
    reason: str | None = None
    """Why `unsupported` is null."""


class Selection(Record):
    """Held-out views of the extrap arm that were moved into training."""

    strategy: Literal["coverage", "random"]
    repeat: int
    """Which of the random draws, from 0."""
    added: tuple[str, ...]
    fixed: tuple[str, ...] = ()
    """The held-out views that no choice could draw from. Empty if choices drew from all."""

    def applied_to(self, base: Holdout) -> Holdout:
        added, fixed = set(self.added), set(self.fixed)
        if not added | fixed <= set(base.test) or added & fixed:
            raise ValueError("added and fixed views must be distinct held-out views of the arm")
        return Holdout(
            train=tuple(sorted((*base.train, *self.added))),
            test=tuple(name for name in base.test if name not in added),
            withheld=base.withheld,
        )


def holdout_of(split: Split, arm: Arm, selection: Selection | None) -> Holdout:
    """The views that were really trained on and scored."""
    return split.arms[arm] if selection is None else selection.applied_to(split.arms[arm])


class Result(Document):
    format: Literal["viewgap.result"] = "viewgap.result"
    version: Literal[1] = 1
    arm: Arm
    mean: Scores
    views: tuple[ViewScores, ...]
    method: MethodRecord
    profile: str
    """The name of the metric profile."""
    metrics: tuple[str, ...] = METRICS
    """Those that were asked for, as `choose_metrics` spells them."""
    lpips: LpipsRecord | None = None
    """The network behind the LPIPS scores, if there was one."""
    depth: NetworkRecord | None = None
    musiq: NetworkRecord | None = None
    sh_degree: int | None
    conventions: RenderConventions | None
    photos: PhotoRecord | None
    """None for reported scores: nothing shows which pixels they were made from."""
    points: PointsRecord | None = None
    origin: Literal["measured", "reported"] = "measured"
    """Reported scores were imported from a trainer's own file."""
    holdout_verified: bool = True
    """False unless the files show that the model was trained on this arm's training views."""
    environment: Environment
    split: Split
    selection: Selection | None = None
    """None unless views were added to the arm's training views. Such a result has no gap."""

    @property
    def holdout(self) -> Holdout:
        return holdout_of(self.split, self.arm, self.selection)

    @model_validator(mode="after")
    def _selection_fits(self) -> Self:
        if self.selection is not None:
            if self.arm != "extrap":
                raise ValueError("only the extrap arm can have views added")
            self.selection.applied_to(self.split.arms.extrap)
        return self


class SavedModel(Document):
    """A trained model that is ready to be scored."""

    format: Literal["viewgap.training"] = "viewgap.training"
    version: Literal[1] = 1
    file: str
    """The model's file name within the arm's folder."""
    train: tuple[str, ...]
    """The views that it was trained on."""
    method: MethodRecord
