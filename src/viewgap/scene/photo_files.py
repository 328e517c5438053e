"""Which file in a photo folder is which view's photo."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from viewgap.scene.names import NameIndex, has_extension

log = logging.getLogger(__name__)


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
