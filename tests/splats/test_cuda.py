"""What is particular to the `cuda` back end. Each test runs under emulation, and on a card."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.splats.cases import RATES, TIGHT, camera, cloud, relative_error, state_bytes, step
from viewgap.spec.errors import ViewgapError
from viewgap.splats import reference
from viewgap.splats.backend import Backend, Rates, TrainingState
from viewgap.splats.forces import Dropout, Noise, OtherView, Penalties, thinned
from viewgap.splats.gaussians import PARAMETERS
from viewgap.splats.morton import morton_order

pytest.importorskip("cuda.bindings")
from viewgap.splats.cuda import backend as engine
from viewgap.splats.cuda import batch, constants, rasteriser, streaming


def trained(backend, batches, gaussians):
    state = TrainingState.start(gaussians.map(torch.clone).to(backend.device), absolute=True)
    losses = [loss for steps in batches for loss in backend.train(state, steps)]
    return losses, state.steps_done, state_bytes(state)


def growing_steps():
    return [step(camera(size, size), seed=size) for size in (16, 24, 48, 16, 80)]


def test_training_has_one_result_whatever_the_threads_or_batches(start_cuda):
    steps = growing_steps()
    whole = trained(start_cuda(seed=1), [steps], cloud(500))
    assert whole[1] == 5
    assert trained(start_cuda(seed=2), [steps[:2], steps[2:3], steps[3:]], cloud(500)) == whole


def test_frames_may_reach_the_card_a_few_at_a_time(start_cuda, monkeypatch):
    together = trained(start_cuda(), [growing_steps()], cloud(500))
    monkeypatch.setattr(batch, "FRAMES_AT_ONCE", 2)
    assert trained(start_cuda(), [growing_steps()], cloud(500)) == together


def test_steps_that_outgrow_the_buffers_are_taken_whole(start_cuda, monkeypatch):
    roomy = trained(start_cuda(), [growing_steps()], cloud(500))
    monkeypatch.setattr(engine, "FIRST_CAPACITY", 1)
    monkeypatch.setattr(engine, "HEADROOM", 1)
    assert trained(start_cuda(), [growing_steps()], cloud(500)) == roomy


def test_an_extra_loss_is_called_once_though_the_buffers_grow(start_cuda, monkeypatch):
    sizes = []

    def nearness(rendering):
        sizes.append(len(rendering.depth))
        return rendering.depth.mean()

    steps = growing_steps()
    steps[2::2] = [replace(given, extra_loss=nearness) for given in steps[2::2]]
    roomy = trained(start_cuda(seed=1), [steps], cloud(500))
    monkeypatch.setattr(engine, "FIRST_CAPACITY", 1)
    monkeypatch.setattr(engine, "HEADROOM", 1)
    assert trained(start_cuda(seed=2), [steps], cloud(500)) == roomy
    assert sizes == [48, 80] * 2


@pytest.mark.gpu
def test_streamed_photos_give_the_same_model(monkeypatch):
    backend = engine.CudaBackend()
    resident = [replace(s, photo=s.photo.cuda()) for s in growing_steps()]
    monkeypatch.setattr(streaming, "STREAM_BYTES", 2000)
    streamed = trained(backend, [growing_steps()], cloud(500))
    assert streamed == trained(backend, [resident], cloud(500))


def test_photos_are_streamed_in_parts(monkeypatch):
    monkeypatch.setattr(streaming, "STREAM_BYTES", 2000)
    parts = list(streaming.with_photos_on(torch.device("meta"), growing_steps()))
    assert [[s.camera.width for s in part] for part in parts] == [[16, 24], [48], [16, 80]]
    assert all(s.photo.is_meta for part in parts for s in part)


def test_groups_out_of_view_still_move_by_momentum(start_cuda):
    backend, gaussians = start_cuda(), cloud(1000, spread=3.0, log_scale=-2.5)
    gaussians = gaussians.map(lambda values: values[morton_order(gaussians.means)])
    narrow = replace(camera(), fx=300.0, fy=300.0)
    fused, plain = (
        TrainingState.start(gaussians.map(torch.clone).to(backend.device)) for _ in "ab"
    )
    backend.train(fused, [step()])
    before = fused.gaussians.map(torch.clone), fused.screen.views.clone()
    backend.train(fused, [step(narrow)])
    for given in (step(), step(narrow)):
        backend.apply(plain, backend.gradients(plain, given)[1], given.rates)

    unseen_groups = (fused.screen.views == before[1])[:992].view(-1, 32).all(1)
    assert unseen_groups.sum() > 10
    rows = unseen_groups.repeat_interleave(32).nonzero()[:, 0]
    for ours, wanted, old in zip(
        *(g.parameters() for g in (fused.gaussians, plain.gaussians, before[0])), strict=True
    ):
        assert (ours != old)[rows].any()
        assert relative_error((ours - old)[rows], (wanted - old)[rows]) < 2e-3


def wide_cloud(degree=3):
    """With a short last group."""
    gaussians = cloud(421, spread=1.0, log_scale=-3.0, degree=degree)
    gaussians.means *= torch.tensor([4.0, 4.0, 0.2])
    return gaussians.map(lambda values: values[morton_order(gaussians.means)])


def glance(x, y):
    view = camera(16, 16)
    return replace(view, rotation=np.eye(3), translation=np.array([x, y, 4.0]))


def glances(degree=3):
    """Each sees a few groups of the wide cloud. Some come back at once, and some after a while."""
    places = [(0, 0), (-4, -4), (-3, -4), (4, 3), (0, 0), (4, -4), (99, 0), (-4, 4), (-4, -4)]
    return [
        replace(
            step(glance(*place), sh_degree=min(i, degree), seed=i),
            rates=Rates(*(rate * 0.9**i for rate in RATES)),
        )
        for i, place in enumerate(places)
    ]


FORCES = {
    "none": lambda i: {},
    "mcmc": lambda i: {"penalties": Penalties(0.3, 2), "noise": Noise(0.1, i)},
    "dropout": lambda i: {"dropout": Dropout(0.3, i), "penalties": Penalties(entropy=0.5)},
    "view penalty": lambda i: {"view_penalty": OtherView(glance(1, i), 0.5) if i % 4 else None},
    "virtual view": lambda i: {"virtual_view": OtherView(glance(i - 4, 2), 0.7) if i % 4 else None},
}


@pytest.mark.parametrize(
    ("degree", "forces", "max_lag"),
    [(3, "none", 3), (0, "none", 3), (1, "none", 3), (2, "none", 3), *[(3, f, 32) for f in FORCES]],
)
def test_deferred_steps_give_the_bytes_of_steps_taken_on_time(
    start_cuda, monkeypatch, degree, forces, max_lag
):
    steps = [replace(given, **FORCES[forces](i)) for i, given in enumerate(glances(degree))]
    on_time = trained(start_cuda(seed=1), [[given] for given in steps], wide_cloud(degree))
    monkeypatch.setattr(constants, "MAX_LAG", max_lag)
    # The buffers grow on the way, which cuts a batch short.
    monkeypatch.setattr(engine, "FIRST_CAPACITY", 1)
    monkeypatch.setattr(engine, "HEADROOM", 1.1)
    assert trained(start_cuda(seed=2), [steps], wide_cloud(degree)) == on_time
    assert trained(start_cuda(seed=3), [steps[:1], steps[1:]], wide_cloud(degree)) == on_time


@pytest.mark.parametrize("forces", ["none", "dropout", "view penalty", "virtual view"])
def test_deferred_steps_are_those_of_torchs_adam(start_cuda, forces):
    backend, start = start_cuda(), wide_cloud()
    steps = [replace(given, **FORCES[forces](i)) for i, given in enumerate(glances())]
    fused, plain = (TrainingState.start(start.map(torch.clone).to(backend.device)) for _ in "ab")
    backend.train(fused, steps)
    Backend.train(backend, plain, steps)
    assert 0 < fused.screen.views.mean() < len(steps) / 4
    for name in PARAMETERS:
        moved = [getattr(s.gaussians, name).cpu() - getattr(start, name) for s in (fused, plain)]
        assert relative_error(*moved) < 2e-3, name
        moments = [getattr(s.first_moments, name) for s in (fused, plain)]
        assert relative_error(*moments) < 2e-3, name


def test_an_extra_loss_finds_every_colour_up_to_date(start_cuda):
    backend, found = start_cuda(), []
    state = TrainingState.start(wide_cloud().to(backend.device), absolute=True)

    def peek(rendering):
        found.append(state_bytes(state))
        return rendering.alpha.mean()

    *before, last = glances()
    backend.train(state, [*before, replace(last, extra_loss=peek)])
    assert found == [trained(start_cuda(), [before], wide_cloud())[2]]


def test_dropout_in_the_kernels_is_dropout_in_torch(start_cuda, monkeypatch):
    backend, given = start_cuda(), replace(step(), dropout=Dropout(0.4, key=2**40 + 7))
    gaussians = cloud(600, spread=0.4, logit=1.0).to(backend.device)
    state, other = TrainingState.start(gaussians), TrainingState.start(gaussians)
    loss, gradients = backend.gradients(state, given)
    backend.gradients(other, replace(given, dropout=Dropout(0.4, key=7)))
    kept = state.screen.views
    assert kept.mean().item() == pytest.approx(0.6, abs=0.06)
    assert (kept * other.screen.views).mean().item() == pytest.approx(0.36, abs=0.06)

    monkeypatch.setattr(torch, "rand", lambda *_, **__: kept)
    seen, slopes = thinned(gaussians, given.dropout)
    wanted_loss, wanted = backend.gradients(TrainingState.start(seen), step())
    wanted.opacity_logits *= slopes
    assert loss == pytest.approx(wanted_loss, rel=1e-5)
    for name in PARAMETERS:
        assert relative_error(getattr(gradients, name), getattr(wanted, name)) < 1e-3, name


def test_a_tile_that_needs_two_merges_is_sorted(start_cuda):
    backend, view = start_cuda(), camera(12, 12)
    gaussians = cloud(40_000, spread=0.6, log_scale=-5.0, degree=0)
    gaussians.opacity_logits[:] = -4.5
    gaussians.means[1::2] = gaussians.means[::2]  # Equal depths keep the Gaussians' order.
    colour = backend.render(gaussians.to(backend.device), view, TIGHT, 0).colour
    wanted = reference.render(gaussians.map(torch.Tensor.double), view, TIGHT, 0).colour
    assert relative_error(colour, wanted) < 1e-3


def test_degenerate_gaussians_spoil_nothing(start_cuda):
    backend, gaussians = start_cuda(), cloud(200)
    gaussians.quats[0] = 0
    gaussians.log_scales[1], gaussians.log_scales[2] = -90, 90
    gaussians.log_scales[3:50] = torch.tensor([6.0, -20, -20])
    gaussians.opacity_logits[50:52] = torch.tensor([200.0, -200])
    gaussians.means[52] = torch.tensor(camera().centre)
    gaussians.means[53] = 1e30
    state = TrainingState.start(gaussians.to(backend.device))
    assert all(0 < loss < 1 for loss in backend.train(state, [step(), step()]))
    assert all(tensor.isfinite().all() for tensor in state.gaussians.parameters())


def test_a_loss_that_is_not_finite_is_reported_as_such(start_cuda):
    backend, gaussians = start_cuda(), cloud(50)
    gaussians.sh_dc[:] = torch.inf
    (loss,) = backend.train(TrainingState.start(gaussians.to(backend.device)), [step()])
    assert loss != loss


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [(engine, "MAX_PAIRS", "--max-size"), (rasteriser, "MAX_GAUSSIANS", "--backend gsplat")],
)
def test_limits_name_the_way_out(start_cuda, monkeypatch, module, limit, message):
    backend = start_cuda()
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(ViewgapError, match=message):
        backend.render(cloud(100).to(backend.device), camera(), TIGHT, 3)
