"""How long work reports on itself. Warnings and notices go through `logging`."""

from typing import Protocol

STARTING = "starting; kernels compile on first use"
"""The note on a task whose first unit may take far longer than the rest."""


class Progress(Protocol):
    def __call__(self, task: str, done: int, total: int, note: str = "") -> None:
        """Say that `done` of `total` units of `task` are finished. A resumed task starts late."""


def silent(task: str, done: int, total: int, note: str = "") -> None:
    """A `Progress` that shows nothing."""
