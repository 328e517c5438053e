"""What `render` wrote."""

from typing import Literal

from viewgap.spec.files import Document

RECORD = "render.json"


class Rendered(Document):
    format: Literal["viewgap.render"] = "viewgap.render"
    output: str
    views: int
    files: tuple[str, ...]
    """Relative to `output`. A video has none."""
