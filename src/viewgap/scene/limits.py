"""The largest inputs that are read. Each is far above real use, and keeps a bad file cheap."""

from pathlib import Path

from viewgap.spec.errors import ViewgapError

MAX_VIEWS = 100_000
MAX_NAME_LENGTH = 1024
MAX_POINTS = 200_000_000
"""Sparse points or Gaussians in one file."""
MAX_PACKED_PER_BYTE = 1
"""Gaussians to a byte of a compressed model. Real ones take ten bytes or more each."""
MAX_PIXELS = 170_000_000
MAX_SIDE = 32_000
"""OpenCV cannot resample a larger photo."""
MAX_COORDINATE = 1e12
MAX_PLY_HEADER_BYTES = 2**20
MAX_LIST_BYTES = 2**28
"""A JSON pose file or a list of names."""


def check_limit(path: Path, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ViewgapError(
            f"{path} has {count:,} {what}, and the limit is {limit:,}. "
            "Check that it is the right file and is not damaged, or reduce it."
        )
