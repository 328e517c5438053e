"""A user's own list of views to hold out, one name a line."""

import logging
from pathlib import Path

from viewgap.scene.model import Scene
from viewgap.scene.names import NameIndex, listing, tidy
from viewgap.scene.reading import read_bounded
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)


def read_name_list(path: Path, scene: Scene) -> set[str]:
    """The listed views, under the scene's own names."""
    text = read_bounded(path).decode("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise ViewgapError(f"{path} is not UTF-8 text. Save it as UTF-8, with one name a line.")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise ViewgapError(f"{path} is empty. List the views to hold out, one name a line.")
    index = NameIndex(scene.names)
    folder = f"{scene.photo_folder.name}/" if scene.photo_folder else ""
    names, unknown = set(), []
    for line in dict.fromkeys(lines):
        name = tidy(line)
        matches = index.matches(name) or index.matches(name.removeprefix(folder))
        if len(matches) > 1:
            raise ViewgapError(
                f"{path}: {line!r} could be any of {listing(matches)}. Write the name in full."
            )
        if not matches:
            unknown.append(line[:200])
        names.update(matches)
    if unknown:
        raise ViewgapError(
            f"{path} lists names that are not views of {scene.source}: {listing(unknown)}. "
            f"Write one name a line, such as {scene.names[0]!r}."
        )
    if len(names) < len(lines):
        log.warning("%s repeats names: its %d lines are %d views.", path, len(lines), len(names))
    return names
