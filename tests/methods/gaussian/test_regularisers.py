"""Each regulariser does what defines it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from tests.methods.gaussian.stage import DISTANCE, ring, run_on, state_at, trainer
from tests.splats.cases import TIGHT, cloud, relative_error, step
from viewgap.methods.gaussian import regularisers
from viewgap.methods.gaussian.regularisers import REGULARISERS
from viewgap.splats import reference
from viewgap.splats.backend import TrainingState
from viewgap.splats.forces import thinned


def added_by(hook, backend, given):
    """The state, and what the hook adds to a step's gradients."""
    state = TrainingState.start(cloud(100).to(backend.device))
    found = state.gaussians.map(torch.zeros_like)
    backend.finish(state, found, hook.before_step(given, 1, run_on(backend)))
    return state, found


def exact(gaussians):
    return gaussians.map(lambda values: values.double().cpu().requires_grad_())


def trained(cpu, folder, name, **overrides):
    return trainer(cpu, folder, name, steps=150, **overrides).run(150)[0].gaussians


def test_dropout_hides_a_new_share_each_step_and_keeps_the_optical_depth(cpu):
    gaussians, hook = cloud(5000), REGULARISERS["dropout"]()
    dropouts = [hook.before_step(step(), number, run_on(cpu)).dropout for number in (1, 2)]
    seen = [thinned(gaussians, dropout)[0].opacity_logits.sigmoid() for dropout in dropouts]
    first, second = (opacities < 1e-9 for opacities in seen)
    assert first.float().mean() == pytest.approx(0.3, abs=0.02)
    assert (first & second).float().mean() == pytest.approx(0.09, abs=0.02)
    assert gaussians.opacity_logits.equal(cloud(5000).opacity_logits)
    depth = (1 - seen[0]).log().mean() / (-gaussians.opacity_logits).sigmoid().log().mean()
    assert depth == pytest.approx(1, abs=0.04)


def test_dropouts_gradient_is_that_of_the_thinned_render(backend):
    state = TrainingState.start(cloud(200).to(backend.device))
    given = REGULARISERS["dropout"]().before_step(step(), 1, run_on(backend))
    _, found = backend.gradients(state, given)
    twin, kept = exact(cloud(200)), state.screen.views.cpu() > 0
    opacities = 1 - (-twin.opacity_logits).sigmoid() ** (1 / 0.7)
    seen = replace(twin, opacity_logits=opacities.logit()).map(lambda values: values[kept])
    colour = reference.render(seen, given.camera, TIGHT, 3).colour
    reference.loss(colour, given.photo, given.ssim_weight).backward()
    for ours, wanted in zip(found.parameters(), twin.parameters(), strict=True):
        assert relative_error(ours, wanted.grad) < 1e-3


def test_jitter_swings_the_camera_round_its_subject_by_up_to_two_degrees(cpu):
    given, jitter = step(ring()[3]), REGULARISERS["jitter"]()
    cameras = [jitter.before_step(given, number, run_on(cpu)).camera for number in range(200)]
    angles = np.degrees(np.arccos([camera.forward @ given.camera.forward for camera in cameras]))
    assert 1.9 < angles.max() <= 2
    assert angles.mean() == pytest.approx(1, abs=0.15)
    assert np.allclose([camera.centre + DISTANCE * camera.forward for camera in cameras], 0)


def test_annealing_raises_the_degree_at_each_quarter(cpu, tmp_path):
    training = trainer(cpu, tmp_path, "3dgs+sh-anneal", steps=30_000)
    numbers = (7499, 7500, 14_999, 15_000, 22_499, 22_500, 30_000)
    degrees = [training.steps(range(n, n + 1))[0].sh_degree for n in numbers]
    assert degrees == [0, 1, 1, 2, 2, 3, 3]
    short = trainer(cpu, tmp_path, "3dgs+sh-anneal", steps=40).run(29)[0].gaussians
    assert short.sh_rest[:, :8].any()
    assert not short.sh_rest[:, 8:].any()


def colour_change(gaussians):
    views = (ring(72)[0], ring(72)[1])
    bases = [reference.sh_basis(normalize(gaussians.means - torch.tensor(v.centre))) for v in views]
    return ((bases[0] - bases[1])[:, 1:, None] * gaussians.sh_rest).sum(1).abs().mean()


def test_the_view_dependence_penalty_steadies_colour(cpu, tmp_path):
    plain, steadied = (trained(cpu, tmp_path, name) for name in ("3dgs", "3dgs+view-dependence"))
    assert colour_change(steadied) < 0.7 * colour_change(plain)


def test_the_view_dependence_gradient_is_that_of_the_change_of_colour(backend, monkeypatch):
    monkeypatch.setattr(regularisers, "orbited", lambda *_: ring(72)[1])
    _, found = added_by(REGULARISERS["view-dependence"](weight=3), backend, step(ring(72)[0]))
    twin = exact(cloud(100))
    (3 * colour_change(twin)).backward()
    assert relative_error(found.sh_rest, twin.sh_rest.grad) < 1e-3


def test_the_scale_penalty_shrinks_gaussians(cpu, tmp_path):
    plain, shrunk = (trained(cpu, tmp_path, name) for name in ("3dgs", "3dgs+scale"))
    assert shrunk.log_scales.exp().mean() < 0.99 * plain.log_scales.exp().mean()
    (given,) = trainer(cpu, tmp_path, "3dgs-mcmc+scale").steps(range(1, 2))
    assert given.penalties == pytest.approx((0.01, 0.01 + 0.05 / (1.1 * DISTANCE), 0))


def test_coverage_aware_training_resets_view_dependent_colour(cpu):
    part, state = REGULARISERS["coverage-aware"](), state_at(3000, cloud(10))
    assert [n for n in range(1, 30_001) if part.is_due(n, None)] == [3000, 6000, 9000, 12_000]
    part.after_step(state, run_on(cpu))
    assert not state.gaussians.sh_rest.any()
    assert not state.first_moments.sh_rest.any()
    assert state.gaussians.sh_dc.equal(cloud(10).sh_dc)


def test_coverage_aware_training_lowers_the_entropy_of_opacity(cpu):
    _, found = added_by(REGULARISERS["coverage-aware"](virtual_weight=0), cpu, step())
    twin = exact(cloud(100))
    (0.01 * torch.distributions.Bernoulli(logits=twin.opacity_logits).entropy().mean()).backward()
    assert relative_error(found.opacity_logits, twin.opacity_logits.grad) < 1e-4


def test_the_virtual_camera_is_fitted_to_its_own_diffuse_render(backend, monkeypatch):
    def virtual(camera, depth, angle_deg, rng):
        assert (depth, angle_deg) == (DISTANCE, 10)
        return ring(36)[1]

    monkeypatch.setattr(regularisers, "orbited", virtual)
    part = REGULARISERS["coverage-aware"](entropy_weight=0)
    state, found = added_by(part, backend, step(ring(36)[0]))
    twin = exact(cloud(100))
    full, diffuse = (reference.render(twin, ring(36)[1], TIGHT, d).colour for d in (3, 0))
    (0.1 * reference.loss(full, (255 * diffuse.clamp(0, 1)).round().byte(), 0.2)).backward()
    assert relative_error(found.sh_rest, twin.sh_rest.grad) < 1e-2
    assert not state.screen.views.any()
