"""What a rasteriser back end does, and the values that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple, Self

import torch
from torch import Tensor

from viewgap.scene.model import Camera
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.forces import (
    Dropout,
    Noise,
    OtherView,
    Penalties,
    add_noise,
    add_penalties,
    add_view_penalty,
    thinned,
)
from viewgap.splats.gaussians import Gaussians

ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-15


class Rendering(NamedTuple):
    colour: Tensor
    """(H, W, 3) float32 over the background, not clamped."""
    alpha: Tensor | None = None
    """(H, W), where the model has one."""
    depth: Tensor | None = None
    """(H, W) the blend of the Gaussians' centres' camera z, divided by alpha; 0 where that is 0."""
    median_depth: Tensor | None = None
    """(H, W) the z of the Gaussian that takes transmittance to 1/2 or below; 0 where none does."""


ExtraLoss = Callable[[Rendering], Tensor]
"""A scalar torch function of a rendering's colour, alpha and blended depth."""


class Rates(NamedTuple):
    """Adam's learning rate for each parameter."""

    means: float
    log_scales: float
    quats: float
    opacity_logits: float
    sh_dc: float
    sh_rest: float


@dataclass(frozen=True, eq=False)
class Step:
    """One photo to learn from.

    The loss is `weight` ((1 - s) L1 + s (1 - SSIM)) + `extra_loss`, s being `ssim_weight`.
    """

    camera: Camera
    photo: Tensor
    """(H, W, 3) uint8, on the back end's device or on the host."""
    conventions: RenderConventions
    sh_degree: int
    rates: Rates
    ssim_weight: float = 0.2
    penalties: Penalties = field(default_factory=Penalties)
    noise: Noise = field(default_factory=Noise)
    mask: Tensor | None = None
    """(H, W) bool, True where a pixel counts. The others are black in both render and photo.

    L1 and SSIM stay means over all pixels, so a mask makes no other pixel count for more.
    """
    weight: float = 1.0
    extra_loss: ExtraLoss | None = None
    """Called once, on the whole rendering, whatever the mask. If it fails, no step is taken."""
    densifies: bool = True
    """Whether the step adds to `TrainingState.screen`."""
    dropout: Dropout = field(default_factory=Dropout)
    view_penalty: OtherView | None = None
    """Penalises the mean absolute change of each Gaussian's colour from `camera` to this one."""
    virtual_view: OtherView | None = None
    """Adds the loss between this camera's render and its render at SH degree 0, held as a photo.

    Like the penalties it is not reported in the loss. It has no mask, dropout or say in `screen`.
    """

    def __post_init__(self) -> None:
        # Kernels index the photo by the camera's size, with no check of their own.
        fits = self.photo.shape == (self.camera.height, self.camera.width, 3)
        if not (fits and self.photo.dtype == torch.uint8 and self.photo.is_contiguous()):
            raise ValueError("a step's photo must be contiguous uint8 of its camera's size")
        mask = self.mask
        if mask is not None and (mask.shape != self.photo.shape[:2] or mask.dtype != torch.bool):
            raise ValueError("a step's mask must be bool, of its camera's height and width")
        if not 0 <= self.weight < inf:
            raise ValueError(f"a step's weight must be finite and not negative, not {self.weight}")
        if not 0 <= self.dropout.rate < 1:
            raise ValueError(f"a step's dropout rate must be from 0 to under 1, not {self.dropout}")

    @property
    def has_forces(self) -> bool:
        """Whether there is more to it than one plain view and Adam."""
        others = (self.noise.size, self.dropout.rate, self.view_penalty, self.virtual_view)
        return any(self.penalties) or any(others)


@dataclass(eq=False)
class ScreenGradients:
    """Sums over steps that tell densification where detail is missing; all (N,) float32.

    The gradients are those of the loss by the projected centre, with the image spanning [-1, 1].
    """

    norm: Tensor
    absolute: Tensor | None
    """|d/dx| + |d/dy| summed pixel by pixel, so that nothing cancels. None leaves it out."""
    views: Tensor
    """The number of steps in which the Gaussian's bounds met the image."""

    @classmethod
    def zeros(cls, gaussians: Gaussians, absolute: bool = False) -> Self:
        like = gaussians.opacity_logits
        sums = torch.zeros_like(like) if absolute else None
        return cls(torch.zeros_like(like), sums, torch.zeros_like(like))


@dataclass(eq=False)
class TrainingState:
    """Everything that a step changes, in place. Between steps, any tensor may be replaced."""

    gaussians: Gaussians
    first_moments: Gaussians
    second_moments: Gaussians
    screen: ScreenGradients
    steps_done: int = 0

    @classmethod
    def start(cls, gaussians: Gaussians, absolute: bool = False) -> Self:
        optimised = replace(gaussians, filter_3d=None)
        first, second = optimised.map(torch.zeros_like), optimised.map(torch.zeros_like)
        return cls(gaussians, first, second, ScreenGradients.zeros(gaussians, absolute))


class Backend(ABC):
    """Renders and trains Gaussians that are on `device`. Tests hold each one to `reference`."""

    name: str
    device: torch.device
    device_name: str

    def honoured(self, conventions: RenderConventions) -> RenderConventions:
        """The conventions that this back end really follows when it is asked for these."""
        return conventions

    @abstractmethod
    def render(
        self,
        gaussians: Gaussians,
        camera: Camera,
        conventions: RenderConventions,
        sh_degree: int,
        depth: bool = False,
    ) -> Rendering:
        """Colour and alpha, and both kinds of depth if asked."""

    def blend_weights(
        self,
        gaussians: Gaussians,
        camera: Camera,
        conventions: RenderConventions,
        pixel_weights: Tensor | None = None,
    ) -> Tensor:
        """(N,) each Gaussian's alpha x transmittance, summed over pixels with (H, W) weights."""
        size = (camera.height, camera.width)
        # A weight is the gradient by the Gaussian's red of the image's weighted sum of red.
        by_colour = torch.zeros(*size, 3, device=self.device, dtype=torch.float32)
        if pixel_weights is None:
            by_colour[..., 0] = 1
        elif pixel_weights.shape == size and pixel_weights.isfinite().all():
            by_colour[..., 0] = pixel_weights.detach()
        else:
            raise ValueError(f"pixel_weights must be finite, and of the camera's shape, {size}")
        return self._red_gradients(gaussians, camera, conventions, by_colour)

    @abstractmethod
    def _red_gradients(
        self, gaussians: Gaussians, camera: Camera, rules: RenderConventions, by_colour: Tensor
    ) -> Tensor:
        """(N,) the gradient by each splat's red, from that by the image."""

    def gradients(self, state: TrainingState, step: Step) -> tuple[float, Gaussians]:
        """The loss and its gradient, without penalties. Adds to `state.screen` and nothing else."""
        if not step.dropout.rate:
            return self._gradients(state, step)
        seen, slopes = thinned(state.gaussians, step.dropout)
        loss, gradients = self._gradients(replace(state, gaussians=seen), step)
        gradients.opacity_logits *= slopes
        return loss, gradients

    @abstractmethod
    def _gradients(self, state: TrainingState, step: Step) -> tuple[float, Gaussians]:
        """The same, of the Gaussians as they are given."""

    @abstractmethod
    def apply(self, state: TrainingState, gradients: Gaussians, rates: Rates) -> None:
        """Update every Gaussian, seen or not, with Adam, and count the step."""

    def finish(self, state: TrainingState, gradients: Gaussians, step: Step) -> None:
        """All of a step that comes after `gradients`."""
        if other := step.view_penalty:
            add_view_penalty(gradients, state.gaussians, step.camera, other, step.sh_degree)
        add_penalties(gradients, state.gaussians, step.penalties)
        if other := step.virtual_view:
            more = self._virtual_gradients(state, step, other.camera)
            for total, part in zip(gradients.parameters(), more.parameters(), strict=True):
                total.add_(part, alpha=other.weight)
        self.apply(state, gradients, step.rates)
        add_noise(state.gaussians, step.noise)

    def _virtual_gradients(self, state: TrainingState, step: Step, camera: Camera) -> Gaussians:
        diffuse = self.render(state.gaussians, camera, step.conventions, 0).colour
        photo = (255 * diffuse.clamp(0, 1)).round().byte()
        learning = (step.sh_degree, step.rates, step.ssim_weight)
        virtual = Step(camera, photo, step.conventions, *learning, densifies=False)
        return self._gradients(state, virtual)[1]

    def train(self, state: TrainingState, steps: Sequence[Step]) -> list[float]:
        """Take the steps in turn and return their losses. A back end may fuse the work."""
        losses = []
        for step in steps:
            loss, gradients = self.gradients(state, step)
            self.finish(state, gradients, step)
            losses.append(loss)
        return losses

    def train_while(
        self, state: TrainingState, steps: Sequence[Step], meanwhile: Callable[[], None]
    ) -> list[float]:
        """`train`, which calls `meanwhile` if the host would otherwise wait for the device."""
        return self.train(state, steps)
