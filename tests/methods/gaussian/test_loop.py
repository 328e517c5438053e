"""Every recipe and regulariser learns, repeats itself and resumes; settings are checked."""

import numpy as np
import pytest

from tests.methods.gaussian.stage import digest, scene, trainer
from viewgap.methods.base import Context
from viewgap.methods.checkpoints import Checkpoints
from viewgap.methods.gaussian import checkpoints, loop
from viewgap.methods.gaussian.regularisers import REGULARISERS
from viewgap.methods.registry import make_method, recipes
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import MethodSettings

EVERYTHING = "+".join(REGULARISERS)
NAMES = [*recipes(), *(f"{recipe}+{EVERYTHING}" for recipe in recipes())]


def loss_of(backend, training, state):
    return sum(backend.gradients(state, step)[0] for step in training.steps(range(61, 69)))


@pytest.mark.parametrize("name", NAMES)
def test_a_resumed_run_ends_as_an_unbroken_one(backend, tmp_path, monkeypatch, name):
    def training(folder, seed=0):
        settings = {"refine_every": 10, "sh_every": 5}
        if "coverage-aware" in name:
            settings["coverage-aware.reset_every"] = 25
        return trainer(backend, tmp_path / folder, name, seed, **settings)

    whole, _ = training("whole").run(60)
    assert len(whole.gaussians) > 100
    assert digest(training("other", seed=1).run(60)[0]) != digest(whole)
    fresh = training("fresh")
    assert loss_of(backend, fresh, whole) < 0.95 * loss_of(backend, fresh, fresh.start())

    monkeypatch.setattr(checkpoints, "MIN_INTERVAL_S", 0)
    monkeypatch.setattr("viewgap.methods.checkpoints.MAX_TIME_SHARE", float("inf"))
    monkeypatch.setattr(loop, "BATCH_SECONDS", 0)
    for last in (18, 41):
        training("broken").run(last)
    assert Checkpoints(Context(tmp_path / "broken"), 0).load()[0][0] == 40
    assert digest(training("broken").run(60)[0]) == digest(whole)


@pytest.mark.parametrize("seed", range(8))
def test_a_checkpoint_that_is_damaged_anywhere_means_a_fresh_start(
    cpu, tmp_path, monkeypatch, caplog, seed
):
    monkeypatch.setattr(checkpoints, "MIN_INTERVAL_S", 0)
    monkeypatch.setattr("viewgap.methods.checkpoints.MAX_TIME_SHARE", float("inf"))
    wanted = digest(trainer(cpu, tmp_path).run(10)[0])
    (path,) = tmp_path.rglob("*.npy")
    content, random = bytearray(path.read_bytes()), np.random.default_rng(seed)
    at = [20, 130, len(content) - 5][seed] if seed < 3 else random.integers(len(content))
    content[at : at + 4] = b"" if seed == 3 else b"(((("
    path.write_bytes(content[:-200] if seed == 4 else content)
    assert digest(trainer(cpu, tmp_path).run(10)[0]) == wanted
    assert f"{path} is damaged" in caplog.text


def test_a_checkpoint_of_another_model_is_not_resumed(tmp_path, caplog):
    Checkpoints(Context(tmp_path, key="a"), 0).save_if_due([[1, 2]], 0)
    assert Checkpoints(Context(tmp_path, key="a"), 0).load()[0].tolist() == [1, 2]
    assert Checkpoints(Context(tmp_path, key="b"), 0).load() is None
    assert "other settings or rules" in caplog.text


@pytest.mark.parametrize(("size", "saved_at"), [(10**6, [5, 10]), (16 * 10**7, [8]), (10**9, [])])
def test_even_the_first_checkpoint_waits_until_it_costs_a_fiftieth_of_the_time(
    tmp_path, monkeypatch, size, saved_at
):
    def arrays():
        found.append(now)
        yield [1]

    now, found = 0, []
    monkeypatch.setattr("viewgap.methods.checkpoints.monotonic", lambda: now)
    saves = Checkpoints(Context(tmp_path), 5)
    while (now := now + 1) < 13:
        saves.save_if_due(arrays(), size)
    assert found == saved_at


def test_each_pass_takes_every_view_once_in_a_new_order(cpu, tmp_path):
    cameras = [view.camera for view in scene(True).views]
    order = [cameras.index(step.camera) for step in trainer(cpu, tmp_path).steps(range(1, 17))]
    assert sorted(order[:8]) == sorted(order[8:]) == list(range(8))
    assert order[:8] != order[8:]


def test_a_scene_without_points_starts_from_random_ones_and_says_so(cpu, tmp_path, caplog):
    training = trainer(cpu, tmp_path, steps=150, with_points=False)
    assert "starts from 1024 random ones" in caplog.text
    trained, _ = training.run(150)
    assert loss_of(cpu, training, trained) < 0.7 * loss_of(cpu, training, training.start())


def test_settings_are_changed_after_scaling_and_all_recorded():
    changes = {"sh_every": "7", "dropout.rate": "0.1"}
    asked = MethodSettings(name="3dgs+sh-anneal+dropout", steps=3000, overrides=changes)
    settings = make_method(asked).settings
    keys = ("sh_every", "dropout.rate", "sh-anneal.every", "refine_before", "stop_at")
    assert [settings[key] for key in keys] == [7, 0.1, 750, 1500, 3000]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"overrides": {"opacity_rat": 1}}, "Did you mean 'opacity_rate'"),
        ({"name": "3dgs+dropout", "overrides": {"rate": 1}}, "Did you mean 'dropout.rate'"),
        ({"overrides": {"cap_max": 1}}, "no setting 'cap_max'"),
        ({"overrides": {"refine_every": "0"}}, "refine_every: Input should be greater than 0"),
        ({"overrides": {"means_rate": "nan"}}, "means_rate: Input should be a finite"),
        ({"name": "3dgs+dropuot"}, "no regulariser 'dropuot'"),
        ({"name": "3dgs+scale+scale"}, "twice"),
        ({"steps": 10, "stop_at": 11}, "past the schedule"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ViewgapError, match=message):
        make_method(MethodSettings(**settings))
