"""How long work reports on itself. Warnings and notices go through `logging`."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, done: int, total: int, note: str = "") -> None:
        """Say that `done` of `total` units of `task` are finished. A resumed task starts late."""


def silent(task: str, done: int, total: int, note: str = "") -> None:
    """A `Progress` that shows nothing."""
