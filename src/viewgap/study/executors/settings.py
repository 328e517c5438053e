"""A study's `[executor]` table. Nothing in it changes what a job computes."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, StrictInt, model_validator

from viewgap.spec.files import Record

USED_BY = {
    "cpus": ("slurm", "ray"),
    "memory_gb": ("slurm", "ray"),
    "minutes": ("slurm",),
    "partition": ("slurm",),
    "array_size": ("slurm",),
    "sbatch": ("slurm",),
    "address": ("ray",),
}
OURS = {"array", "clusters", "error", "no-requeue", "output", "signal", "time", "wrap"}
"""Options of sbatch that would break the executor's hold on its jobs."""

# These go into a batch script, where a second line would be a command.
Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]
Option = Annotated[str, Field(pattern=r"^[a-z][a-z-]*$")]


class ExecutorSettings(Record):
    name: Literal["local", "slurm", "ray"] = "local"
    workers: PositiveInt | None = None
    """The most tasks at once. Otherwise one a GPU, or as many as the cluster admits."""
    gpus: Literal[0, 1] | None = None
    """For each task. Otherwise 1 on Slurm, and elsewhere 1 if there is any."""
    cpus: PositiveInt | None = None
    memory_gb: PositiveInt | None = None
    minutes: int | None = Field(default=None, ge=2)
    """Slurm's time limit. A task that reaches it is requeued."""
    partition: Line | None = None
    array_size: PositiveInt | None = None
    """The most jobs in Slurm's queue at once."""
    sbatch: dict[Option, Line | StrictInt | Literal[True]] | None = None
    """Further options of sbatch, by their long names."""
    address: str | None = None
    """Of a running Ray cluster. Otherwise one is started on this machine."""

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        for key, names in USED_BY.items():
            if getattr(self, key) is not None and self.name not in names:
                raise ValueError(f"{key} is for the {' or '.join(names)} executor, not {self.name}")
        if ours := sorted(OURS.intersection(self.sbatch or {})):
            raise ValueError(f"sbatch cannot set {ours[0]}, which the executor looks after")
        return self
