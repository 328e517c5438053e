"""Depth and blend weights: against the reference, a closed form and the demo's ray tracer."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from tests.splats.cases import (
    CASES,
    RATES,
    TIGHT,
    balls,
    camera,
    cloud,
    expected,
    pattern,
    relative_error,
)
from viewgap.datasets.demo.capture import orbit
from viewgap.datasets.demo.courtyard import courtyard
from viewgap.scene.model import Camera
from viewgap.splats import reference
from viewgap.splats.backend import Step, TrainingState
from viewgap.splats.cpu.backend import CpuBackend


@pytest.mark.parametrize("case", CASES)
def test_depth_matches_the_reference(backend, case):
    gaussians, given = CASES[case]()
    wanted = expected(case, backend.honoured(given.conventions))
    seen = (given.camera, given.conventions, given.sh_degree)
    found = backend.render(gaussians.to(backend.device), *seen, depth=True)
    for name in ("colour", "alpha", "depth", "median_depth"):
        assert relative_error(getattr(found, name), getattr(wanted, name)) < 1e-4, name
    assert not found.depth[found.alpha == 0].any()


@pytest.mark.parametrize(
    ("opacities", "weights", "median"),
    [((0.25, 0.6), (0.25, 0.45), 5), ((0.6, 0.5), (0.6, 0.2), 2), ((0.2, 0.25), (0.2, 0.2), 0)],
)
def test_two_gaussians_on_one_ray(backend, opacities, weights, median):
    pixel = Camera(1, 1, 10.0, 10.0, 0.5, 0.5, np.eye(3), np.zeros(3))
    pair = balls([[0, 0, 2], [0, 0, 5]], [1, 1], opacities, np.ones((2, 3)))
    for renderer, given in ((backend, pair.to(backend.device)), (reference, pair)):
        found = renderer.render(given, pixel, TIGHT, 0, depth=True)
        assert found.depth.item() == pytest.approx(np.average([2, 5], weights=weights), rel=1e-5)
        assert found.median_depth.item() == median
        assert renderer.blend_weights(given, pixel, TIGHT).tolist() == pytest.approx(weights, 1e-5)


@pytest.fixture(scope="module")
def traced():
    """A model of the demo's scene, a camera that it never saw, and that camera's true depth."""
    world, views = courtyard(0.0), [view.resized(72, 48) for view in orbit()[:7]]
    held_out = views.pop(3)
    places = np.stack(np.meshgrid(np.arange(72), np.arange(48)), 2).reshape(-1, 2) + 0.5
    photos = [world.photograph(view) for view in views]
    points = np.concatenate([world.points_at(view, places) for view in views])[::2]
    colours = np.concatenate(photos).reshape(-1, 3)[::2] / 255
    scales = KDTree(points).query(points, 4)[0][:, 1:].mean(1)
    state = TrainingState.start(balls(points, scales, np.full(len(points), 0.5), colours))
    steps = [Step(v, torch.tensor(p), TIGHT, 0, RATES) for v, p in zip(views, photos, strict=True)]
    CpuBackend().train(state, steps * 20)
    depth = (world.points_at(held_out, places) - held_out.centre) @ held_out.forward
    return state.gaussians, held_out, torch.tensor(depth).view(48, 72)


def test_a_trained_model_has_the_ray_tracers_depth(backend, traced):
    gaussians, view, wanted = traced
    found = backend.render(gaussians.to(backend.device), view, TIGHT, 0, depth=True)
    for depth in (found.depth, found.median_depth):
        errors = (depth.cpu() / wanted - 1).abs()
        # Distance along the ray, in place of z, would be 5% off at the median.
        assert errors.median() < 0.02
        assert (errors < 0.1).float().mean() > 0.8


@pytest.mark.parametrize("scale", [None, 1e9])
@pytest.mark.parametrize("case", CASES)
def test_blend_weights_match_the_reference(backend, case, scale):
    gaussians, given = CASES[case]()
    view, rules = given.camera, backend.honoured(given.conventions)
    by_pixel = scale and scale * pattern(torch.empty(view.height, view.width))
    wanted = reference.blend_weights(gaussians.map(torch.Tensor.double), view, rules, by_pixel)
    found = backend.blend_weights(gaussians.to(backend.device), view, rules, by_pixel)
    assert found.dtype == torch.float32
    assert relative_error(found, wanted) < 1e-4


def test_blend_weights_repeat_and_add_up_to_alpha(own_backend):
    seen = (cloud(500).to(own_backend.device), camera(), TIGHT)
    weights = own_backend.blend_weights(*seen)
    assert own_backend.blend_weights(*seen).equal(weights)
    total = own_backend.render(*seen, 0).alpha.sum().item()
    assert weights.sum().item() == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("wrong", [torch.ones(48, 32), torch.full((32, 48), torch.nan)])
def test_wrong_pixel_weights_are_refused(wrong):
    with pytest.raises(ValueError, match=r"pixel_weights .* \(32, 48\)"):
        CpuBackend().blend_weights(cloud(5), camera(), TIGHT, wrong)
