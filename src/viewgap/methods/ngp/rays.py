"""Rays through the pixels of some cameras."""

from collections.abc import Sequence
from math import pi, sqrt
from typing import NamedTuple

import torch
from torch import Tensor

from viewgap.scene.model import Camera


class Rays(NamedTuple):
    origins: Tensor
    """(R, 3)"""
    directions: Tensor
    """(R, 3), of length 1."""
    phases: Tensor
    """(R,) How far into each stride the ray is sampled, in [0, 1)."""
    harmonics: Tensor
    """(R, 16)"""

    def part(self, rows: slice) -> "Rays":
        return Rays(*(tensor[rows] for tensor in self))


class Rig:
    """Numbers the pixels of its cameras, row by row and one camera after another."""

    def __init__(self, cameras: Sequence[Camera], device: torch.device) -> None:
        rows = [[*c.rotation.ravel(), *c.centre, c.fx, c.fy, c.cx, c.cy] for c in cameras]
        sizes = torch.tensor([camera.width * camera.height for camera in cameras])
        self.pixels = int(sizes.sum())
        self._numbers = torch.tensor(rows, dtype=torch.float32, device=device)
        self._firsts = (sizes.cumsum(0) - sizes).to(device)
        self._widths = torch.tensor([camera.width for camera in cameras], device=device)

    def rays(self, pixels: Tensor, phases: Tensor) -> Rays:
        views = torch.searchsorted(self._firsts, pixels, right=True) - 1
        within, widths = pixels - self._firsts[views], self._widths[views]
        right, down, forward, origins, focal, middle = self._numbers[views].split(
            [3, 3, 3, 3, 2, 2], dim=1
        )
        plane = (torch.stack([within % widths, within // widths], dim=1) + 0.5 - middle) / focal
        directions = plane[:, :1] * right + plane[:, 1:] * down + forward
        directions = directions / directions.norm(dim=1, keepdim=True)
        return Rays(origins.contiguous(), directions.contiguous(), phases, harmonics(directions))


def harmonics(directions: Tensor) -> Tensor:
    """The 16 real spherical harmonics up to degree 3."""
    x, y, z = directions.unbind(1)
    xx, yy, zz = x * x, y * y, z * z
    polynomials_and_squared_norms = (
        (torch.ones_like(x), 1),
        *((y, 3), (z, 3), (x, 3)),
        *((x * y, 15), (y * z, 15), (3 * zz - 1, 5 / 4), (x * z, 15), (xx - yy, 15 / 4)),
        *((y * (3 * xx - yy), 35 / 8), (x * y * z, 105), (y * (5 * zz - 1), 21 / 8)),
        *((z * (5 * zz - 3), 7 / 4), (x * (5 * zz - 1), 21 / 8), (z * (xx - yy), 105 / 4)),
        (x * (xx - 3 * yy), 35 / 8),
    )
    terms = [term * sqrt(norm / (4 * pi)) for term, norm in polynomials_and_squared_norms]
    return torch.stack(terms, dim=1)
