"""3dgs-wide."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.linalg import expm, logm
from scipy.spatial.transform import Rotation

import viewgap
import viewgap.hooks
from tests.methods.gaussian.stage import (
    DISTANCE,
    digest,
    ring,
    run_on,
    scene,
    state_at,
    trainer,
    truth,
)
from tests.splats.cases import TIGHT, balls
from tests.tiny import QUICK, write_scene
from viewgap.datasets.demo import DEMO_STEPS
from viewgap.datasets.demo.capture import orbit
from viewgap.datasets.demo.courtyard import courtyard
from viewgap.methods.base import Context, TrainingView
from viewgap.methods.gaussian import checkpoints
from viewgap.methods.gaussian.loop import Loop
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.photos import TrainingPhotos
from viewgap.methods.gaussian.wide import exposure, poses, sky
from viewgap.methods.gaussian.wide.recipe import Wide
from viewgap.methods.gaussian.wide.stereo import stereo_points
from viewgap.methods.gaussian.wide.teacher import Teacher
from viewgap.methods.registry import make_method
from viewgap.scene.colmap import write_model
from viewgap.scene.model import Points
from viewgap.spec.settings import MethodSettings
from viewgap.splats.gaussians import Gaussians

TAUGHT = {"teachers": 3, "teacher_steps": 20, "refine_every": 10}


def run_among(cpu, cameras):
    return replace(run_on(cpu), cameras=cameras, points=scene(True).points)


def test_a_screw_motion_is_the_matrix_exponentials():
    rng = np.random.default_rng(0)
    turns, centres = Rotation.random(2, rng), rng.normal(size=(2, 3))
    first, last = np.tile(np.eye(4), (2, 1, 1))
    for pose, turn, centre in zip((first, last), turns.as_matrix(), centres, strict=True):
        pose[:3] = np.column_stack([turn, centre])
    for share in (-0.2, 0.3, 1.0):
        wanted = expm(share * logm(last @ np.linalg.inv(first))).real @ first
        turn, centre = poses.screwed(
            turns[:1], centres[:1], turns[1:], centres[1:], np.array([share])
        )
        assert np.column_stack([turn.as_matrix()[0], centre[0]]) == pytest.approx(wanted[:3])


def test_virtual_cameras_stand_on_the_orbit_and_fill_its_hole(cpu):
    cameras = poses.virtual_cameras(run_among(cpu, ring(32)[3:-2]), 200)
    centres = np.array([camera.centre for camera in cameras])
    assert np.median(abs(np.linalg.norm(centres, axis=1) - DISTANCE)) < 0.1 * DISTANCE
    assert np.median([camera.forward @ -camera.centre / DISTANCE for camera in cameras]) > 0.95
    # Few pairs of cameras span the hole, which is a fifth of the ring, yet it gets its share.
    assert (abs(np.arctan2(centres[:, 0], centres[:, 2])) < np.pi * 6 / 32).mean() > 0.18


def test_virtual_cameras_follow_a_straight_path(cpu):
    first = ring()[0]
    path = [replace(first, translation=np.array([x, 0, DISTANCE])) for x in np.linspace(-9, 9, 20)]
    cameras = poses.virtual_cameras(run_among(cpu, path), 100)
    assert np.median([abs(camera.centre[2] - DISTANCE) for camera in cameras]) < 0.1 * DISTANCE
    assert np.median([camera.forward @ first.forward for camera in cameras]) > 0.95


def test_the_sky_takes_the_colour_of_the_photos_that_face_it_but_not_of_masked_pixels(tmp_path):
    class Look(viewgap.hooks.Hook):
        def prepare(self, run):
            shells.append(sky.shell(run))

    shells, folder = [], write_scene(tmp_path / "scene")
    (folder / "masks").mkdir()
    for i, path in enumerate(sorted((folder / "images").iterdir())):
        photo = np.full((24, 32, 3), (255, 0, 0) if i < 8 else (0, 0, 255), np.uint8)
        photo[:7] = (0, 255, 0)
        Image.fromarray(photo).save(path)
        Image.fromarray(255 - photo[..., 1]).save(folder / "masks" / path.name)
    loaded = viewgap.load_scene(folder, trust_poses=True, keep=[f"{i:03}.png" for i in range(16)])
    viewgap.train(loaded, method=Look, steps=1, backend="cpu")
    colours = shells[0].sh_dc * 0.2820948 + 0.5
    assert colours[shells[0].means[:, 0].argmin()].tolist() == pytest.approx([1, 0, 0], abs=0.01)
    assert colours[:, 1].max() < 0.01


@pytest.fixture(scope="module")
def courtyard_walk():
    world, cameras = courtyard(0.0), [camera.resized(144, 96) for camera in orbit()[:8]]
    return world, cameras, [world.photograph(camera) for camera in cameras]


def stereo_on(backend, cameras, photos, mask=None):
    views = [
        TrainingView("", camera, lambda photo=photo: photo, lambda: mask)
        for camera, photo in zip(cameras, photos, strict=True)
    ]
    given = {"cameras": cameras, "photos": TrainingPhotos(views, backend.device)}
    no_points = Points(np.empty((0, 3)), np.empty((0, 3), np.uint8))
    return stereo_points(replace(run_on(backend), **given, points=no_points), 8)


def test_stereo_points_lie_on_the_ray_tracers_surfaces(backend, courtyard_walk):
    world, cameras, photos = courtyard_walk
    found, errors = stereo_on(backend, cameras, photos), []
    for camera in cameras:
        local = found.positions @ camera.rotation.T + camera.translation
        places = local[:, :2] / local[:, 2:] * camera.fx + (camera.cx, camera.cy)
        off = np.linalg.norm(world.points_at(camera, places) - found.positions, axis=1)
        errors.append(off / local[:, 2])
    assert len(found.positions) > 1_500
    # The subject moves by 10 cells from one photo to the next, so a cell is a tenth of its depth.
    cells = 10 * np.min(errors, 0)
    assert np.median(cells) < 0.3
    assert (cells < 1).mean() > 0.85
    assert (stereo_on(backend, cameras, photos).positions == found.positions).all()


def test_stereo_finds_nothing_in_noise_and_ignores_masked_pixels(cpu, courtyard_walk):
    _, cameras, photos = courtyard_walk
    noise = np.random.default_rng(0).integers(256, size=np.shape(photos), dtype=np.uint8)
    assert len(stereo_on(cpu, cameras, noise).positions) < 20
    mask = np.broadcast_to(np.arange(144) < 100, (96, 144))
    spoilt = np.where(mask[..., None], photos, noise)
    plain, other = (stereo_on(cpu, cameras, given, mask) for given in (photos, spoilt))
    assert len(plain.positions) > 500
    assert (plain.positions == other.positions).all()


@pytest.mark.parametrize(("near_zone", "count"), [(1.25, 3), (0, 4)])
def test_a_gaussian_right_before_a_camera_does_not_grow(cpu, near_zone, count):
    recipe, run = Teacher(near_zone=near_zone, sky=False, stereo_views=0), run_among(cpu, ring())
    pair = balls([[0, 0, 0], [0, 0, DISTANCE - 0.5]], [1e-3] * 2, [0.5] * 2, np.ones((2, 3)))
    state = state_at(600, pair)
    state.screen.views += 1
    state.screen.norm += 3 * recipe.grow_gradient
    recipe.prepare(run)
    recipe.densify(state, run)
    assert len(state.gaussians) == count
    assert (state.gaussians.means[:, 2] == 0).sum() == 2


def test_the_students_rates_fall_over_the_last_quarter():
    first, late, last = (Wide().rates(step, 1.0) for step in (22_500, 26_250, 30_000))
    assert first.sh_dc == Teacher().sh_dc_rate
    assert [late.sh_dc / first.sh_dc, last.quats / first.quats] == pytest.approx([0.1**0.5, 0.1])
    assert last.means == pytest.approx(Teacher().final_means_rate)


@pytest.mark.parametrize(
    "killed_at", [2, 5, 9, -2], ids=["scout", "first teacher", "later teacher", "student"]
)
def test_a_killed_training_ends_in_the_same_model(backend, tmp_path, monkeypatch, killed_at):
    monkeypatch.setattr(checkpoints, "MIN_INTERVAL_S", 0)
    monkeypatch.setattr("viewgap.methods.checkpoints.MAX_TIME_SHARE", 1e9)
    monkeypatch.setattr(exposure, "SCOUT_STEPS", 20)
    advance, starts, limit = Loop.advance, [], None

    def counted(loop, state, last):
        if len(starts) == limit:
            raise KeyboardInterrupt
        starts.append(state.steps_done)
        return advance(loop, state, min(last, state.steps_done + 10))

    def train(folder):
        return digest(trainer(backend, tmp_path / folder, "3dgs-wide", **TAUGHT).run(60)[0])

    monkeypatch.setattr(Loop, "advance", counted)
    whole, batches = train("whole"), len(starts)
    starts, limit = [], killed_at % batches
    with pytest.raises(KeyboardInterrupt):
        train("killed")
    starts, limit = [], None
    assert train("killed") == whole
    assert len(starts) <= batches - killed_at % batches + 2


def test_held_out_photos_and_poses_do_not_reach_the_model(tmp_path):
    held = ["003.png", "004.png"]
    (tmp_path / "holdout.txt").write_text("\n".join(held))
    plain, other = (write_scene(tmp_path / name) for name in ("plain", "other"))
    loaded, rng = viewgap.load_scene(plain), np.random.default_rng(0)
    views = list(loaded.views)
    for row in (3, 4):
        noise = rng.integers(256, size=(24, 32, 3), dtype=np.uint8)
        Image.fromarray(noise).save(other / "images" / views[row].name)
        moved = replace(views[row].camera, translation=np.array([0.3, -0.5, 4.6]))
        views[row] = replace(views[row], camera=moved)
    write_model(other / "sparse" / "0", views, loaded.points)
    models = []
    for folder in (plain, other):
        output, given = tmp_path / f"{folder.name}-run", viewgap.load_scene(folder, keep=held)
        options = QUICK | {"method": "3dgs-wide", "holdout": tmp_path / "holdout.txt"}
        viewgap.run(given, output=output, **options, settings=TAUGHT)
        models.append(
            [(output / arm / "point_cloud.ply").read_bytes() for arm in ("extrap", "interp")]
        )
    assert models[0][0] == models[1][0]
    assert models[0][1] != models[1][1]


@pytest.mark.parametrize(
    ("steps", "teachers"), [(60_000, (4, 15_000)), (None, (4, 7_500)), (6_000, (3, 3_000))]
)
def test_teachers_scale_with_the_steps(steps, teachers):
    settings = make_method(MethodSettings(name="3dgs-wide", steps=steps)).settings
    assert (settings["teachers"], settings["teacher_steps"]) == teachers


def test_virtual_steps_show_the_teachers_mean_render(cpu, tmp_path):
    loop = trainer(cpu, tmp_path, "3dgs-wide", **TAUGHT | {"teachers": 4}, even_exposure=False)
    steps = loop.steps(range(1, 61))
    real = {id(view.camera) for view in scene(True).views}
    assert [n for n, s in enumerate(steps, 1) if id(s.camera) not in real] == [*range(3, 61, 3)]
    assert [step.weight for step in steps[:3]] == [1, 1, 0.5]
    points = scene(True).points.positions
    # The nearest hundredth of the points may be strays.
    nearest = min(np.sort(np.linalg.norm(points - c.centre, axis=1))[1] for c in ring())
    conventions, renders, degrees = (
        loop.conventions.model_copy(update={"near": nearest / 2}),
        [],
        [],
    )
    for file in sorted(tmp_path.glob("checkpoints/*/checkpoints/checkpoint.npy")):
        with file.open("rb") as saved:
            _, _, *arrays = (np.load(saved) for _ in range(8))
        model = Gaussians(*map(torch.from_numpy, arrays))
        degrees.append(model.sh_degree)
        drawn = cpu.render(model, steps[2].camera, conventions, model.sh_degree)
        renders.append(drawn.colour.clamp(0, 1))
    assert degrees == [3, 3, 3, 1]
    assert len({render.sum().item() for render in renders}) == 4
    assert (steps[2].photo - 255 * sum(renders) / 4).abs().max() < 0.51


def exposed(gains):
    """The ring's scene, with each photo's colours multiplied."""
    photos = [view.load() * gain for view, gain in zip(scene(True).views, gains, strict=True)]
    views = (
        TrainingView(view.name, view.camera, lambda photo=photo: photo.round().astype(np.uint8))
        for view, photo in zip(scene(True).views, photos, strict=True)
    )
    return replace(scene(True), views=tuple(views))


def test_exposures_are_found_undone_and_carried_to_nearby_poses(cpu):
    gains = np.full((8, 3), 0.8)
    gains[2], gains[3] = (0.4, 0.6, 1.0), 0.6
    photos = TrainingPhotos(exposed(gains).views, cpu.device)
    run = replace(run_on(cpu), cameras=photos.cameras, photos=photos)
    found = exposure.Exposures.against(GaussianModel(truth(), TIGHT, cpu), run)
    assert found.gains.numpy() == pytest.approx(gains / 0.8, abs=0.04)
    evened = found.evened(photos.with_mask(2)[0], run.cameras[2]).numpy()
    assert evened.mean((0, 1)) == pytest.approx(
        0.8 * scene(True).views[2].load().mean((0, 1)), 0.07
    )
    on, between = found.at(ring(16)[4:6])
    assert on.tolist() == pytest.approx(found.gains[2].tolist())
    assert between.tolist() == pytest.approx(found.gains[2:4].mean(0).tolist(), abs=0.02)


def test_teachers_learn_at_one_exposure_and_the_student_at_each_photos(cpu, tmp_path, monkeypatch):
    def noted(loop, numbers):
        made = steps(loop, numbers)
        given = shown.setdefault(loop, {})
        given |= {id(step.camera): step.photo.float().mean().item() for step in made}
        return made

    steps, shown, darkened = Loop.steps, {}, exposed([1, 1, 0.5, 1, 1, 1, 1, 1])
    monkeypatch.setattr(Loop, "steps", noted)
    method = make_method(MethodSettings(name="3dgs-wide", steps=60, overrides=TAUGHT))
    Loop(darkened, method.hooks, Context(tmp_path, 0, backend=cpu)).run(60)
    view = scene(True).views[2]
    _, *teachers, student = (each[id(view.camera)] / view.load().mean() for each in shown.values())
    assert student == pytest.approx(0.5, abs=0.01)
    # The scout has learnt a little of the darkness too.
    assert teachers == pytest.approx([0.9] * 3, abs=0.1)


def test_the_late_sky_is_only_where_no_photo_looks(cpu):
    # The first camera looks down the z axis, and sees 26.6 degrees each way.
    places = [[0, 0, -96], [49, 0, -96], [0, -49, -96], [51, 0, -96], [0, 51, -96], [0, 0, 96]]
    shell = balls(places, [1] * 6, [0.5] * 6, np.ones((6, 3)))
    kept = sky.unframed(shell, replace(run_on(cpu), cameras=ring()[:1]))
    assert kept.means.tolist() == places[3:]


def test_it_gains_on_the_demos_sector(demo, tmp_path):
    arm = {"split": demo / "split.json", "arm": "extrap"}
    options = {"method": "3dgs-wide", "steps": DEMO_STEPS, "backend": "cpu"}
    viewgap.train(demo / "demo-scene", output=tmp_path, **arm, **options)
    wide = viewgap.evaluate(demo / "demo-scene", model=tmp_path, **arm, metrics="psnr")
    plain = viewgap.Result.load(demo / "extrap" / "result.json")
    assert wide.mean.psnr > plain.mean.psnr
    assert wide.method.training.gaussians < 1.5 * plain.method.training.gaussians
