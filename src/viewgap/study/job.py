"""One job: a model, and its result in each role. It is plain values, to be sent anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from viewgap.results.records import Result
from viewgap.results.study import JobFolder
from viewgap.study.options import TrainingOptions
from viewgap.study.role import Role

Accepts = Callable[[Result], bool]
"""Whether a result was scored as is asked for today."""


@dataclass(frozen=True)
class SceneAddress:
    """How another process finds a scene, and sees that it is the one that was planned for."""

    path: Path
    images: str | Path | None
    sha256: str


@dataclass(frozen=True, eq=False)
class Job:
    key: str
    """The hash of all that determines the model."""
    scene: SceneAddress
    options: TrainingOptions
    roles: dict[str, Role]
    """By name."""
    folder: JobFolder

    @property
    def label(self) -> str:
        method, (first, *others) = self.options.method, self.roles.values()
        more = f" and {len(others)} more" if others else ""
        return f"{method.scene}, {method.name}, seed {method.seed}: {first.label}{more}"

    def lacking(self, accepts: Accepts) -> list[Role]:
        results = ((role, self.folder.finished(name)) for name, role in self.roles.items())
        return [role for role, result in results if result is None or not accepts(result)]
