"""Upright copies of a user's photos, in formats that COLMAP and every trainer read."""

import shutil
from collections.abc import Sequence
from numbers import Real
from pathlib import Path

from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from viewgap.capture.looks import sharpness, small_grey
from viewgap.capture.records import Shot, Unposed
from viewgap.scene.decode import (
    FORMATS,
    JPEG_SUFFIXES,
    is_upright_jpeg_or_png,
    open_photo,
    rgb_pixels,
)
from viewgap.scene.names import is_safe
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.spec.rendering import BLACK

JPEG = {"quality": 95, "subsampling": 0}


def copy_photos(
    folder: Path, digests: dict[str, str], into: Path, progress: Progress
) -> tuple[list[Shot], list[Unposed]]:
    """`digests` has each photo's name in `folder`, in the order of capture."""
    register_heif_opener()
    copier, shots, left_out = _Copier(folder, list(digests), into), [], []
    originals = {digests[name]: name for name in sorted(digests, key=_seniority, reverse=True)}
    for done, (name, digest) in enumerate(digests.items(), 1):
        if originals[digest] != name:
            left_out.append(Unposed(name=name, reason=f"It is a copy of {originals[digest]}."))
        elif not is_safe(name):
            reason = "Its name holds a backslash, a colon or a control character."
            left_out.append(Unposed(name=name, reason=reason))
        else:
            try:
                shots.append(copier.copy(name, done))
            except ViewgapError as error:
                reason = str(error).replace(str(folder / name), "It")
                left_out.append(Unposed(name=name, reason=reason))
        progress("Reading photos", done, len(digests))
    return shots, left_out


def _seniority(name: str) -> tuple[int, str]:
    return len(name), name


class _Copier:
    def __init__(self, folder: Path, names: Sequence[str], into: Path) -> None:
        self._folder, self._into = folder, into
        self._taken = {name.casefold() for name in names}
        self._cameras: dict[str, int] = {}

    def copy(self, name: str, number: int) -> Shot:
        path = self._folder / name
        with open_photo(path, formats=(*FORMATS, "HEIF")) as image:
            suffix = path.suffix.lower()
            is_plain = is_upright_jpeg_or_png(path, image) and image.mode in ("RGB", "RGBA", "L")
            upright = ImageOps.exif_transpose(image)
            pixels, exif = rgb_pixels(path, upright, BLACK), _camera_tags(upright.getexif())
        camera = self._cameras.setdefault(repr((pixels.shape, exif.tobytes())), len(self._cameras))
        file = f"{camera}/{number:06}{suffix if is_plain else '.jpg'}"
        (self._into / file).parent.mkdir(parents=True, exist_ok=True)
        if is_plain:
            shutil.copyfile(path, self._into / file)
        else:
            Image.fromarray(pixels).save(self._into / file, "JPEG", exif=exif, **JPEG)
        grey = small_grey(pixels)
        return Shot(
            source=name,
            name=name if is_plain or suffix in JPEG_SUFFIXES else self._as_jpeg(name),
            file=file,
            sharpness=sharpness(grey),
            brightness=grey.mean(),
        )

    def _as_jpeg(self, name: str) -> str:
        new = f"{name.rpartition('.')[0]}.jpg"
        while new.casefold() in self._taken:
            new = f"{new[:-4]}_.jpg"
        self._taken.add(new.casefold())
        return new


def _camera_tags(exif: Image.Exif) -> Image.Exif:
    """What tells one camera and zoom from another, and gives COLMAP a first focal length."""
    tags, kept = ExifTags.Base, Image.Exif()
    kept.update({tag: str(exif[tag]) for tag in (tags.Make, tags.Model) if tag in exif})
    details = exif.get_ifd(ExifTags.IFD.Exif)
    for tag, kind in ((tags.FocalLength, float), (tags.FocalLengthIn35mmFilm, int)):
        if isinstance(length := details.get(tag), Real) and 0 < float(length) < 2**16:
            kept.get_ifd(ExifTags.IFD.Exif)[tag] = kind(float(length))
    return kept
