"""The scores of one model on one arm, with everything that they depend on."""

from typing import Literal

from pydantic import Field, JsonValue

from viewgap.protocol.holdout import Arm, Split
from viewgap.spec.files import Document, Record
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import METRICS, Metric, PhotoSettings


class Scores(Record):
    psnr: float | None
    ssim: float | None
    lpips: float | None
    psnr_by_sh_degree: tuple[float | None, ...] = ()
    """PSNR at SH degree 0, 1, ... up to the scored one. Empty for a model without SH."""
    reasons: dict[Metric, str] = Field(default_factory=dict)
    """Why each null metric is null."""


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


class PointsRecord(Record):
    """The scene's starting points, as they bear on this arm."""

    policy: Literal["all", "train-only"] | None
    """None where viewgap did not choose them."""
    total: int
    unsupported: int | None
    """Those that fewer than two training views observe."""
    reason: str | None = None
    """Why `unsupported` is null."""


class Result(Document):
    format: Literal["viewgap.result"] = "viewgap.result"
    version: Literal[1] = 1
    arm: Arm
    mean: Scores
    views: tuple[ViewScores, ...]
    method: MethodRecord
    profile: str
    """The name of the metric profile."""
    metrics: tuple[Metric, ...] = METRICS
    """Those that were asked for."""
    lpips: LpipsRecord | None = None
    """The network behind the LPIPS scores, if there was one."""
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


class SavedModel(Document):
    """A trained model that is ready to be scored."""

    format: Literal["viewgap.training"] = "viewgap.training"
    version: Literal[1] = 1
    file: str
    """The model's file name within the arm's folder."""
    train: tuple[str, ...]
    """The views that it was trained on."""
    method: MethodRecord
