"""Gaussian models in every format that is read."""

from pathlib import Path

from viewgap.spec.rendering import RenderConventions
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.ply import read_ply


def read_splats(path: str | Path) -> tuple[Gaussians, RenderConventions | None]:
    """The model, and the conventions that the file itself states, if any."""
    return read_ply(path)
