"""What `feedforward` stores. None of it is a `Result`, so no report takes it for one."""

from typing import Literal

from pydantic import Field, JsonValue

from viewgap.datasets.published import FeedForward, InDomain
from viewgap.protocol.context import Choice, ContextProtocol
from viewgap.results.identity import Identity, as_text
from viewgap.results.records import Scores, ScoringRecord
from viewgap.spec.files import Document, Record
from viewgap.spec.overrides import flattened
from viewgap.spec.settings import PhotoSettings


class Setup(Document):
    """What all the cases in one folder share."""

    format: Literal["viewgap.feedforward-setup"] = "viewgap.feedforward-setup"
    source: Literal["captures", "chunks"]
    protocol: ContextProtocol
    method: str
    seed: int
    backend: str | None
    photos: PhotoSettings
    scale: float | None = Field(gt=0)
    """The user's. None leaves it to the source."""
    settings: dict[str, JsonValue]
    code_sha256: str | None = None

    @property
    def identity(self) -> Identity:
        values = flattened(self.model_dump(exclude={"code_sha256"}))
        return as_text(values | {"code": self.code_sha256})


class CaseRecord(Document):
    """With the setup, all that determines a case's renders."""

    format: Literal["viewgap.feedforward-case"] = "viewgap.feedforward-case"
    scene: str
    context_seed: int | None
    choice: Choice
    scale: float
    origin: tuple[float, float, float]
    """A point x of the scene is at `scale * (x - origin)` for the method."""
    inputs_sha256: str
    """Of the context photos and all the cameras."""


class TargetScores(Scores):
    name: str
    distance: float
    """To the nearest context camera, in the scene's own units."""


class CaseScores(Document):
    format: Literal["viewgap.feedforward-scores"] = "viewgap.feedforward-scores"
    scoring: ScoringRecord
    photos_sha256: str
    """Of the targets' pixels and masks."""
    interp: tuple[TargetScores, ...]
    extrap: tuple[TargetScores, ...]
    versions: dict[str, str]


class Means(Record):
    interp: Scores
    extrap: Scores
    gap: Scores
    """Positive where extrap is worse."""


class SeedGap(Means):
    context_seed: int | None
    context: tuple[str, str]


class SceneGap(Means):
    """The mean over a scene's choices of context."""

    scene: str
    method: str
    split: str | None
    """A capture's rule, or "holdout". None for a clip."""
    images: str | None
    """A capture's photo folder, such as "images_4"."""
    targets: int
    """In each arm."""
    dropped: int
    """Targets that were also context views."""
    scale: float
    psnr_gap_std: float | None
    """Over the seeds, dividing by their count as the paper does. None for one."""
    seeds: tuple[SeedGap, ...]
    published: FeedForward | None
    """The paper's figure, which viewgap did not measure."""


class Skipped(Record):
    """Counts of the clips that have no score."""

    not_in_index: int = 0
    not_in_chunks: int = 0
    no_targets: int = 0
    """Every target of theirs is a context view."""


class FeedForwardSummary(Document):
    format: Literal["viewgap.feedforward"] = "viewgap.feedforward"
    gaps: tuple[SceneGap, ...]
    mean: Means
    """Over scenes, each with equal weight."""
    published: InDomain | None
    """The paper's mean on RealEstate10K, which viewgap did not measure."""
    dropped: int
    """Targets of the scored scenes that were also context views."""
    skipped: Skipped
    setup: Setup
    scoring: ScoringRecord
