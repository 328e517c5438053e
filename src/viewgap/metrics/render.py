"""A model's rendering as it is scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from viewgap.metrics.profiles import Rounding
from viewgap.scene.model import Pixels

Levels = NDArray[np.uint8] | NDArray[np.float32]
"""An RGB image from 0 to 255, (height, width, 3), rounded or not."""


def to_pixels(colour: NDArray[np.float32]) -> Pixels:
    """Clamp to [0, 1] and round half up, as saving a PNG with torchvision does."""
    levels = colour * 255
    levels += 0.5
    return levels.clip(0, 255, out=levels).astype(np.uint8)


def to_levels(colour: NDArray[np.float32], rounding: Rounding) -> Levels:
    if rounding == "nearest":
        return to_pixels(colour)
    levels = (colour * 255).clip(0, 255)
    return levels.astype(np.uint8) if rounding == "down" else levels


@dataclass(frozen=True, eq=False)
class Render:
    levels: Levels
    """Rounded as the profile says. Under a mask they are black, and so is the photo."""
    alpha: NDArray[np.float32] | None = None
    """(height, width), if the model has one."""

    @cached_property
    def pixels(self) -> Pixels:
        """As it is saved, under every profile."""
        # NumPy would round bytes too, slowly, by way of floats.
        rounded = self.levels if self.levels.dtype == np.uint8 else np.rint(self.levels)
        return rounded.astype(np.uint8, copy=False)
