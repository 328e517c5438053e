"""Niantic's SPZ: one gzip stream up to version 3, and a zstd stream an attribute in version 4.

gsply decodes it. It unpacks without a bound, drops the flags and keeps the file's axes, so those
are seen to here.
"""

import gzip
from io import SEEK_CUR
from pathlib import Path
from struct import Struct
from typing import BinaryIO

import torch

from viewgap.scene.reading import incomplete
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import MAX_SH_DEGREE, RenderConventions
from viewgap.splats.formats.arrays import SH_COUNTS, Loaded, check_count, decoding, from_gsply
from viewgap.splats.gaussians import Gaussians

_HEADER = Struct("<4sIIBBBB")
"""Magic, version, count, SH degree, fractional bits, flags and, in version 4, streams."""
_STREAM = Struct("<QQ")
_ANTIALIASED = 1
_BLOCK = 2**20
# The sign that each SH basis function takes when y and z change theirs.
_SH_SIGNS = (-1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1, -1, 1, -1, 1)


def read(path: Path) -> Loaded:
    with decoding(path):
        flags = _checked_flags(path)
        import gsply

        gaussians = _to_ply_axes(from_gsply(path, gsply.read_spz(path)))
    # Writers leave the flag clear when they do not know, so only a set one states anything.
    return gaussians, RenderConventions(filter_2d="antialiased") if flags & _ANTIALIASED else None


def _checked_flags(path: Path) -> int:
    with path.open("rb") as file:
        zipped = file.peek(2).startswith(b"\x1f\x8b")
        content = gzip.GzipFile(fileobj=file) if zipped else file
        start = content.read(_HEADER.size)
        if len(start) < _HEADER.size or not start.startswith(b"NGSP"):
            raise incomplete(path, "it does not start with an SPZ header")
        _, version, count, degree, _, flags, streams = _HEADER.unpack(start)
        if version not in ((2, 3) if zipped else (4,)) or degree > MAX_SH_DEGREE:
            raise ViewgapError(
                f"{path} is SPZ version {version} with SH degree {degree}, and versions 2 to 4 "
                f"are read, up to degree {MAX_SH_DEGREE}. Convert it to PLY."
            )
        check_count(path, count, path.stat().st_size)
        if zipped:
            each = (19 if version == 2 else 20) + 3 * SH_COUNTS[degree]
            _check_gzip(path, content, count * each, extended=flags > _ANTIALIASED)
        else:
            _check_streams(path, file, streams)
    return int(flags)


def _check_gzip(path: Path, content: gzip.GzipFile | BinaryIO, size: int, extended: bool) -> None:
    found, most = 0, size + (_BLOCK if extended else 0)
    while found <= most and (block := content.read(_BLOCK)):
        found += len(block)
    if not size <= found <= most:
        raise incomplete(path, f"it does not unpack to the {size:,} bytes that its header needs")


def _check_streams(path: Path, file: BinaryIO, streams: int) -> None:
    """gsply holds the table to the count, but zstd allocates what a stream itself declares."""
    import zstandard

    file.seek(int.from_bytes(file.read(4), "little"))
    for packed, size in _STREAM.iter_unpack(file.read(streams * _STREAM.size)):
        start = file.read(min(packed, 32))
        if zstandard.frame_content_size(start) not in (-1, size):
            raise incomplete(path, "a stream does not have the size that its table gives")
        file.seek(packed - len(start), SEEK_CUR)


def _to_ply_axes(gaussians: Gaussians) -> Gaussians:
    """SPZ has y up and z backward: half a turn about x from a PLY."""
    gaussians.means[:, 1:] *= -1
    gaussians.quats[:, 2:] *= -1
    gaussians.sh_rest *= torch.tensor(_SH_SIGNS[: gaussians.sh_rest.shape[1]])[:, None]
    return gaussians
