"""What `check` found, and its folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from viewgap.protocol.layout import Layout
from viewgap.protocol.suggestions import Suggestion, Vector
from viewgap.results.cameras import CAMERAS
from viewgap.results.folder import file_name
from viewgap.results.ownership import require_unused, was_interrupted
from viewgap.spec.display import Displayed
from viewgap.spec.files import Document, Record

Grade = Literal["well covered", "weak", "never seen"]
GRADES: tuple[Grade, ...] = get_args(Grade)


class Forecasted(Record):
    name: str
    expected_psnr: float
    unseen_share: float


class Viewpoint(Record):
    """A pose that the capture could have had, in COLMAP's frame."""

    position: Vector
    forward: Vector
    expected_psnr: float
    unseen_share: float
    grade: Grade


class Stretch(Record):
    """A part of the way round, anticlockwise from above, or of the path."""

    grade: Grade
    share: float
    first: str
    last: str
    """The photos nearest to its two ends."""
    expected_psnr: float


class FaultyPhoto(Record):
    name: str
    fault: Literal["blurred", "overexposed", "underexposed"]
    detail: str


class HelpfulPose(Suggestion):
    expected_gain_db: float
    """Over the viewpoints or the candidates, after the earlier suggestions. It is only a guide."""
    may_be_blocked: bool = False
    """Whether the models draw something between it and the subject."""


class Check(Displayed, Document):
    format: Literal["viewgap.check"] = "viewgap.check"
    scene: str
    views: int
    size: tuple[int, int]
    """The width and height at which the models were trained."""
    layout: Layout
    verdict: str
    stretches: tuple[Stretch, ...]
    faulty_photos: tuple[FaultyPhoto, ...]
    candidates: tuple[Forecasted, ...]
    suggestions: tuple[HelpfulPose, ...]
    viewpoints: tuple[Viewpoint, ...]
    warnings: tuple[str, ...]
    models: tuple[str, ...] = ()
    """Their folders, within `models`."""
    model: str | None = None
    """The one that the forecasts are for, if it was given."""
    page: str

    def _headline(self) -> str:
        return f"of {self.scene!r}: {self.verdict}"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        yield "Shoot next", "Directions"
        yield from ((each.name, each.directions) for each in self.suggestions)


@dataclass(frozen=True)
class CheckFolder:
    path: Path

    @property
    def record(self) -> Path:
        """Written last."""
        return self.path / "check.json"

    @property
    def page(self) -> Path:
        return self.path / "check.html"

    @property
    def cameras(self) -> Path:
        return self.path / CAMERAS

    @property
    def suggestions(self) -> Path:
        return self.path / "suggestions.json"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def lessons(self) -> Path:
        return self.path / "lessons.npz"

    @property
    def maps(self) -> Path:
        return self.path / "maps"

    def map(self, name: str, suffix: str) -> Path:
        return self.maps / f"{file_name(name)}{suffix}"

    def require_ours(self) -> None:
        """Or new, or empty."""
        is_ours = self.cameras.exists() and self.lessons.exists()
        if not (is_ours or (was_interrupted(self.path) and self.models.is_dir())):
            require_unused(self.path)
