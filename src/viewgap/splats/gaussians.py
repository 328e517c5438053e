"""A set of N Gaussians, held as the unconstrained float32 parameters that training optimises."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt, pi, sqrt

from torch import Tensor, device

SH_DC = 1 / sqrt(4 * pi)
"""The degree-0 basis function: a diffuse colour is `SH_DC * sh_dc + 0.5`."""

PARAMETERS = ("means", "log_scales", "quats", "opacity_logits", "sh_dc", "sh_rest")


@dataclass(eq=False)
class Gaussians:
    """Contiguous tensors on one device. Gradients and Adam's moments take the same form."""

    means: Tensor
    """(N, 3)"""
    log_scales: Tensor
    """(N, 3)"""
    quats: Tensor
    """(N, 4) as w, x, y, z; not normalised."""
    opacity_logits: Tensor
    """(N,)"""
    sh_dc: Tensor
    """(N, 3)"""
    sh_rest: Tensor
    """(N, (degree + 1)^2 - 1, 3)"""
    filter_3d: Tensor | None = None
    """(N,) Mip-Splatting's smoothing length. It shapes the image but is not optimised."""

    def __len__(self) -> int:
        return len(self.means)

    @property
    def sh_degree(self) -> int:
        return isqrt(self.sh_rest.shape[1] + 1) - 1

    def parameters(self) -> list[Tensor]:
        return [getattr(self, name) for name in PARAMETERS]

    def map(self, change: Callable[[Tensor], Tensor]) -> "Gaussians":
        filter_3d = None if self.filter_3d is None else change(self.filter_3d)
        return Gaussians(
            **{name: change(getattr(self, name)) for name in PARAMETERS}, filter_3d=filter_3d
        )

    def to(self, where: device | str) -> "Gaussians":
        return self.map(lambda tensor: tensor.to(where))
