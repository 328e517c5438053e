"""From a render to the levels that are scored, and the two metrics that compare them directly."""

from math import log10

import cv2
import numpy as np
from numpy.typing import NDArray

from viewgap.scene.model import Floats, Mask, Pixels
from viewgap.spec.metrics import Rounding, SsimBorder

Levels = NDArray[np.uint8] | NDArray[np.float32]
"""An RGB image from 0 to 255, (height, width, 3), rounded or not."""

SSIM_WINDOW = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
SSIM_WINDOW /= SSIM_WINDOW.sum()
SSIM_C1, SSIM_C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
# A strip of this many rows stays in the processor's cache, whatever the photo's height.
STRIP = 64


def to_pixels(colour: NDArray[np.float32]) -> Pixels:
    """Clamp to [0, 1] and round half up, as saving a PNG with torchvision does."""
    return (colour * 255 + 0.5).clip(0, 255).astype(np.uint8)


def to_levels(colour: NDArray[np.float32], rounding: Rounding) -> Levels:
    if rounding == "nearest":
        return to_pixels(colour)
    levels = (colour * 255).clip(0, 255)
    return levels.astype(np.uint8) if rounding == "down" else levels


def psnr(render: Levels, photo: Levels, mask: Mask | None = None) -> float | None:
    """From one mean squared error over all channels. None where it would be infinite."""
    if mask is not None:
        render, photo = render[mask], photo[mask]
    error = np.square(np.subtract(render, photo, dtype=np.float32)).mean(dtype=np.float64)
    return 10 * log10(255**2 / error) if error else None


def ssim(
    render: Levels, photo: Levels, border: SsimBorder = "zeros", mask: Mask | None = None
) -> float | None:
    """The mean over channels and over the windows centred in `mask`. None if there are none."""
    reach, total = len(SSIM_WINDOW) // 2, 0.0
    counted = np.ones(photo.shape[:2], np.bool_) if mask is None else mask.copy()
    if border == "crop":
        counted[:reach] = counted[-reach:] = counted[:, :reach] = counted[:, -reach:] = False
    beyond = cv2.BORDER_REFLECT_101 if border == "mirror" else cv2.BORDER_CONSTANT
    for top in range(0, len(photo), STRIP):
        above = min(top, reach)
        rows = slice(top - above, top + STRIP + reach)
        x, y = render[rows].astype(np.float64), photo[rows].astype(np.float64)
        similarity = _ssim_map(x, y, beyond)[above : above + STRIP]
        total += float(np.einsum("ijc,ij->", similarity, counted[top : top + STRIP]))
    windows = int(counted.sum())
    return total / (3 * windows) if windows else None


def _ssim_map(x: Floats, y: Floats, beyond: int) -> Floats:
    def blur(image: Floats) -> Floats:
        blurred = cv2.sepFilter2D(image, -1, SSIM_WINDOW, SSIM_WINDOW, borderType=beyond)
        return np.asarray(blurred, dtype=np.float64)

    # In float32 the variances, as differences of large sums, would keep only four digits.
    mean_x, mean_y = blur(x), blur(y)
    product, squares = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance, variances = 2 * blur(x * y) - product, blur(x * x + y * y) - squares
    numerator = (product + SSIM_C1) * (covariance + SSIM_C2)
    return numerator / ((squares + SSIM_C1) * (variances + SSIM_C2))
