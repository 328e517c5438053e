"""The `gsplat` back end: the field's standard rasteriser, with our loss kernel and torch's Adam."""

import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from viewgap.kernels.device import Device
from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import TILE, RenderConventions
from viewgap.splats.adam import apply_adam
from viewgap.splats.backend import Backend, Rates, Rendering, ScreenGradients, Step, TrainingState
from viewgap.splats.cuda.loss import Loss
from viewgap.splats.cuda.schedule import Schedule, step_frame
from viewgap.splats.cuda.streaming import with_photos_on
from viewgap.splats.gaussians import Gaussians

log = logging.getLogger(__name__)


class _Drawing(NamedTuple):
    colour: Tensor
    alpha: Tensor
    centres: Tensor
    """(1, N, 2) in pixels."""
    seen: Tensor


class GsplatBackend(Backend):
    name = "gsplat"

    def __init__(self) -> None:
        self._card = Device()
        self.device, self.device_name = self._card.torch_device, self._card.name
        self._gsplat = _import_gsplat()

    def honoured(self, conventions: RenderConventions) -> RenderConventions:
        filter_2d = "classic" if conventions.filter_2d == "classic" else "antialiased"
        fixed = {"alpha_cap": 0.999, "bounds": "opacity", "filter_2d": filter_2d}
        return conventions.model_copy(update=fixed)

    def render(
        self, gaussians: Gaussians, camera: Camera, conventions: RenderConventions, sh_degree: int
    ) -> Rendering:
        drawing = self._draw(gaussians, camera, conventions, sh_degree)
        return Rendering(drawing.colour, drawing.alpha)

    def gradients(self, state: TrainingState, step: Step) -> tuple[float, Gaussians]:
        (step,) = next(with_photos_on(self.device, [step]))
        schedule = Schedule(self._card, [step_frame(step)])
        gradients = self._backward(state, step, schedule, Loss(self._card, [step.camera]))
        return schedule.outcome().losses[0], gradients

    def apply(self, state: TrainingState, gradients: Gaussians, rates: Rates) -> None:
        apply_adam(state, gradients, rates)

    def train(self, state: TrainingState, steps: Sequence[Step]) -> list[float]:
        losses = []
        for part in with_photos_on(self.device, steps):
            schedule = Schedule(self._card, [step_frame(step) for step in part])
            loss = Loss(self._card, [step.camera for step in part])
            for step in part:
                self.finish(state, self._backward(state, step, schedule, loss), step)
            losses += schedule.outcome().losses
        return losses

    def _backward(
        self, state: TrainingState, step: Step, schedule: Schedule, loss: Loss
    ) -> Gaussians:
        leaves = state.gaussians.map(lambda values: values.detach().requires_grad_())
        absolute = state.screen.absolute is not None
        drawing = self._draw(leaves, step.camera, step.conventions, step.sh_degree, absolute)
        schedule.begin_step()
        by_colour = loss.gradient(schedule, drawing.colour)[: drawing.colour.numel()]
        if not len(leaves):
            return replace(state.gaussians, filter_3d=None).map(torch.zeros_like)
        *gradients, by_centre = torch.autograd.grad(
            drawing.colour,
            [*leaves.parameters(), drawing.centres],
            by_colour.view_as(drawing.colour),
        )
        _add_screen_gradients(state.screen, step.camera, drawing, by_centre[0])
        return Gaussians(*gradients)

    def _draw(
        self,
        gaussians: Gaussians,
        camera: Camera,
        rules: RenderConventions,
        sh_degree: int,
        absolute: bool = False,
    ) -> _Drawing:
        gsplat, size = self._gsplat, (camera.width, camera.height)
        pose, intrinsics, centre, background = _upload(camera, rules, self.device)
        if not len(gaussians):
            colour = background.repeat(camera.height, camera.width, 1)
            return _Drawing(colour, torch.zeros_like(colour[..., 0]), centre, centre)
        scales, opacities = _activated(gaussians)
        radii, centres, depths, conics, compensations = gsplat.fully_fused_projection(
            *(gaussians.means, None, gaussians.quats, scales, pose, intrinsics, *size),
            eps2d=rules.dilation,
            near_plane=rules.near,
            calc_compensations=rules.filter_2d != "classic",
            opacities=opacities,
        )
        opacities = opacities[None] if compensations is None else opacities * compensations
        seen = radii[0, :, 0] > 0
        sh = torch.cat([gaussians.sh_dc[:, None], gaussians.sh_rest], 1)
        colours = gsplat.spherical_harmonics(sh_degree, gaussians.means - centre, sh, masks=seen)
        tiles = (ceil(camera.width / TILE), ceil(camera.height / TILE))
        _, keys, order = gsplat.isect_tiles(centres, radii, depths, TILE, *tiles)
        colour, alpha = gsplat.rasterize_to_pixels(
            *(centres, conics, (colours[None] + 0.5).clamp(min=0), opacities, *size, TILE),
            *(gsplat.isect_offset_encode(keys, 1, *tiles), order),
            backgrounds=background[None] if any(rules.background) else None,
            absgrad=absolute,
        )
        return _Drawing(colour[0], alpha[0, ..., 0], centres, seen)


def _activated(gaussians: Gaussians) -> tuple[Tensor, Tensor]:
    scales, opacities = gaussians.log_scales.exp(), gaussians.opacity_logits.sigmoid()
    if gaussians.filter_3d is None:
        return scales, opacities
    smoothed = scales.hypot(gaussians.filter_3d[:, None])
    return smoothed, opacities * (scales / smoothed).prod(1)


def _upload(camera: Camera, rules: RenderConventions, device: torch.device) -> list[Tensor]:
    """The pose, the intrinsics, the centre and the background, in one copy that does not wait."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = camera.rotation, camera.translation
    intrinsics = [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]
    values = np.concatenate([pose.ravel(), intrinsics, camera.centre, rules.background])
    parts = torch.tensor(values).float().to(device, non_blocking=True).split([16, 9, 3, 3])
    return [parts[0].view(1, 4, 4), parts[1].view(1, 3, 3), parts[2], parts[3]]


def _add_screen_gradients(
    screen: ScreenGradients, camera: Camera, drawing: _Drawing, by_centre: Tensor
) -> None:
    half_width, half_height = camera.width / 2, camera.height / 2
    screen.norm += (by_centre[:, 0] * half_width).hypot(by_centre[:, 1] * half_height)
    screen.views += drawing.seen
    if screen.absolute is not None:
        x, y = drawing.centres.absgrad[0].unbind(1)  # type: ignore[attr-defined]
        screen.absolute += x * half_width + y * half_height


def _import_gsplat() -> Any:
    if not find_spec("gsplat"):
        raise ViewgapError("gsplat is not installed. Install viewgap with its [gsplat] extra")
    log.info("Loading gsplat, which takes minutes to compile on first use.")
    # gsplat reports its build on stdout, which is kept for --json.
    with redirect_stdout(sys.stderr):
        try:
            import gsplat
            from gsplat.cuda._backend import _C
        except (RuntimeError, OSError, TypeError) as error:
            raise ViewgapError(f"gsplat did not compile: {str(error)[-500:]}") from error
    if _C is None:
        raise ViewgapError("gsplat found no CUDA toolkit to compile with. Install one")
    return gsplat
