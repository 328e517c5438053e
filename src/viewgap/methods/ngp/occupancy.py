"""Nested grids that say where rays need sampling. Grid g spans [-2^g, 2^g] and is indexed zyx."""

import torch
from torch import Tensor

from viewgap.methods.ngp.field import Field
from viewgap.methods.ngp.recipe import Recipe

LOOK_SHARE = 0.25


class Occupancy:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self._recipe = recipe
        self.peaks = torch.zeros(recipe.grids, recipe.grid_size**3, device=device)
        """Each cell's recent greatest density."""
        self.occupied = torch.zeros_like(self.peaks, dtype=torch.bool)
        self.min_alpha = 0.0
        """Fainter samples are left out."""

    def refresh(self, field: Field, everywhere: bool, random: torch.Generator) -> None:
        """Look at one random point in each of some cells, or of all."""
        recipe, size = self._recipe, self._recipe.grid_size
        for grid, peaks in enumerate(self.peaks):
            chances = 1.0 if everywhere else _chances(self.occupied[grid])
            draws = torch.rand(len(peaks), generator=random, device=peaks.device)
            cells = (draws < chances).nonzero()[:, 0]
            points = torch.rand(len(cells), 4, generator=random, device=peaks.device)
            points[:, :3] += torch.stack([cells % size, cells // size % size, cells // size**2], 1)
            points = (points / size - 0.5) * (2**grid / recipe.reach) + 0.5
            peaks[cells] = torch.maximum(peaks[cells] * recipe.grid_decay, field.densities(points))
        # While the whole field is faint, the thresholds come down to meet it.
        mean = float(self.peaks.mean(dtype=torch.float64))
        torch.ge(self.peaks, min(mean, recipe.grid_density), out=self.occupied)
        self.min_alpha = min(mean * recipe.min_stride, recipe.min_alpha)


def _chances(occupied: Tensor) -> Tensor:
    """A share of all cells, and as many again among the occupied ones."""
    return LOOK_SHARE + occupied * (LOOK_SHARE * len(occupied) / occupied.sum().clamp(min=1))
