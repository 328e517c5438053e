"""What a finished run, and a dry run, tell their caller."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, JsonValue

from viewgap.analysis.explanation import Cause
from viewgap.analysis.gap import Gap, gap_rows
from viewgap.spec.display import Displayed
from viewgap.spec.files import Document, Record


class Summary(Displayed, Document):
    format: Literal["viewgap.summary"] = "viewgap.summary"
    gaps: tuple[Gap, ...]
    causes: tuple[Cause, ...] = ()
    """From `--explain`."""
    report: str
    """The absolute path of report.html."""

    def _headline(self) -> str:
        return f"{', '.join(map(repr, self.gaps))} in {self.report}"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        return gap_rows(self.gaps)


State = Literal["done", "to score", "to train"]


class ListedJob(Record):
    id: str
    scene: str
    method: str
    seed: int
    experiments: tuple[str, ...]
    roles: tuple[str, ...]
    """The arm and split of each of its results."""
    state: State
    folder: str
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Those of the method that the file gives."""


class JobList(Document):
    format: Literal["viewgap.jobs"] = "viewgap.jobs"
    jobs: tuple[ListedJob, ...]
