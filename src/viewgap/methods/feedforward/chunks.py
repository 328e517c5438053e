"""The `.torch` chunks of pixelSplat and its successors.

A chunk is a list of clips, each with a `key`, `images` (the bytes of image files) and `cameras`.
A camera's row is fx/W, fy/H, cx/W, cy/H, two zeros, then world-to-camera by rows in OpenCV's axes.
"""

import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from viewgap.scene.decode import rgb_pixels
from viewgap.scene.limits import MAX_PIXELS, check_limit
from viewgap.scene.model import Camera, Pixels
from viewgap.scene.poses import Intrinsics, make_views
from viewgap.scene.reading import incomplete, reading
from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import atomic_write
from viewgap.spec.rendering import Colour
from viewgap.splats.formats.checkpoint import load_plain


@dataclass(frozen=True, eq=False)
class Clip:
    chunk: Path
    key: str
    images: Sequence[torch.Tensor]
    rows: torch.Tensor

    def cameras(self) -> list[Camera]:
        """Each frame's camera, for an image of one pixel."""
        rows = self.rows.double().numpy(force=True)
        views = make_views(
            self.chunk,
            [f"{self.key}/{frame}" for frame in range(len(rows))],
            [Intrinsics(1, 1, *row) for row in rows[:, :4].tolist()],
            rows[:, 6:].reshape(-1, 3, 4),
            camera_to_world=False,
        )
        return [view.camera for view in views]

    def pixels(self, frame: int, background: Colour) -> Pixels:
        file = BytesIO(self.images[frame].numpy().tobytes())
        try:
            with Image.open(file, formats=("JPEG", "PNG", "WEBP")) as image:
                check_limit(self.chunk, image.width * image.height, MAX_PIXELS, "pixels a frame")
                return rgb_pixels(self.chunk, image, background)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            cause = f"frame {frame} of {self.key!r} is not a whole JPEG, PNG or WebP image"
            raise incomplete(self.chunk, cause) from error


def read_chunk(path: Path) -> list[Clip]:
    try:
        with reading(path):
            content = load_plain(path, "Save it with only lists, dictionaries, text and tensors.")
    except (zipfile.BadZipFile, RuntimeError, EOFError, ValueError, LookupError) as error:
        raise incomplete(path, "it is not a whole file of torch.save's") from error
    if not (isinstance(content, list) and all(map(_is_clip, content))):
        raise ViewgapError(
            f"{path} is not a list of clips, each with a key, images and a row of 18 numbers for "
            "each image. Give chunks in pixelSplat's format."
        )
    return [Clip(path, clip["key"], clip["images"], clip["cameras"]) for clip in content]


def write_chunk(path: Path, clips: Iterable[tuple[str, Sequence[tuple[Camera, bytes]]]]) -> None:
    """From each clip's key and frames. A frame is a camera and the bytes of an image file."""
    content = [
        {
            "key": key,
            "url": "",
            "timestamps": torch.arange(len(frames)),
            "cameras": torch.from_numpy(np.array([_row(at) for at, _ in frames], np.float32)),
            "images": [torch.frombuffer(bytearray(file), dtype=torch.uint8) for _, file in frames],
        }
        for key, frames in clips
    ]
    with atomic_write(path) as file:
        torch.save(content, file)


def _row(camera: Camera) -> list[float]:
    unit = camera.resized(1, 1)
    pose = np.column_stack([camera.rotation, camera.translation])
    return [unit.fx, unit.fy, unit.cx, unit.cy, 0, 0, *pose.ravel()]


def _is_clip(clip: object) -> bool:
    if not (isinstance(clip, dict) and isinstance(clip.get("key"), str)):
        return False
    images, rows = clip.get("images"), clip.get("cameras")
    return (
        isinstance(images, list)
        and all(isinstance(image, torch.Tensor) and image.dtype == torch.uint8 for image in images)
        and isinstance(rows, torch.Tensor)
        and rows.shape == (len(images), 18)
    )
