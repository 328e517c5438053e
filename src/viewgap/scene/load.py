"""Reading a scene in any format.

A format's `find` lists the pose files that a path stands for. Its `read` returns a draft scene,
with names as the file spells them and the photo folder where the format expects it. This module
makes the names safe, sorts the views and finds their photos.
"""

import logging
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from viewgap.scene import cameras_json, colmap, nerfstudio
from viewgap.scene.model import Points, Scene
from viewgap.scene.names import has_extension, is_safe, leaves_folder, listing, tidy
from viewgap.scene.photo_files import find_photos
from viewgap.scene.reading import reading
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)


class Format(NamedTuple):
    name: str
    find: Callable[[Path], list[Path]]
    read: Callable[[Path], Scene]


FORMATS = (
    Format("a COLMAP model (sparse/0)", colmap.find, colmap.read),
    Format("a nerfstudio transforms.json", nerfstudio.find, nerfstudio.read),
    Format("a 3DGS cameras.json", cameras_json.find, cameras_json.read),
)
"""In order of preference, for a folder that holds several."""

_UNSUPPORTED = {"poses_bounds.npy": "LLFF", "transforms_train.json": "Blender"}


def load_scene(path: str | Path, images: str | Path | None = None) -> Scene:
    """Read the poses in a folder or pose file. No photo is opened, and points wait for first use.

    `images` is the photo folder, inside the scene (such as "images_4") or anywhere else.
    """
    path = _absolute(Path(path))
    with reading(path):
        draft = _read_draft(path)
        parent, names = _safe_names(draft)
        folder = _photo_folder(draft, parent, images)
        files = find_photos(folder, names) if folder else {}
    views, renamed = [], {}
    for view, name in zip(draft.views, names, strict=True):
        file = files.get(name)
        # A name without an extension takes its photo's, so that all formats name a view alike.
        renamed[view.name] = file if file and not has_extension(name) else name
        photo = folder / file if folder and file else None
        views.append(replace(view, name=renamed[view.name], photo=photo))
    return replace(
        draft,
        views=tuple(sorted(views, key=lambda view: view.name)),
        photo_folder=folder,
        read_points=partial(_renamed_points, draft.read_points, renamed),
    )


def _absolute(path: Path) -> Path:
    # Links stay: a linked sparse folder belongs to the scene that links to it.
    return path.resolve() if ".." in path.parts else path.absolute()


def _read_draft(path: Path) -> Scene:
    if not path.exists():
        raise ViewgapError(f"{path} does not exist. Give a scene's folder or its pose file.")
    found = [(form, file) for form in FORMATS for file in form.find(path)]
    if not found:
        raise _no_poses(path)
    (form, file), *others = found
    if others:
        log.info("Reading %s. To read %s instead, give that path.", file, others[0][1])
    draft = form.read(file)
    if not draft.views:
        raise ViewgapError(f"{file} lists no views. Give a model with registered photos.")
    return draft


def _no_poses(path: Path) -> ViewgapError:
    wanted = ", ".join(form.name for form in FORMATS[:-1]) + f" or {FORMATS[-1].name}"
    for name, kind in _UNSUPPORTED.items():
        if path.name == name or (path / name).is_file():
            return ViewgapError(f"{path}: {kind} scenes ({name}) are not supported. Give {wanted}.")
    return ViewgapError(f"{path}: no camera poses found. Give {wanted}, or a folder with one.")


def _safe_names(draft: Scene) -> tuple[str, list[str]]:
    """Names that stay inside any folder, and the parent path that was taken off to make them so."""
    names = [tidy(view.name) for view in draft.views]
    parent = ""
    if any(map(leaves_folder, names)):
        shared = os.path.commonprefix(names)  # noqa: RUF071 (cut back to whole folders below)
        parent = shared[: shared.rfind("/") + 1]
        names = [name.removeprefix(parent) for name in names]
    if unsafe := [name[:200] for name in names if not is_safe(name)]:
        raise ViewgapError(
            f"{draft.source}: the photo name {listing(unsafe)} is empty or too long, has a control "
            "character, or leaves the folder of the others. Name photos relative to one folder."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ViewgapError(
            f"{draft.source} lists {listing(repeated)} more than once. Keep one pose per photo."
        )
    if undecoded := [name for name in names if name != name.encode(errors="replace").decode()]:
        log.warning("%s: not UTF-8, so kept as bytes: %s.", draft.source, listing(undecoded))
    return parent, names


def _photo_folder(draft: Scene, parent: str, images: str | Path | None) -> Path | None:
    if images is None:
        expected = (draft.photo_folder or draft.root) / parent
        # An absolute path from another machine usually ends in a folder that is now beside us.
        choices = [expected, draft.root / expected.name] if parent else [expected]
    else:
        choices = [draft.root / images, Path(images)]
    for folder in choices:
        if os.path.isdir(folder):  # noqa: PTH112 (false for a name that cannot exist)
            return _absolute(folder)
    if images is not None:
        raise ViewgapError(
            f"There is no photo folder {images}, in {draft.root} or here. Check --images."
        )
    return None


def _renamed_points(read: Callable[[], Points | None], renamed: dict[str, str]) -> Points | None:
    points = read()
    if points is None or points.tracks is None:
        return points
    names = tuple(renamed[name] for name in points.tracks.names)
    return replace(points, tracks=replace(points.tracks, names=names))
