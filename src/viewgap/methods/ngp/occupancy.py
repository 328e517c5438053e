"""Nested grids that say where rays need sampling. Grid g spans [-2^g, 2^g] and is indexed zyx."""

import torch
from torch import Tensor

from viewgap.methods.ngp.field import Field
from viewgap.methods.ngp.recipe import Recipe

LOOK_SHARE = 0.25


class Occupancy:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self._recipe = recipe
        self.depths = torch.zeros(recipe.grids, recipe.grid_size**3, device=device)
        """Each cell's recent greatest optical depth over the shortest stride."""
        self.occupied = torch.zeros_like(self.depths, dtype=torch.bool)
        self.min_alpha = 0.0
        """Fainter samples are left out."""

    def refresh(self, field: Field, everywhere: bool, random: torch.Generator) -> None:
        """Look at one random point in each of some cells, or of all."""
        recipe, size = self._recipe, self._recipe.grid_size
        for grid, depths in enumerate(self.depths):
            chances = 1.0 if everywhere else _chances(self.occupied[grid])
            draws = torch.rand(len(depths), generator=random, device=depths.device)
            cells = (draws < chances).nonzero()[:, 0]
            points = torch.rand(len(cells), 4, generator=random, device=depths.device)
            points[:, :3] += torch.stack([cells % size, cells // size % size, cells // size**2], 1)
            points = (points / size - 0.5) * (2**grid / recipe.reach) + 0.5
            found = field.densities(points) * recipe.min_stride
            depths[cells] = torch.maximum(depths[cells] * recipe.grid_decay, found)
        # While the whole field is faint, the thresholds come down to meet it.
        mean = float(self.depths.mean(dtype=torch.float64))
        torch.ge(self.depths, min(mean, recipe.grid_threshold), out=self.occupied)
        self.min_alpha = min(mean, recipe.min_alpha)


def _chances(occupied: Tensor) -> Tensor:
    """A share of all cells, and as many again among the occupied ones."""
    return LOOK_SHARE + occupied * (LOOK_SHARE * len(occupied) / occupied.sum().clamp(min=1))
