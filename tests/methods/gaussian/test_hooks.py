"""The user's hooks in the training loop."""

import gc
from dataclasses import replace
from math import nan
from types import FunctionType, ModuleType

import numpy as np
import pytest
import torch

import viewgap
from tests.methods.gaussian.stage import digest, scene, state_at
from tests.splats.cases import cloud
from tests.splats.conftest import start
from tests.tiny import QUICK, write_scene
from viewgap.hooks import Hook, Points, add_gaussians, gaussians_at, remove_gaussians
from viewgap.methods import checkpoints as saving
from viewgap.methods.base import Context
from viewgap.methods.gaussian import checkpoints
from viewgap.methods.gaussian.loop import Loop
from viewgap.methods.own import resolved
from viewgap.methods.registry import make_method
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import silent


@pytest.fixture
def train(cpu, tmp_path):
    def train(*method, steps=12, progress=silent, **overrides):
        asked = resolved(method).model_copy(update={"steps": steps, "overrides": overrides})
        context = Context(tmp_path, backend=cpu, progress=progress)
        return Loop(scene(True), make_method(asked).hooks, context).run(steps)[0]

    return train


def hook(**methods):
    members = {name: staticmethod(function) for name, function in methods.items()}
    due = {"is_due": lambda self, number, run: number == 5}
    return type("Mine", (Hook,), {"__module__": __name__} | due | members)()


def test_hooks_that_do_nothing_leave_the_model_as_it_is(train):
    idle = hook(
        start=lambda gaussians, run: gaussians,
        before_step=lambda step, number, run: replace(step),
        after_step=lambda state, run: remove_gaussians(state, torch.zeros(100, dtype=torch.bool)),
        finish=lambda state, run: None,
    )
    assert digest(train(idle)) == digest(train("3dgs"))


def test_a_torch_loss_trains_as_the_fused_one_does(train):
    def l1(rendering, step, number, run):
        return (rendering.colour - step.photo / 255).abs().mean()

    own = train(hook(before_step=lambda step, *_: replace(step, weight=0.0), loss=l1), steps=3)
    fused = train("3dgs", steps=3, ssim_weight=0)
    for name in ("means", "sh_dc", "opacity_logits"):
        found, wanted = (getattr(state.first_moments, name) for state in (own, fused))
        assert (found - wanted).norm() < 1e-3 * wanted.norm()


def test_a_penalty_trains_as_the_built_in_one_does(train):
    def mean_scale(gaussians, number, run):
        return 5 * gaussians.log_scales.exp().mean() / run.extent

    found = train(hook(penalty=mean_scale), steps=3).first_moments.log_scales
    wanted = train("3dgs+scale", steps=3, **{"scale.weight": 5}).first_moments.log_scales
    plain = train("3dgs", steps=3).first_moments.log_scales
    assert (found - wanted).norm() < 1e-3 * (plain - wanted).norm()


def test_the_start_is_prepared_by_the_recipe(train):
    def four(gaussians, run):
        return gaussians_at(Points(run.points.positions[:4], run.points.colours[:4]), sh_degree=0)

    gaussians = train("mip-splatting", hook(start=four)).gaussians
    assert (len(gaussians), gaussians.sh_degree, len(gaussians.filter_3d)) == (4, 3, 4)


def test_adding_and_removing_keep_each_gaussians_history():
    state = state_at(7, cloud(5), absolute=True)
    before, new = state.gaussians.means.clone(), cloud(2).map(torch.Tensor.double)
    for history in (state.first_moments.opacity_logits, state.screen.norm, state.screen.absolute):
        history.copy_(torch.arange(1, 6))
    add_gaussians(state, new)
    remove_gaussians(state, torch.tensor([1, 0, 0, 1, 0, 0, 1]).bool())
    assert torch.equal(state.gaussians.means, torch.cat([before[[1, 2, 4]], new.means[:1].float()]))
    for history in (state.first_moments.opacity_logits, state.screen.norm, state.screen.absolute):
        assert history.tolist() == [2, 3, 5, 0]
    assert state.second_moments.sh_rest.flatten(1).mean(1).tolist() == [1, 1, 1, 0]


def drop_rows(state, run):
    state.gaussians = state.gaussians.map(lambda values: values[1:])


def spoil(state, run):
    state.gaussians.quats[3] = nan


FAULTS = {
    r"start failed \(.*test_hooks.py, line \d+\). ZeroDivisionError": lambda *_: 1 / 0,
    "start failed. Expected Gaussians, not NoneType": lambda *_: None,
    r"start .* `sh_dc` must have shape \(100, 3\)": lambda g, _: replace(g, sh_dc=g.quats),
    "before_step failed at step 1. It must return a Step": lambda *_: None,
    "before_step .* its camera's size": lambda step, *_: replace(step, photo=step.photo[1:]),
    "before_step .* `sh_degree` must be from 0 to 3": lambda step, *_: replace(step, sh_degree=4),
    "before_step .* camera holds NaN": lambda s, *_: replace(s, camera=replace(s.camera, fx=nan)),
    r"loss .* not shape \(32, 32\)": lambda rendering, *_: rendering.depth,
    "loss .* It returned nan": lambda rendering, *_: nan * rendering.alpha.sum(),
    "loss .* has no gradient": lambda rendering, *_: rendering.alpha.detach().sum(),
    "loss has a gradient that is not finite": lambda r, *_: (0 * r.alpha).sqrt().sum(),
    "penalty .* gradient by `means`": lambda g, *_: (0 * g.means).sqrt().sum(),
    "wrap .* but gradients or moments for 3": lambda *_: lambda *_: (0.0, cloud(3)),
    "after_step failed at step 5.* add_gaussians and remove_gaussians": drop_rows,
    "after_step .* `quats` holds NaN": spoil,
    "after_step .* left no Gaussians": lambda s, _: remove_gaussians(s, s.screen.views >= 0),
    "after_step .* must be a bool tensor": lambda s, _: remove_gaussians(s, torch.tensor([1])),
    "finish .* in place": lambda state, run: state.gaussians,
    "finish failed at step 12. `quats` holds NaN": spoil,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_hook_is_named(train, message):
    with pytest.raises(ViewgapError, match=f"Mine.{message}"):
        train(hook(**{message.split()[0]: FAULTS[message]}))


class Shaking(Hook):
    def is_due(self, number, run):
        return number % 3 == 0

    def after_step(self, state, run):
        state.gaussians.means += 0.01 * torch.randn(len(state.gaussians), 3)


class Counting(Hook):
    _seen: int = 0

    def before_step(self, step, number, run):
        self._seen += 1
        return replace(step, weight=1 / self._seen)


@pytest.mark.parametrize(("kind", "resumes"), [(Shaking, True), (Counting, False)])
def test_a_killed_training_ends_in_the_same_model(train, tmp_path, monkeypatch, kind, resumes):
    def kill(task, done, total, note):
        if done > 5:
            raise KeyboardInterrupt

    whole = digest(train(kind))
    monkeypatch.setattr(checkpoints, "MIN_INTERVAL_S", 0)
    monkeypatch.setattr(saving, "MAX_TIME_SHARE", float("inf"))
    with pytest.raises(KeyboardInterrupt):
        train(kind, progress=kill)
    assert any(tmp_path.rglob("checkpoint.npy")) == resumes
    assert digest(train(kind)) == whole


def reachable(*roots):
    found, waiting = {}, list(roots)
    while waiting:
        value = waiting.pop()
        if id(value) not in found and not isinstance(value, type | ModuleType):
            found[id(value)] = value
            is_function = isinstance(value, FunctionType)
            waiting += (value.__closure__ or ()) if is_function else gc.get_referents(value)
    return found.values()


def test_nothing_that_a_hook_is_given_leads_to_a_held_out_photo(tmp_path):
    path = write_scene(tmp_path / "scene")
    counts = []

    def look(state, run):
        photos = []
        for value in reachable(state, run):
            assert not isinstance(value, Photos | viewgap.Scene)
            assert not (isinstance(value, str) and value.endswith(".png"))
            if isinstance(value, torch.Tensor | np.ndarray) and value.shape == (24, 32, 3):
                photos.extend([value] if "uint8" in str(value.dtype) else [])
        counts.append(len(photos))

    viewgap.run(path, output=tmp_path / "out", method=hook(finish=look), **QUICK)
    assert counts == [14, 14]


def test_a_hook_is_asked_for_no_step_beyond_its_next_pause(tmp_path):
    events = []
    mine = hook(
        before_step=lambda step, number, run: events.append(number) or step,
        after_step=lambda state, run: events.append("pause"),
    )
    asked = resolved([mine]).model_copy(update={"steps": 8})
    context = Context(tmp_path, backend=start("emulated"))
    Loop(scene(True), make_method(asked).hooks, context).run(8)
    assert events == [1, 2, 3, 4, 5, "pause", 6, 7, 8]
