"""What a run's files show about the views that it trained on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from viewgap.scene.model import View


@dataclass(frozen=True, eq=False)
class Evidence:
    """Views as the trainer knew them: under its data folder's names, and in that folder's frame."""

    train: Sequence[View]
    test: Sequence[View]
    source: str
    """Where this was read, as a phrase."""


class NoEvidenceError(Exception):
    """The training views cannot be established. The message is a sentence that says why."""


def every_nth(views: Sequence[View], period: int, source: str) -> Evidence:
    return Evidence([view for i, view in enumerate(views) if i % period], views[::period], source)


def listed(views: Sequence[View], folder: Path, source: str) -> Evidence:
    """The division that train_list.txt and test_list.txt make."""

    def named_in(file: Path) -> list[View]:
        text = file.read_text("utf-8", "surrogateescape") if file.is_file() else ""
        names = {PurePath(line.strip()) for line in text.splitlines()}
        return [view for view in views if PurePath(view.name) in names]

    return Evidence(named_in(folder / "train_list.txt"), named_in(folder / "test_list.txt"), source)


def data_folder(data: PurePath, output: PurePath, run: Path) -> Path:
    """Find `data`, given as the trainer was given it, from how it was given its own folder."""
    folder = Path(data)
    if not data.is_absolute():
        depth = len(output.parts)
        if output.is_absolute() or not depth or run.parts[-depth:] != output.parts:
            raise NoEvidenceError(
                f"It names its data folder as {data}, relative to a place that it did not record."
            )
        folder = run.parents[depth - 1] / data
    if not os.path.exists(folder):  # noqa: PTH110 (false where it may not be looked for)
        raise NoEvidenceError(f"It recorded only its data folder, and {folder} is gone.")
    return folder


def require_unchanged(folder: Path, files: Sequence[Path], since: Path) -> None:
    """A data folder is evidence only if it is as it was when the trainer wrote `since`."""
    # The change time also moves when an older file is copied or renamed into place.
    times = [max(file.stat().st_mtime_ns, file.stat().st_ctime_ns) for file in files]
    times += [folder.lstat().st_ctime_ns, folder.stat().st_ctime_ns]
    above = folder.parent.lstat()
    if above.st_ctime_ns != above.st_mtime_ns and not since.is_relative_to(folder.parent):
        times.append(above.st_ctime_ns)  # A whole export was moved here, not merely added to.
    if max(times) > since.stat().st_mtime_ns:
        raise NoEvidenceError(
            f"It recorded only its data folder, and {folder} was changed, moved or copied after "
            "training began."
        )
