"""Recognising another trainer's output folder."""

import os
from pathlib import Path

from viewgap.interop.trainers import TRAINERS
from viewgap.interop.trainers.base import TrainerRun
from viewgap.scene.reading import reading

__all__ = ["TrainerRun", "read_run", "runs_under"]

_DEEPEST = 4
"""How far inside its run a model or render may lie."""


def read_run(path: str | Path) -> TrainerRun | None:
    """The run that `path` is or lies in, or None if no known trainer left traces there."""
    asked = Path(os.path.abspath(path))  # noqa: PTH100 (a linked model stays in its folder)
    if not asked.exists():
        return None
    for folder in (asked, *asked.parents[:_DEEPEST]):
        if not folder.is_dir():
            continue
        with reading(folder):
            for trainer in TRAINERS.values():
                if run := trainer.read(folder, asked):
                    return run
    return read_run(asked.resolve()) if asked.is_symlink() else None


def runs_under(folder: Path) -> list[TrainerRun]:
    """The runs in the folders a few levels below this one."""
    runs = []
    for place, inner, _ in os.walk(folder):
        run = read_run(place)
        runs += [run] if run else []
        deep = len(Path(place).relative_to(folder).parts) >= _DEEPEST
        inner[:] = [] if run or deep else sorted(inner)
    return runs
