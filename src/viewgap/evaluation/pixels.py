"""From a render to 8-bit pixels, and the two metrics that compare pixels directly."""

from math import log10

import cv2
import numpy as np
from numpy.typing import NDArray

from viewgap.scene.model import Floats, Pixels

SSIM_WINDOW = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
SSIM_WINDOW /= SSIM_WINDOW.sum()
SSIM_C1, SSIM_C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
# A strip of this many rows stays in the processor's cache, whatever the photo's height.
STRIP = 64


def to_pixels(colour: NDArray[np.float32]) -> Pixels:
    """Clamp to [0, 1] and round half up, as saving a PNG with torchvision does."""
    return (colour * 255 + 0.5).clip(0, 255).astype(np.uint8)


def psnr(render: Pixels, photo: Pixels) -> float | None:
    """From one mean squared error over all channels. None where it would be infinite."""
    error = int(np.square(cv2.absdiff(render, photo), dtype=np.uint16).sum(dtype=np.uint64))
    return 10 * log10(255**2 * photo.size / error) if error else None


def ssim(render: Pixels, photo: Pixels) -> float:
    """The mean over every pixel and channel, with zeros beyond the border."""
    reach, total = len(SSIM_WINDOW) // 2, 0.0
    for top in range(0, len(photo), STRIP):
        above = min(top, reach)
        rows = slice(top - above, top + STRIP + reach)
        similarity = _ssim_map(render[rows].astype(np.float64), photo[rows].astype(np.float64))
        total += float(similarity[above : above + STRIP].sum())
    return total / photo.size


def _ssim_map(x: Floats, y: Floats) -> Floats:
    # In float32 the variances, as differences of large sums, would keep only four digits.
    mean_x, mean_y = _blur(x), _blur(y)
    product, squares = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = 2 * _blur(x * y) - product, _blur(x * x + y * y) - squares
    numerator = (product + SSIM_C1) * (covariance + SSIM_C2)
    return numerator / ((squares + SSIM_C1) * (variances + SSIM_C2))


def _blur(image: Floats) -> Floats:
    blurred = cv2.sepFilter2D(image, -1, SSIM_WINDOW, SSIM_WINDOW, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(blurred, dtype=np.float64)
