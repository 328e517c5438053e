"""What `poses` keeps while it works, and the record that it leaves in a scene."""

from typing import Literal

from viewgap.spec.files import Document, Record


class Unposed(Record):
    name: str
    reason: str
    """The likely one, as a sentence."""


class Shot(Record):
    """A photo or a video's frame, ready for COLMAP."""

    source: str
    """What the user knows it as."""
    name: str
    """Its name in the scene."""
    file: str
    """Its name for COLMAP: plain digits, in a folder for each camera."""
    sharpness: float
    brightness: float
    """The mean grey level, from 0 to 255."""


class Shots(Document):
    format: Literal["viewgap.shots"] = "viewgap.shots"
    inputs_sha256: str
    shots: tuple[Shot, ...]
    """In the order of capture."""
    left_out: tuple[Unposed, ...]


class Posed(Document):
    format: Literal["viewgap.poses"] = "viewgap.poses"
    source: str
    scene: str
    views: int
    """How many photos have a pose."""
    left_out: tuple[Unposed, ...]
    points: int
    error_px: float
    """The mean reprojection error."""
    inputs_sha256: str
    """Of the source's names and bytes, and of the options."""
    pycolmap: str
