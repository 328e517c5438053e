"""The radiance field.

Points are (S, 4): a position in the unit cube, then the length of ray that the point stands for.
Their logits are (S, 4): red, green and blue before the sigmoid, then 1 + log density.
"""

from math import sqrt
from typing import NamedTuple

import torch
from torch import Tensor

from viewgap.methods.ngp import mlp
from viewgap.methods.ngp.launcher import FEATURES, HIDDEN, LEVELS, Launcher
from viewgap.methods.ngp.recipe import Recipe

GEOMETRY = HARMONICS = 16
# The kernels find density from the start of the weights: one layer, and the first row of the next.
# The colour MLP's fourth output is unused; it keeps the rows aligned.
LAYERS = (
    *((HIDDEN, FEATURES), (GEOMETRY, HIDDEN)),
    *((HIDDEN, HARMONICS + GEOMETRY), (HIDDEN, HIDDEN), (4, HIDDEN)),
)
SIZES = [outputs * inputs for outputs, inputs in LAYERS]
START_FEATURE = 1e-4


class Parameters(NamedTuple):
    table: Tensor
    """(entries, 2), level after level."""
    weights: Tensor
    """Flat, layer after layer."""

    def mlps(self) -> tuple[list[Tensor], list[Tensor]]:
        """Views of the density MLP's layers and of the colour MLP's."""
        parts = zip(self.weights.split(SIZES), LAYERS, strict=True)
        layers = [part.view(shape) for part, shape in parts]
        return layers[:2], layers[2:]


class Evaluation(NamedTuple):
    logits: Tensor
    density_values: list[Tensor]
    colour_values: list[Tensor]


class Field:
    """All zeros until it is randomised or read."""

    def __init__(self, recipe: Recipe, launch: Launcher) -> None:
        rows, entries = [], 0
        for level in range(LEVELS):
            growth = (recipe.finest / recipe.coarsest) ** (level / (LEVELS - 1))
            cells = round(recipe.coarsest * growth)
            size = min((cells + 1) ** 3, 2**recipe.table_bits)
            rows.append([cells, entries, size, int(size < (cells + 1) ** 3)])
            entries += size
        self.levels = torch.tensor(rows, dtype=torch.int32, device=launch.device)
        """For each level: cells a side, first entry, entries, and whether it is hashed."""
        self.parameters = Parameters(
            torch.zeros(entries, 2, device=launch.device),
            torch.zeros(sum(SIZES), device=launch.device),
        )
        self._density_mlp, self._colour_mlp = self.parameters.mlps()
        self._launch = launch

    def randomise(self, random: torch.Generator) -> None:
        self.parameters.table.uniform_(-START_FEATURE, START_FEATURE, generator=random)
        for layer in (*self._density_mlp, *self._colour_mlp):
            bound = sqrt(6 / sum(layer.shape))
            layer.uniform_(-bound, bound, generator=random)

    def zero_gradients(self) -> Parameters:
        table, weights = self.parameters
        sums = torch.zeros_like(table, dtype=self._launch.sum_type)
        return Parameters(sums, torch.zeros_like(weights))

    def densities(self, points: Tensor) -> Tensor:
        densities = points.new_empty(len(points))
        self._launch("measure", len(points), points, self.levels, *self.parameters, densities)
        return densities

    def evaluate(self, points: Tensor, harmonics: Tensor) -> Evaluation:
        features = points.new_empty(len(points), FEATURES)
        self._launch("encode", len(points), points, self.levels, self.parameters.table, features)
        density_values = mlp.forward(self._density_mlp, features)
        geometry = density_values[-1]
        inputs = torch.cat([harmonics, geometry], dim=1)
        # Colour is not told the density: a constant takes its place.
        inputs[:, HARMONICS].fill_(1)
        colour_values = mlp.forward(self._colour_mlp, inputs)
        logits = colour_values[-1]
        logits[:, 3].copy_(geometry[:, 0])
        return Evaluation(logits, density_values, colour_values)

    def backward(
        self, points: Tensor, seen: Evaluation, by_logits: Tensor, into: Parameters
    ) -> None:
        """Add to the table's gradient, and write that of the weights."""
        into_density, into_colour = into.mlps()
        by_colour = by_logits.clone()
        by_colour[:, 3].zero_()
        by_inputs = mlp.backward(self._colour_mlp, seen.colour_values, by_colour, into_colour)
        by_geometry = by_inputs[:, HARMONICS:].contiguous()
        by_geometry[:, 0].copy_(by_logits[:, 3])
        by_features = mlp.backward(
            self._density_mlp, seen.density_values, by_geometry, into_density
        )
        self._launch("scatter", LEVELS * len(points), points, self.levels, by_features, into.table)
