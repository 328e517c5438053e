"""A ring of cameras round some Gaussians, to train on or to call a part with."""

from functools import cache

import numpy as np
import torch

from tests.splats.cases import TIGHT, cloud
from tests.splats.conftest import start
from viewgap.methods.base import Context, TrainingScene, TrainingView
from viewgap.methods.gaussian.hook import Run
from viewgap.methods.gaussian.loop import Loop
from viewgap.methods.registry import make_method
from viewgap.scene.model import Camera, Points
from viewgap.spec.rendering import BLACK, RenderConventions
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import TrainingState

DISTANCE = 4.0


def ring(count=8, size=32):
    cameras = []
    for azimuth in 2 * np.pi * np.arange(count) / count:
        forward, down = -np.array([np.sin(azimuth), 0, np.cos(azimuth)]), np.array([0.0, 1, 0])
        pose = (np.stack([np.cross(down, forward), down, forward]), np.array([0, 0, DISTANCE]))
        cameras.append(Camera(size, size, size, size, size / 2, size / 2, *pose))
    return cameras


def run_on(backend, background=BLACK, seed=0):
    conventions = RenderConventions(background=background)
    return Run(ring(), None, None, 1.0, DISTANCE, 30_000, 3, seed, conventions, backend, None)


def state_at(step, gaussians, absolute=False):
    """With moments of one, so that a reset shows."""
    state = TrainingState.start(gaussians, absolute)
    for moments in (state.first_moments, state.second_moments):
        for tensor in moments.parameters():
            tensor.fill_(1)
    state.steps_done = step
    return state


def truth():
    return cloud(150, spread=0.6, log_scale=-2.0, logit=1.0)


@cache
def scene(with_points):
    shown, cpu = truth(), start("cpu")

    def view(index, camera):
        pixels = (255 * cpu.render(shown, camera, TIGHT, 3).colour.clamp(0, 1)).byte().numpy()
        return TrainingView(str(index), camera, lambda: pixels)

    points = Points(shown.means[:100].double().numpy(), np.full((100, 3), 128, np.uint8))
    views = tuple(view(*numbered) for numbered in enumerate(ring()))
    return TrainingScene(views, points if with_points else None, BLACK)


def trainer(backend, work, name="3dgs", seed=0, steps=60, with_points=True, **overrides):
    method = make_method(MethodSettings(name=name, steps=steps, overrides=overrides))
    return Loop(scene(with_points), method.hooks, Context(work, seed, backend=backend))


def digest(state):
    tensors = [*state.gaussians.parameters(), state.gaussians.filter_3d]
    return [None if t is None else torch.Tensor.cpu(t).numpy().tobytes() for t in tensors]
