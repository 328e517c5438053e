"""Which file in a folder of masks is which view's mask."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os.path import isfile
from pathlib import Path

from viewgap.scene.model import View
from viewgap.scene.names import NameIndex, listing, without_extension
from viewgap.scene.photo_files import index_photos
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)


def with_masks(views: Sequence[View], root: Path, photo_folder: Path | None) -> Sequence[View]:
    """Give a mask from the scene's folder of them to each view that does not name its own."""
    if photo_folder is None:
        return views
    reduced = photo_folder.name.replace("images", "masks", 1)
    folders = [photo_folder.parent / reduced] if reduced != photo_folder.name else []
    if folder := next((f for f in [*folders, root / "masks"] if f.is_dir()), None):
        index = index_photos(folder, [view.name for view in views])
        views = [_with_mask(view, folder, index) for view in views]
    bare = [view.name for view in views if view.mask is None]
    if folder is not None and len(bare) == len(views):
        log.warning("%s has no file named after a photo, so no masks are used.", folder)
    elif 0 < len(bare) < len(views):
        log.warning("%s: no mask for %s, so all of their pixels count.", root, listing(bare))
    return views


def _with_mask(view: View, folder: Path, index: NameIndex) -> View:
    if view.mask is not None and isfile(view.mask):  # noqa: PTH113 (false for an impossible name)
        return view
    stem = without_extension(view.name)
    # COLMAP's spelling comes first: the photo's whole name, then .png.
    for name in (f"{view.name}.png", f"{stem}.png", f"{stem}.mask.png", f"{stem}_mask.png"):
        if len(found := index.matches(name)) > 1:
            raise ViewgapError(
                f"{folder}: the mask of {view.name!r} could be any of {listing(found)}. Keep one."
            )
        if found:
            return replace(view, mask=folder / found[0])
    return view
