"""A COLMAP folder that every trainer reads alike: flat names, pinhole cameras, 8-bit RGB photos."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from viewgap.scene.colmap import write_model
from viewgap.scene.decode import is_upright_jpeg_or_png, open_photo
from viewgap.scene.model import Mask, Pixels, Points, View
from viewgap.scene.photos import Photos
from viewgap.scene.undistort import is_distorted

PhotoSource = Callable[[str], Pixels | Path]
"""From a view's name to its pixels, or to a file that holds exactly those and can be linked."""


def write_folder(
    folder: Path,
    views: Sequence[tuple[str, View]],
    photos_of: PhotoSource,
    points: Points | None,
    written: Callable[[], None] = lambda: None,
) -> list[str]:
    """Write `images` and `sparse/0` from pairs of stem and view. Gives the photos' file names."""
    images = folder / "images"
    images.mkdir(parents=True, exist_ok=True)

    def place(stem: str, view: View) -> str:
        photo = photos_of(view.name)
        if isinstance(photo, Path):
            _link(photo.resolve(), images / (stem + photo.suffix))
            return stem + photo.suffix
        # Never through a link that is already there, which would overwrite the scene's photo.
        with (images / f"{stem}.png").open("xb") as file:
            Image.fromarray(photo).save(file, "PNG", compress_level=1)
        return f"{stem}.png"

    files = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for file in pool.map(lambda pair: place(*pair), views):
            files.append(file)
            written()
    placed = [(file, view) for file, (_, view) in zip(files, views, strict=True)]
    write_model(
        folder / "sparse" / "0",
        [View(file, view.camera) for file, view in placed],
        _renamed(points, {view.name: file for file, view in placed}),
    )
    return files


def write_masks(
    folder: Path, views: Sequence[tuple[str, View]], mask_of: Callable[[str], Mask | None]
) -> None:
    """Write `masks/STEM.png` for every view, since trainers want one for all or for none."""
    (folder / "masks").mkdir()
    for stem, view in views:
        if (mask := mask_of(view.name)) is None:
            mask = np.ones((view.camera.height, view.camera.width), bool)
        Image.fromarray(mask * np.uint8(255)).save(folder / "masks" / f"{stem}.png")


def linkable(photos: Photos, names: Iterable[str]) -> dict[str, Path]:
    """The stored files from which any decoder gets the prepared pixels."""
    files, wanted = {}, set(names)
    for view in photos.scene.views:
        resampled = photos.settings.lens != "ignore" and is_distorted(view.lens)
        if view.name in wanted and view.photo is not None and not resampled:
            camera = photos.camera(view.name)
            with open_photo(view.photo) as image:
                if image.size == (camera.width, camera.height) and _is_plain(view.photo, image):
                    files[view.name] = view.photo
    return files


def _is_plain(path: Path, image: Image.Image) -> bool:
    """Decoders differ on alpha, grey, 16 bits and EXIF rotation."""
    return (
        image.mode == "RGB"
        and not any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
        and not image.has_transparency_data
        and is_upright_jpeg_or_png(path, image)  # Last, since it decodes a PNG and drops its tiles.
    )


def _link(source: Path, target: Path) -> None:
    """A hard link comes first, since it also works inside a container or after a move."""
    for link in (target.hardlink_to, target.symlink_to):
        with suppress(OSError):
            return link(source)
    with source.open("rb") as old, target.open("xb") as new:
        shutil.copyfileobj(old, new)


def _renamed(points: Points | None, files: Mapping[str, str]) -> Points | None:
    if points is None or points.tracks is None:
        return points
    names = tuple(files.get(name, "") for name in points.tracks.names)
    return replace(points, tracks=replace(points.tracks, names=names))
