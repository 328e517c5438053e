"""What acts on every Gaussian in a step, whether it is in view or not."""

from typing import NamedTuple

import torch
from torch import Tensor

from viewgap.splats.gaussians import Gaussians
from viewgap.splats.rotations import rotation_matrices

# MCMC's noise fades out as opacity rises past the middle of this sigmoid.
NOISE_OPACITY = 0.005
NOISE_SHARPNESS = 100.0


class Penalties(NamedTuple):
    """The weights of terms that are minimised with the loss, but not reported in it."""

    opacity: float = 0.0
    """Of the mean opacity."""
    scale: float = 0.0
    """Of the mean scale, over Gaussians and axes."""


class Noise(NamedTuple):
    """After Adam, a faint Gaussian's mean moves by `size` x its covariance x a standard normal."""

    size: float = 0.0
    key: int = 0
    """Seeds the normals. Each back end has a generator of its own."""


def add_penalties(gradients: Gaussians, gaussians: Gaussians, weights: Penalties) -> None:
    if weights.opacity and len(gaussians):
        opacities = gaussians.opacity_logits.sigmoid()
        gradients.opacity_logits += weights.opacity / len(gaussians) * opacities * (1 - opacities)
    if weights.scale and len(gaussians):
        gradients.log_scales += weights.scale / (3 * len(gaussians)) * gaussians.log_scales.exp()


def add_noise(gaussians: Gaussians, noise: Noise) -> None:
    if not noise.size:
        return
    rng = torch.Generator(gaussians.means.device).manual_seed(noise.key)
    normals = torch.randn(gaussians.means.shape, generator=rng, device=rng.device)
    gate = (NOISE_SHARPNESS * (NOISE_OPACITY - gaussians.opacity_logits.sigmoid())).sigmoid()
    gaussians.means += noise.size * gate[:, None] * _times_covariance(gaussians, normals)


def _times_covariance(gaussians: Gaussians, vectors: Tensor) -> Tensor:
    turns = rotation_matrices(gaussians.quats)
    along_axes = (turns * vectors[:, :, None]).sum(1) * (2 * gaussians.log_scales).exp()
    return (turns * along_axes[:, None]).sum(2)
