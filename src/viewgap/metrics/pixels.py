"""PSNR and SSIM, which compare pixels directly."""

import os
from concurrent.futures import ThreadPoolExecutor
from math import log10

import cv2
import numpy as np

from viewgap.metrics.profiles import Profile, SsimBorder
from viewgap.metrics.render import Levels, Render
from viewgap.scene.model import Floats, Mask, Pixels

SSIM_WINDOW = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
SSIM_WINDOW /= SSIM_WINDOW.sum()
SSIM_C1, SSIM_C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
# A strip of this many rows stays in the processor's cache, whatever the photo's height.
STRIP = 64
MOST_THREADS = 8


def measure_psnr(render: Render, photo: Pixels, mask: Mask | None, profile: Profile) -> float | str:
    value = psnr(render.levels, photo, None if profile.counts_masked else mask)
    return "the render equals the photo, so PSNR is infinite" if value is None else value


def measure_ssim(render: Render, photo: Pixels, mask: Mask | None, profile: Profile) -> float | str:
    value = ssim(render.levels, photo, profile.ssim_border, None if profile.counts_masked else mask)
    return "no SSIM window lies inside the photo" if value is None else value


def psnr(render: Levels, photo: Levels, mask: Mask | None = None) -> float | None:
    """From one mean squared error over all channels. None where it would be infinite."""
    if mask is not None:
        render, photo = render[mask], photo[mask]
    differences = np.subtract(render, photo, dtype=np.float32)
    error = np.square(differences, out=differences).mean(dtype=np.float64)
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

    def strip_sum(top: int) -> float:
        above = min(top, reach)
        rows = slice(top - above, top + STRIP + reach)
        x, y = render[rows].astype(np.float64), photo[rows].astype(np.float64)
        similarity = _ssim_map(x, y, beyond)[above : above + STRIP]
        return float(np.einsum("ijc,ij->", similarity, counted[top : top + STRIP]))

    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1)) as threads:
        for part in threads.map(strip_sum, range(0, len(photo), STRIP)):
            total += part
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
