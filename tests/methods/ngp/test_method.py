"""Whole fits, on the CPU, under emulation and on a card."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.methods.ngp import reference
from tests.methods.ngp.conftest import ON_CARD, start
from viewgap.datasets.demo.capture import orbit
from viewgap.methods.base import Context, TrainingScene, TrainingView
from viewgap.methods.ngp import method as ngp_method
from viewgap.methods.ngp.cpu.launcher import CpuLauncher
from viewgap.methods.ngp.frame import Frame
from viewgap.methods.ngp.model import NgpModel
from viewgap.methods.ngp.rays import Rig
from viewgap.methods.ngp.recipe import choose_recipe
from viewgap.methods.registry import make_method
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import silent
from viewgap.spec.settings import MethodSettings

CAMERAS = [camera.resized(12, 8) for camera in orbit()]
QUICK = {"preset": "small", "samples": 1024, "table_bits": 11, "finest": 64, "grid_size": 8}
QUICK |= {"min_stride": 0.05, "cone_angle": 0.05}


def photo(camera):
    """A ball that is coloured by its normals, on grey."""
    rays = Rig([camera], torch.device("cpu")).rays(torch.arange(96), None)
    origins, directions = rays.origins.numpy() - (0, 0.8, 0), rays.directions.numpy()
    along = -(origins * directions).sum(1, keepdims=True)
    inside = along**2 - (origins**2).sum(1, keepdims=True) + 1.5**2
    normals = (origins + (along - np.sqrt(abs(inside))) * directions) / 1.5
    return np.where(inside > 0, 127 + 127 * normals, 60).astype(np.uint8).reshape(8, 12, 3)


SCENE = TrainingScene(
    views=tuple(
        TrainingView(name=str(i), camera=camera, load=lambda camera=camera: photo(camera))
        for i, camera in enumerate(CAMERAS[1:])
    ),
    points=None,
    background=(0, 0, 0),
)


@pytest.fixture(params=["cpu", "emulated", ON_CARD])
def launch(request):
    """On a card, the kernels that users get, with tensor cores."""
    return start(request.param)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    # A slow fit must not leave a checkpoint that the next one would resume from.
    monkeypatch.setattr(ngp_method, "MIN_INTERVAL_S", float("inf"))

    def fit(launch, progress=silent, steps=6, stop_at=None, seed=0, **overrides):
        monkeypatch.setattr(ngp_method, "launcher_for", lambda device: launch)
        settings = MethodSettings(
            name="ngp", steps=steps, stop_at=stop_at, seed=seed, overrides=QUICK | overrides
        )
        backend = SimpleNamespace(device=launch.device)
        model = make_method(settings).fit(SCENE, Context(tmp_path, seed, "", backend, progress))
        return model, model.training

    return fit


def saved(model, folder):
    return model.save(folder).read_bytes()


@pytest.mark.parametrize("device", ["cpu", ON_CARD])
def test_it_learns_a_view_that_it_was_not_shown(fit, device):
    # Over strides this long, the usual threshold would cut into the half-learnt ball.
    model, training = fit(start(device), steps=800, samples=4096, grid_size=32, grid_density=4)
    colour, alpha, *_ = model.render(CAMERAS[0])
    wanted = photo(CAMERAS[0]) / 255
    assert training.steps == 800
    # A card draws other random numbers, so the steps are enough for each of 20 seeds to pass.
    assert np.mean((colour.cpu().numpy() - wanted) ** 2) < 0.1 * wanted.var()
    assert alpha.mean() > 0.95
    assert model.volume.occupancy.occupied.float().mean() < 0.5


@pytest.mark.parametrize("device", ["emulated", ON_CARD])
def test_cuda_gives_one_model_whatever_the_order_of_its_threads(fit, device, tmp_path):
    first, second = (fit(start(device, seed), steps=2)[0] for seed in (0, 1))
    assert saved(first, tmp_path) == saved(second, tmp_path)


def test_the_seed_decides_the_model_and_the_kernels_threads_do_not(fit, tmp_path):
    one, three, other = (
        saved(fit(CpuLauncher(threads), seed=seed)[0], tmp_path)
        for threads, seed in ((1, 0), (3, 0), (1, 2**62))
    )
    assert one == three != other


def test_a_killed_fit_resumes_to_the_same_model(fit, launch, tmp_path, monkeypatch):
    settings, seen = {"steps": 40, "stop_at": 3, "grid_every": 2, "grid_warmup": 0}, []
    whole, training = fit(launch, **settings)
    assert training.steps == 3

    def kill(task, done, total, note=""):
        if done > 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(ngp_method, "MIN_INTERVAL_S", 0)
    monkeypatch.setattr("viewgap.methods.checkpoints.MAX_TIME_SHARE", float("inf"))
    with pytest.raises(KeyboardInterrupt):
        fit(launch, kill, **settings)
    resumed, _ = fit(launch, lambda task, done, *_: seen.append(done), **settings)
    assert seen == [2, 3]
    assert saved(resumed, tmp_path) == saved(whole, tmp_path)


def test_a_damaged_checkpoint_starts_the_fit_again(fit, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ngp_method, "MIN_INTERVAL_S", 0)
    monkeypatch.setattr("viewgap.methods.checkpoints.MAX_TIME_SHARE", float("inf"))
    whole, _ = fit(start("cpu"), grid_every=2)
    path = tmp_path / "checkpoints" / "checkpoint.npy"
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert saved(fit(start("cpu"), grid_every=2)[0], tmp_path) == saved(whole, tmp_path)
    assert "is damaged" in caplog.text


def test_a_saved_model_renders_as_the_reference_does(launch, tmp_path, monkeypatch):
    monkeypatch.setattr("viewgap.methods.ngp.model.launcher_for", lambda device: launch)
    volume, frame = reference.random_volume(launch), Frame.around(CAMERAS)
    volume.occupancy.min_alpha, camera = 0.003, CAMERAS[5].resized(5, 3)
    model = NgpModel.load(NgpModel(volume, frame, (1, 0.5, 0), launch).save(tmp_path), launch)
    colour, alpha, *_ = model.render(camera)

    rig = Rig([frame.place(camera)], torch.device("cpu"))
    rays, parameters = (
        rig.rays(torch.arange(15), torch.full([15], 0.5)),
        reference.parameters_of(volume),
    )
    wanted, black, white = (
        reference.trace(volume, parameters, rays, torch.tensor(background))[0].view(3, 5, 3)
        for background in ((1, 0.5, 0), 0, 1)
    )
    close = {"rtol": 0, "atol": 0.02 if launch.device.type == "cuda" else 1e-4}
    torch.testing.assert_close(reference.exact(colour), wanted, **close)
    torch.testing.assert_close(reference.exact(alpha), 1 - (white - black)[..., 0], **close)

    model.volume.occupancy.occupied.zero_()
    colour, alpha, *_ = model.render(camera)
    assert not alpha.any()
    assert colour.flatten(0, 1).tolist() == [[1, 0.5, 0]] * 15


def test_a_model_file_that_holds_a_pickle_is_refused(tmp_path):
    np.savez(tmp_path / "ngp.npz", header=np.array({"a": 1}))
    with pytest.raises(ViewgapError, match=r"ngp\.npz is missing, damaged"):
        NgpModel.load(tmp_path / "ngp.npz", start("cpu"))


def test_divergence_is_an_error(fit):
    with pytest.raises(ViewgapError, match="diverged"):
        fit(start("cpu"), rate=1e30)


def test_running_out_of_memory_is_explained(fit):
    def fail(*_):
        raise torch.OutOfMemoryError

    with pytest.raises(ViewgapError, match="ran out of memory"):
        fit(start("cpu"), fail)


def test_the_schedule_is_the_published_one_and_scales():
    recipe = choose_recipe(None, {})
    rates = [recipe.rate_at(step) for step in (1, 51, 101, 10_000, 10_001, 15_001, 18_001)]
    assert rates == pytest.approx([1e-4, 0.00505, 0.01, 0.01, 0.0033, 0.001089, 0.00035937])
    assert choose_recipe(400, {}).rate_at(201) == pytest.approx(0.0033)
    small = choose_recipe(400, {"table_bits": "12", "preset": "small"})
    assert (small.steps, small.table_bits, small.grid_size) == (400, 12, 32)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stop_at": 20_001}, "past the schedule's 20000 steps"),
        ({"overrides": {"sample": 1024}}, "Did you mean 'samples'"),
        ({"overrides": {"samples": 5000}}, "multiple of 1024"),
        ({"overrides": {"finest": 8}}, "at least coarsest"),
        ({"overrides": {"preset": "tiny"}}, "'full' or 'small'"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(ViewgapError, match=message):
        make_method(MethodSettings(name="ngp", **settings))
