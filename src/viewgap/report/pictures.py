"""Stored renders and photos, made small enough to live inside a page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from viewgap.spec.errors import ViewgapError

LONG_SIDE = 720


@dataclass(frozen=True)
class Picture:
    url: str
    width: int
    height: int


def embed(path: Path) -> Picture:
    try:
        with Image.open(path) as stored:
            image = stored.convert("RGB")
    except OSError as error:
        raise ViewgapError(
            f"{path} cannot be read ({error.strerror or error}), and the report shows it. "
            "Remove result.json from that arm's folder and score the arm again."
        ) from error
    image.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
    # The page enlarges a small picture, and any flaw of compression with it.
    quality = 96 if max(image.size) <= LONG_SIDE / 2 else 82
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, subsampling=0, optimize=True)
    return Picture(
        "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode(), *image.size
    )
