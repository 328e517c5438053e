"""The radiance field.

Points are (S, 4): a position in the unit cube, then the length of ray that the point stands for.
Their logits are (S, 4): red, green and blue before the sigmoid, then 1 + log density.
"""

from itertools import chain
from math import sqrt
from typing import NamedTuple

import torch
from torch import Tensor

from viewgap.methods.ngp.launcher import FEATURES, LEVELS, SIZES, Evaluation, Launcher, layers_of
from viewgap.methods.ngp.recipe import Recipe

START_FEATURE = 1e-4


class Parameters(NamedTuple):
    table: Tensor
    """(entries, 2), level after level."""
    weights: Tensor
    """Flat, layer after layer."""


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
        self._launch = launch

    def randomise(self, random: torch.Generator) -> None:
        self.parameters.table.uniform_(-START_FEATURE, START_FEATURE, generator=random)
        for layer in chain(*layers_of(self.parameters.weights)):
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

    def evaluate(self, points: Tensor, harmonics: Tensor, owners: Tensor) -> Evaluation:
        features = points.new_empty(len(points), FEATURES)
        self._launch("encode", len(points), points, self.levels, self.parameters.table, features)
        return self._launch.mlps(self.parameters.weights, features, harmonics, owners)

    def backward(
        self, points: Tensor, seen: Evaluation, by_logits: Tensor, into: Parameters
    ) -> None:
        """Add to the table's gradient, and write that of the weights."""
        by_features = seen.backward(by_logits, into.weights)
        self._launch("scatter", LEVELS * len(points), points, self.levels, by_features, into.table)
