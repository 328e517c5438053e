"""The Gaussian recipes by name."""

from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.methods.gaussian.recipes.mcmc import Mcmc
from viewgap.methods.gaussian.recipes.mip import MipSplatting
from viewgap.methods.gaussian.recipes.original import Original

RECIPES: dict[str, type[Recipe]] = {
    "3dgs": Original,
    "mip-splatting": MipSplatting,
    "3dgs-mcmc": Mcmc,
}
