"""What a user chooses about a job's training."""

from pydantic import Field

from viewgap.protocol.points import PointsPolicy
from viewgap.spec.files import Record
from viewgap.spec.rendering import BLACK, WHITE
from viewgap.spec.settings import MethodSettings, PhotoSettings

COLOURS = {"black": BLACK, "white": WHITE}


class TrainingOptions(Record):
    method: MethodSettings
    command: tuple[str, ...] | None = None
    """An outside trainer's words. The method's name then only labels the results."""
    directory: str | None = None
    """Where the command runs, if not in the current folder."""
    photos: PhotoSettings = Field(default_factory=PhotoSettings)
    points: PointsPolicy = "all"
    backend: str = "auto"
