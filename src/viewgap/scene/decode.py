"""From a photo file to 8-bit RGB pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from viewgap.scene.limits import MAX_PIXELS, MAX_SIDE, check_limit
from viewgap.scene.model import Mask, Pixels
from viewgap.scene.reading import incomplete, reading
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import BLACK, Colour

# Named, because some of Pillow's other decoders hand the file to an outside program.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM")
JPEG_SUFFIXES = (".jpg", ".jpeg")
_PLAIN_SUFFIXES = {"JPEG": JPEG_SUFFIXES, "MPO": JPEG_SUFFIXES, "PNG": (".png",)}


@contextmanager
def open_photo(
    path: Path, content: bytes | None = None, formats: tuple[str, ...] = FORMATS
) -> Iterator[Image.Image]:
    """Open a photo's header, from its `content` if that has been read already.

    Errors from decoding it inside the block also name the file.
    """
    with reading(path), path.open("rb") if content is None else BytesIO(content) as file:
        try:
            with Image.open(file, formats=formats) as image:
                check_limit(path, image.width * image.height, MAX_PIXELS, "pixels")
                check_limit(path, max(image.size), MAX_SIDE, "pixels on its long side")
                # Pillow turns a TIFF as it decodes, so its stored pixels cannot be had.
                if image.format == "TIFF" and orientation(image) != 1:
                    raise ViewgapError(f"{path} is a TIFF with a rotation tag. Save it as PNG.")
                yield image
        except UnidentifiedImageError as error:
            raise ViewgapError(
                f"{path} is damaged, or is not one of {', '.join(formats)}. "
                "Copy it again or convert it."
            ) from error
        except Image.DecompressionBombError as error:
            raise ViewgapError(
                f"{path} is over the limit of {MAX_PIXELS:,} pixels. Reduce the photo."
            ) from error
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise incomplete(path, str(error)) from error


def is_upright_jpeg_or_png(path: Path, image: Image.Image) -> bool:
    """And is named as one, so that any program reads it."""
    is_named = path.suffix.lower() in _PLAIN_SUFFIXES.get(image.format or "", ())
    return is_named and orientation(image) == 1


def orientation(image: Image.Image) -> int:
    """The EXIF orientation: 1 is upright, and 5 to 8 swap width and height."""
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def rgb_pixels(path: Path, image: Image.Image, background: Colour | None) -> Pixels:
    """Without a background, the colours as they are stored, whatever their alpha."""
    if image.mode.startswith(("I", "F")):
        grey = np.asarray(image)
        if image.mode == "F" or grey.min() < 0 or grey.max() > 65535:
            raise ViewgapError(f"{path} has 32-bit pixels. Save it with 8 or 16 bits a channel.")
        return np.repeat(np.rint(grey / 257).astype(np.uint8)[..., None], 3, axis=2)
    if not image.has_transparency_data:
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    if background is None:
        return np.array(image.convert("RGBA").convert("RGB"))
    rgba = np.asarray(image.convert("RGBA"), np.float32)
    alpha = rgba[..., 3:] / 255
    behind = 255 * np.array(background, np.float32)
    return np.asarray(np.rint(rgba[..., :3] * alpha + behind * (1 - alpha)), np.uint8)


def alpha_pixels(image: Image.Image) -> Mask | None:
    """True except where the photo is fully transparent. None if it has no alpha."""
    if not image.has_transparency_data or image.mode.startswith(("I", "F")):
        return None
    return np.asarray(image.convert("RGBA").getchannel("A")) > 0


def mask_pixels(path: Path, image: Image.Image) -> Mask:
    """Any pixel but a black or clear one counts, as in COLMAP and nerfstudio."""
    if image.mode.startswith(("I", "F")):
        return np.asarray(image) > 0
    # JPEG rings round every edge, so there "not black" would take in a halo.
    darkest = 128 if image.format == "JPEG" else 1
    return np.asarray(rgb_pixels(path, image, BLACK).max(axis=2) >= darkest)
