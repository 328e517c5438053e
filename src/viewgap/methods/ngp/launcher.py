"""Running a kernel by name, or the MLPs, on either kind of device."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

LEVELS = 16
FEATURES = 2 * LEVELS
HIDDEN = 64
GEOMETRY = HARMONICS = 16
# The kernels find density from the start of the weights: one layer, and the first row of the next.
# The colour MLP's fourth output is unused; it keeps the rows aligned.
LAYERS = (
    *((HIDDEN, FEATURES), (GEOMETRY, HIDDEN)),
    *((HIDDEN, HARMONICS + GEOMETRY), (HIDDEN, HIDDEN), (4, HIDDEN)),
)
"""Each is an (outputs, inputs) matrix, with no bias. Hidden layers have ReLU."""
SIZES = [outputs * inputs for outputs, inputs in LAYERS]
MAX_LOG_DENSITY = 15.0
MIN_TRANSMITTANCE = 1e-4
ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-15


def layers_of(weights: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Views of the density MLP's layers and of the colour MLP's."""
    layers = [part.view(shape) for part, shape in zip(weights.split(SIZES), LAYERS, strict=True)]
    return layers[:2], layers[2:]


class Evaluation(NamedTuple):
    logits: Tensor
    backward: Callable[[Tensor, Tensor], Tensor]
    """From the logits' gradient, writes the weights' and returns the features'.

    It needs whole groups of samples.
    """


class Launcher(Protocol):
    device: torch.device
    sum_type: torch.dtype
    """What the table's gradient is added up in."""

    def __call__(self, kernel: str, items: int, *arguments: Tensor | int | float) -> None: ...

    def mlps(
        self, weights: Tensor, features: Tensor, harmonics: Tensor, owners: Tensor
    ) -> Evaluation:
        """Sample i has `features[i]` and `harmonics[owners[i]]`."""
