"""PlayCanvas's SOG: a meta.json and WebP images, in a folder or zipped.

gsply decodes it, and trusts the names, image sizes and codebooks, so those are checked first.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Literal

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from viewgap.scene.limits import MAX_LIST_BYTES, MAX_PLY_HEADER_BYTES, check_limit
from viewgap.scene.names import is_safe
from viewgap.scene.reading import incomplete, reading
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.formats.arrays import SMALL, Loaded, check_count, decoding, from_gsply

META = "meta.json"
_PALETTE_PIXELS = 2**16 * 15
_Folder = Path | zipfile.Path


class _Attribute(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    files: list[str] = Field(min_length=1, max_length=2)
    codebook: list[float] | None = Field(default=None, min_length=256, max_length=256)
    shape: list[NonNegativeInt] = Field(default=[0], min_length=1)


class _Ranged(_Attribute):
    mins: list[float] | None = Field(default=None, min_length=3)
    maxs: list[float] | None = Field(default=None, min_length=3)


class _Colours(_Attribute):
    mins: list[float] | None = Field(default=None, min_length=4)
    maxs: list[float] | None = Field(default=None, min_length=4)


class _Version(BaseModel):
    model_config = ConfigDict(defer_build=True)

    version: int = 1


class _Meta(_Version):
    count: NonNegativeInt = 0
    model: Literal["default", "antialiased"] = "default"
    means: _Ranged
    scales: _Ranged
    quats: _Attribute
    sh0: _Colours
    shN: _Attribute | None = None


def read(path: Path) -> Loaded:
    if path.suffix.lower() == ".json" and path.name != META:
        raise ViewgapError(f"{path} is not a model. For SOG, give one {META} or a .sog file.")
    with decoding(path):
        with _folder(path) as folder:
            meta = _read_meta(path, folder)
            _check_images(path, folder, meta)
        from gsply.sog_reader import sogread

        gaussians = from_gsply(path, sogread(path))
    antialiased = meta.model == "antialiased"
    return gaussians, RenderConventions(filter_2d="antialiased") if antialiased else None


@contextmanager
def _folder(path: Path) -> Iterator[_Folder]:
    if path.name == META:
        check_limit(path, path.stat().st_size, MAX_PLY_HEADER_BYTES, "bytes")
        yield path.parent
        return
    with zipfile.ZipFile(path) as archive:
        # WebP does not compress further, so a real archive is about as large as its content.
        size = sum(entry.file_size for entry in archive.infolist())
        check_limit(path, size, 2 * path.stat().st_size + 2**20, "bytes once unpacked")
        yield zipfile.Path(archive)


def _read_meta(path: Path, folder: _Folder) -> _Meta:
    content = _member(path, folder, META)
    with reading(path):
        if (version := _Version.model_validate_json(content).version) not in (1, 2):
            raise ViewgapError(
                f"{path} is SOG version {version}, and versions 1 and 2 are read. "
                "Convert it to PLY with splat-transform."
            )
        return _Meta.model_validate_json(content)


def _check_images(path: Path, folder: _Folder, meta: _Meta) -> None:
    count = meta.count if meta.version == 2 else meta.means.shape[0]
    parts = (meta.means, meta.scales, meta.quats, meta.sh0, meta.shN)
    palette = meta.shN.files[0] if meta.shN else None
    size = 0
    for name in (name for part in parts if part for name in part.files):
        content = _member(path, folder, name)
        size += len(content)
        if content[12:16] == b"VP8 ":
            raise ViewgapError(f"{path}: {name} is lossy WebP, which scrambles it. Export again.")
        with Image.open(BytesIO(content), formats=["WEBP"]) as image:
            pixels = image.width * image.height
        least, most = (0, _PALETTE_PIXELS) if name == palette else (count, 2 * count + SMALL)
        if not least <= pixels <= most:
            raise incomplete(path, f"{name} has {pixels:,} pixels for {count:,} Gaussians")
    check_count(path, count, size)


def _member(path: Path, folder: _Folder, name: str) -> bytes:
    if not (is_safe(name) and (folder / name).is_file()):
        raise incomplete(path, f"it has no file {name[:200]!r}")
    if isinstance(folder, Path):
        check_limit(folder / name, (folder / name).stat().st_size, MAX_LIST_BYTES, "bytes")
    return (folder / name).read_bytes()
