"""Which file in a photo folder is which view's photo."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from viewgap.scene.model import View
from viewgap.scene.names import NameIndex, has_extension, without_extension

log = logging.getLogger(__name__)

_COMPANION = re.compile(r"[._](depth|normal|mask|alpha|disp)", re.IGNORECASE)


def list_photos(folder: Path) -> list[str]:
    """The photos directly in a folder, sorted, without hidden files such as macOS's `._a.jpg`."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_file()]
    return sorted(name for name in names if has_extension(name) and not name.startswith("."))


def photos_without_poses(folder: Path, views: Sequence[View]) -> list[str]:
    """Photos that lie among the views' own, are of their kind, and are not depth maps or masks."""
    used = {view.photo for view in views if view.photo}
    kinds = {_kind(photo.name) for photo in used}
    taken = {without_extension(str(path)) for v in views for path in (v.photo, v.mask) if path}
    return [
        (parent / name).relative_to(folder).as_posix()
        for parent in sorted({photo.parent for photo in used})
        for name in list_photos(parent)
        if without_extension(f"{parent}{os.sep}{name}") not in taken
        and _kind(name) in kinds
        and not _COMPANION.search(name)
    ]


def index_photos(folder: Path, names: Sequence[str]) -> NameIndex:
    """The files in each subfolder that `names` mention."""
    files: list[str] = []
    for prefix in {name[: name.rfind("/") + 1] for name in names}:
        if os.path.isdir(folder / prefix):  # noqa: PTH112 (false for a name too long to exist)
            with os.scandir(folder / prefix) as entries:
                files += (prefix + entry.name for entry in entries if entry.is_file())
    return NameIndex(files)


def find_photos(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Each name's file: the exact path, or else the only variant, if no other view claims it."""
    index = index_photos(folder, names)
    found = {name: files[0] for name in names if len(files := index.matches(name)) == 1}
    claims = Counter(found.values())
    # Where its fellows are there as named, a lone a.png is more likely a mask than the lost a.jpg.
    unconverted = {_kind(name) for name, file in found.items() if file == name} - {""}
    found = {
        name: file
        for name, file in found.items()
        if file == name
        or (claims[file] == 1 and (_kind(name) == _kind(file) or _kind(name) not in unconverted))
    }
    if other := [name for name, file in found.items() if file != name and has_extension(name)]:
        log.info(
            "%d photos in %s have another extension or case than the poses say: %r is read as %r.",
            *(len(other), folder, other[0], found[other[0]]),
        )
    return found


def _kind(name: str) -> str:
    return name.rpartition(".")[2].lower() if has_extension(name) else ""
