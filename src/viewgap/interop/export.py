"""Writing views where another trainer can train on them."""

from collections.abc import Sequence
from pathlib import Path

from viewgap.interop.folder import PhotoSource, write_folder
from viewgap.interop.layouts import plain_stems, ranked_stems
from viewgap.scene.model import Points, View


def write_filtered(
    folder: Path, views: Sequence[View], photos_of: PhotoSource, points: Points | None
) -> dict[str, str]:
    """Write a new COLMAP folder of just these views. Gives each photo's file name, to its view's.

    `photos_of(name)` is on the grid of that view's camera, which is written as a pinhole.
    """
    names = [view.name for view in views]
    stems = plain_stems(names) or ranked_stems(names)
    files = write_folder(folder, [(stems[view.name], view) for view in views], photos_of, points)
    return dict(zip(files, names, strict=True))
