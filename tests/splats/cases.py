"""Small seeded scenes of Gaussians, and what the float64 reference makes of them."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from viewgap.scene.model import Camera
from viewgap.spec.rendering import MIP_SPLATTING, RenderConventions
from viewgap.splats import reference
from viewgap.splats.backend import Rates, ScreenGradients, Step
from viewgap.splats.gaussians import SH_DC, Gaussians

RATES = Rates(1e-3, 5e-3, 1e-3, 2.5e-2, 2.5e-3, 1.25e-4)
TIGHT = RenderConventions(bounds="opacity")


def camera(width=48, height=32):
    """Turned, off the origin, with unequal focal lengths and an off-centre principal point."""
    rotation = Rotation.from_rotvec([0.2, -0.3, 0.1]).as_matrix()
    intrinsics = (0.9 * width, 0.95 * width, 0.47 * width, 0.54 * height)
    return Camera(width, height, *intrinsics, rotation, np.array([0.1, -0.2, 4.0]))


def cloud(count, seed=0, spread=1.5, log_scale=-2.0, logit=0.0, degree=3):
    generator = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(count, *shape, generator=generator)

    return Gaussians(
        means=spread * normal(3),
        log_scales=log_scale + 0.6 * normal(3),
        quats=normal(4),
        opacity_logits=logit + 2 * normal(),
        sh_dc=normal(3),
        sh_rest=0.2 * normal((degree + 1) ** 2 - 1, 3),
    )


def step(view=None, conventions=TIGHT, sh_degree=3, seed=0):
    view = view or camera()
    generator = torch.Generator().manual_seed(seed)
    shape = (view.height, view.width, 3)
    photo = torch.randint(256, shape, generator=generator, dtype=torch.uint8)
    return Step(view, photo, conventions, sh_degree, RATES)


def _under(**changes):
    return step(conventions=TIGHT.model_copy(update=changes))


def _behind():
    gaussians = cloud(20, spread=0.2)
    gaussians.means += torch.tensor(camera().centre - 3 * camera().forward).float()
    return gaussians


def _huge():
    gaussians = cloud(1, spread=0.3)
    gaussians.log_scales[:] = torch.tensor([2.0, 1.2, 0.5])
    gaussians.opacity_logits[:] = 1.0
    return gaussians


def _crowd():
    gaussians = cloud(5000, spread=0.25, log_scale=-3.5)
    gaussians.opacity_logits[:] = gaussians.opacity_logits / 4 - 4
    return gaussians


def _smoothed():
    return replace(cloud(200, log_scale=-2.5), filter_3d=torch.linspace(0.01, 0.1, 200))


CASES = {
    "plain": lambda: (cloud(300), step()),
    "odd size": lambda: (cloud(200, seed=1), step(camera(37, 21))),
    "smaller than the SSIM window": lambda: (cloud(50, seed=2), step(camera(7, 5))),
    "empty view": lambda: (_behind(), _under(background=(0.2, 0.4, 0.6))),
    "no Gaussians": lambda: (cloud(0), step()),
    "one huge Gaussian": lambda: (_huge(), step(camera(150, 110))),
    "crowded tile": lambda: (_crowd(), step(camera(16, 16))),
    "opaque": lambda: (cloud(300, seed=3, log_scale=-1.0, logit=5.0), step()),
    "degree 1 of 3": lambda: (cloud(100, seed=4), step(sh_degree=1)),
    "degree 0 model": lambda: (cloud(100, seed=5, degree=0), step(sh_degree=0)),
    "degree 2 model": lambda: (cloud(101, seed=6, degree=2), step(sh_degree=2)),
    "background": lambda: (cloud(60, seed=7), _under(background=(1.0, 0.5, 0.25))),
    "far near plane": lambda: (cloud(200, seed=8), _under(near=3.5)),
    "square bounds": lambda: (cloud(200, seed=9, logit=3.0), _under(bounds="square")),
    "antialiased": lambda: (cloud(200, log_scale=-3.0), _under(filter_2d="antialiased")),
    "mip": lambda: (_smoothed(), _under(filter_2d="mip", dilation=0.1)),
    "mip, square bounds": lambda: (_smoothed(), step(camera(37, 21), MIP_SPLATTING)),
}


@dataclass
class Expected:
    colour: torch.Tensor
    alpha: torch.Tensor
    depth: torch.Tensor
    median_depth: torch.Tensor
    loss: float
    gradients: Gaussians
    screen: ScreenGradients


@cache
def expected(case, conventions):
    gaussians, given = CASES[case]()
    return expected_of(gaussians, replace(given, conventions=conventions))


def expected_of(gaussians, given):
    view, conventions = given.camera, given.conventions
    exact = gaussians.map(lambda values: values.double().requires_grad_())
    splats = reference.project(exact, view, conventions, given.sh_degree)
    offsets = reference.pixel_offsets(splats, view)
    images = reference.blend(splats, offsets, view, conventions)
    loss = given.weight * reference.loss(images.colour, given.photo, given.ssim_weight, given.mask)
    if given.extra_loss:
        loss = loss + given.extra_loss(images)
    *gradients, by_offset = torch.autograd.grad(loss, [*exact.parameters(), offsets])

    by_centre = -by_offset * torch.tensor([view.width, view.height]) / 2
    screen = ScreenGradients.zeros(exact, absolute=True)
    screen.norm[splats.rows] = by_centre.sum((0, 1)).norm(dim=1)
    screen.absolute[splats.rows] = by_centre.abs().sum((0, 1, 3))
    screen.views[splats.rows] = reference.in_view(splats, view, conventions).double()
    return Expected(
        *(image.detach() for image in images), loss.item(), Gaussians(*gradients), screen
    )


def pattern(like, seed=0):
    """Fixed values about 0.5, to weigh an image's pixels with."""
    generator = torch.Generator().manual_seed(seed)
    return (0.5 + torch.randn(like.shape, generator=generator)).to(like)


def state_bytes(state):
    groups = (state.gaussians, state.first_moments, state.second_moments)
    tensors = [*(t for g in groups for t in g.parameters()), *vars(state.screen).values()]
    return [tensor.cpu().numpy().tobytes() for tensor in tensors if tensor is not None]


def relative_error(actual, wanted):
    """By Euclidean norm. Where the right answer is all zeros, only zeros are near it."""
    assert actual.shape == wanted.shape
    difference = (actual.cpu().double() - wanted.cpu()).norm().item()
    return difference / max(wanted.norm().item(), 1e-30)


def balls(means, scales, opacities, colours):
    count = len(means)
    return Gaussians(
        means=torch.tensor(means).float(),
        log_scales=torch.tensor(scales).float().log()[:, None].repeat(1, 3),
        quats=torch.tensor([1.0, 0, 0, 0]).repeat(count, 1),
        opacity_logits=torch.tensor(opacities).float().logit(),
        sh_dc=(torch.tensor(colours).float() - 0.5) / SH_DC,
        sh_rest=torch.zeros(count, 0, 3),
    )
