"""PlayCanvas's compressed PLY. gsply decodes it by position, so its layout is checked first."""

from pathlib import Path

from viewgap.scene.ply import Header, read_header
from viewgap.scene.reading import incomplete
from viewgap.spec.errors import ViewgapError
from viewgap.splats.formats.arrays import SH_COUNTS, Loaded, check_count, decoding, from_gsply
from viewgap.splats.ply import stated_conventions

_VERTEX = [(f"packed_{part}", "u4") for part in ("position", "rotation", "scale", "color")]
_SH = [[(f"f_rest_{i}", "u1") for i in range(3 * count)] for count in SH_COUNTS]
_CHUNK_FIELDS = 18


def is_compressed(path: Path) -> bool:
    return any("packed_position" in element.types for element in read_header(path).elements)


def read(path: Path) -> Loaded:
    header, size = read_header(path), path.stat().st_size
    if not _is_usual(header):
        raise ViewgapError(
            f"{path} is a compressed PLY of an old or unknown layout. Convert it to a standard "
            "PLY with SuperSplat or splat-transform."
        )
    needed = header.size + sum(e.count * e.dtype(header.encoding).itemsize for e in header.elements)
    if needed != size:
        raise incomplete(path, f"it has {size:,} bytes, and its header needs {needed:,}")
    check_count(path, header.elements[1].count, size)
    import gsply

    with decoding(path):
        gaussians = from_gsply(path, gsply.plyread(path))
    return gaussians, stated_conventions(path, header.comments)


def _is_usual(header: Header) -> bool:
    names = [element.name for element in header.elements]
    if names not in (["chunk", "vertex"], ["chunk", "vertex", "sh"]):
        return False
    chunk, vertex, *sh = header.elements
    return (
        header.encoding == "binary_little_endian"
        and len(chunk.types) == _CHUNK_FIELDS
        and list(vertex.types.items()) == _VERTEX
        and all(e.count == vertex.count and list(e.types.items()) in _SH for e in sh)
    )
