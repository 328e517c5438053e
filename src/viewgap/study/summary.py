"""What a finished run tells its caller."""

from typing import Literal

from viewgap.analysis.gap import Gap
from viewgap.spec.files import Document


class Summary(Document):
    format: Literal["viewgap.summary"] = "viewgap.summary"
    version: Literal[1] = 1
    gaps: tuple[Gap, ...]
    report: str
    """The absolute path of report.html."""
