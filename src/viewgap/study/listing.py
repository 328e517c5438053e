"""What a dry run tells its caller."""

from typing import Literal

from viewgap.spec.files import Document, Record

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


class JobList(Document):
    format: Literal["viewgap.jobs"] = "viewgap.jobs"
    version: Literal[1] = 1
    jobs: tuple[ListedJob, ...]
