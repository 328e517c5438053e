"""Every back end against the dense float64 reference, and against torch's Adam."""

import pytest
import torch

from tests.splats.cases import CASES, RATES, camera, cloud, expected, relative_error, step
from viewgap.splats.backend import ADAM_BETAS, ADAM_EPSILON, TrainingState
from viewgap.splats.gaussians import PARAMETERS


@pytest.mark.parametrize("case", CASES)
def test_image_matches_the_reference(backend, case):
    gaussians, given = CASES[case]()
    wanted = expected(case, backend.honoured(given.conventions))
    colour, alpha = backend.render(
        gaussians.to(backend.device), given.camera, given.conventions, given.sh_degree
    )
    assert relative_error(colour, wanted.colour) < 1e-4
    assert relative_error(alpha, wanted.alpha) < 1e-4


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_gradients_match_the_reference(backend, case, absolute):
    gaussians, given = CASES[case]()
    wanted = expected(case, backend.honoured(given.conventions))
    state = TrainingState.start(gaussians.to(backend.device), absolute)
    loss, gradients = backend.gradients(state, given)

    assert loss == pytest.approx(wanted.loss, rel=1e-4)
    for name in PARAMETERS:
        error = relative_error(getattr(gradients, name), getattr(wanted.gradients, name))
        assert error < 1e-3, name
    assert relative_error(state.screen.norm, wanted.screen.norm) < 1e-3
    assert state.screen.views.tolist() == wanted.screen.views.tolist()
    if absolute:
        assert relative_error(state.screen.absolute, wanted.screen.absolute) < 1e-3


def test_apply_is_adam(backend):
    state = TrainingState.start(cloud(301).to(backend.device))
    twins = [tensor.double() for tensor in cloud(301).parameters()]
    groups = [{"params": [twin], "lr": rate} for twin, rate in zip(twins, RATES, strict=True)]
    adam = torch.optim.Adam(groups, betas=ADAM_BETAS, eps=ADAM_EPSILON)
    for seed in range(1, 6):
        # Tiny gradients, and none at all for some Gaussians, as in real training.
        gradients = cloud(301, seed).map(lambda values: values * 1e-9)
        for twin, gradient in zip(twins, gradients.parameters(), strict=True):
            gradient[seed::3] = 0
            twin.grad = gradient.double()
        adam.step()
        backend.apply(state, gradients.to(backend.device), RATES)

    assert state.steps_done == 5
    tensors = zip(cloud(301).parameters(), state.gaussians.parameters(), twins, strict=True)
    for start, ours, twin in tensors:
        assert relative_error(ours.cpu() - start, twin - start) < 1e-3


def test_train_is_gradients_then_apply(backend):
    steps = [step(camera(48 - 7 * i, 20 + 5 * i), sh_degree=i, seed=i) for i in range(4)]
    fused, plain = (TrainingState.start(cloud(301).to(backend.device), True) for _ in range(2))
    losses = backend.train(fused, steps)
    for given, fused_loss in zip(steps, losses, strict=True):
        loss, gradients = backend.gradients(plain, given)
        backend.apply(plain, gradients, given.rates)
        assert fused_loss == pytest.approx(loss, rel=1e-5)

    assert fused.steps_done == 4
    start = cloud(301).to(backend.device)
    for name in PARAMETERS:
        moved = [getattr(s.gaussians, name) - getattr(start, name) for s in (fused, plain)]
        assert relative_error(*moved) < 1e-3, name
        for moments in ("first_moments", "second_moments"):
            pair = [getattr(getattr(s, moments), name) for s in (fused, plain)]
            assert relative_error(*pair) < 1e-3, (moments, name)
    for name in ("norm", "absolute", "views"):
        assert relative_error(getattr(fused.screen, name), getattr(plain.screen, name)) < 1e-3
