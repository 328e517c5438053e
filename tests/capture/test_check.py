"""`check`, on the demo's scene with a side left out, where the missing photos are the truth."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter
from scipy.stats import spearmanr
from typer.testing import CliRunner

import viewgap
from tests.capture import corner
from tests.splats.cases import balls, cloud
from tests.tiny import contents, write_scene
from viewgap.capture.check import quick, run
from viewgap.capture.check.planning import may_be_blocked
from viewgap.cli.app import app
from viewgap.evaluation.visibility import DepthView
from viewgap.methods.gaussian.method import GaussianMethod
from viewgap.scene.colmap import write_model
from viewgap.scene.model import Camera, View
from viewgap.scene.photos import Photos
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.ply import write_ply

SMALL = {"max_size": 64, "steps": 300, "backend": "cpu"}
UNSHOT = [f"{index:03}.png" for index in range(12, 36)]
ODD = "<img src=x onerror=alert(1)>.png"


@pytest.fixture(scope="module", autouse=True)
def _hurried():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quick, "MODELS", 3)
        patch.setattr(run, "VIEWPOINTS", 48)
        yield


@pytest.fixture(scope="module")
def whole(demo):
    return viewgap.load_scene(demo / "demo-scene")


@pytest.fixture(scope="module")
def half(whole, tmp_path_factory):
    folder = tmp_path_factory.mktemp("half")
    return viewgap.check(whole.without(UNSHOT), output=folder, suggest=3, **SMALL), folder


def test_half_an_orbit_is_incomplete_and_is_told_to_shoot_the_other_half(whole, half):
    check, _ = half
    assert check.verdict.startswith("This capture is incomplete.")
    assert len(check.suggestions) == 3
    for pose in check.suggestions:
        assert whole.names[np.linalg.norm(whole.centres - pose.position, axis=1).argmin()] in UNSHOT
    assert check.suggestions[0].expected_gain_db > check.suggestions[2].expected_gain_db > 0
    assert not any(pose.may_be_blocked for pose in check.suggestions)
    assert sum(stretch.share for stretch in check.stretches) == pytest.approx(1)


@pytest.mark.parametrize(("columns", "blocked"), [(0, False), (20, False), (40, True)])
def test_a_wall_that_fills_the_view_is_in_the_way_and_a_post_is_not(whole, columns, blocked):
    camera = whole.views[0].camera.resized(40, 30)
    depth = torch.full(camera.shape, 4.0)
    depth[:, :columns] = 2
    subject = camera.centre + 4 * camera.forward
    assert may_be_blocked(DepthView(camera, depth, depth), subject) == blocked


def test_a_whole_orbit_is_covered_and_its_spoilt_photos_are_named(demo, tmp_path):
    images = shutil.copytree(demo / "demo-scene", tmp_path / "scene") / "images"
    Image.open(images / "005.png").filter(ImageFilter.GaussianBlur(1.5)).save(images / "005.png")
    for name, gain in (("020.png", 0.55), ("030.png", 2.2)):
        Image.open(images / name).point(lambda level, by=gain: by * level).save(images / name)
    check = viewgap.check(tmp_path / "scene", output=tmp_path / "out", **SMALL)
    faults = {photo.name: photo.fault for photo in check.faulty_photos}
    assert faults == {"005.png": "blurred", "020.png": "underexposed", "030.png": "overexposed"}
    assert "incomplete" not in check.verdict
    assert "005.png (blurred)" in check.verdict


def test_the_forecast_follows_the_real_error_and_trains_nothing_again(
    whole, half, tmp_path, monkeypatch
):
    folder = shutil.copytree(half[1], tmp_path / "copy")
    monkeypatch.setattr(GaussianMethod, "fit", pytest.fail)
    given = whole.without(set(whole.names) - set(UNSHOT))
    check = viewgap.check(whole.without(UNSHOT), output=folder, candidates=given, **SMALL)
    model = viewgap.load_model(folder / "models" / check.models[0])
    photos, psnrs, ranks = Photos(whole, PhotoSettings(max_size=64)), [], []
    for name in UNSHOT:
        error = (
            model.render(photos.camera(name)).colour.clamp(0, 1).numpy() - photos.load(name) / 255
        )
        psnrs.append(-10 * np.log10((error**2).mean()))
        expected = np.load(folder / "maps" / f"{name}.npy")
        ranks.append(spearmanr(expected.ravel(), abs(error).mean(2).ravel())[0])
    expected = [candidate.expected_psnr for candidate in check.candidates]
    assert spearmanr(expected, psnrs)[0] > 0.7
    assert np.mean(expected) == pytest.approx(np.mean(psnrs), abs=3)
    assert np.mean(ranks) > 0.3
    assert {pose.name for pose in check.suggestions} < set(UNSHOT)


def test_the_forecast_for_a_given_model_shows_its_floater(whole, half, tmp_path):
    folder, shot = shutil.copytree(half[1], tmp_path / "copy"), whole.without(UNSHOT)
    model = viewgap.load_model(folder / "models" / half[0].models[1])
    write_ply(tmp_path / "clean.ply", model.gaussians, model.conventions)
    # Just before the first unshot camera, where no photo looks.
    camera = whole.views[13].camera
    ball = balls([[*camera.centre + 0.3 * camera.forward]], [0.02], [0.99], [[1, 0, 1]])
    ball = replace(ball, sh_rest=torch.zeros_like(model.gaussians.sh_rest[:1]))
    parts = zip(model.gaussians.parameters(), ball.parameters(), strict=True)
    write_ply(tmp_path / "mine.ply", Gaussians(*map(torch.cat, parts)), model.conventions)
    names, found = ["013.png", "034.png"], []
    for path in (tmp_path / "clean.ply", tmp_path / "mine.ply"):
        given = whole.without(set(whole.names) - set(names))
        check = viewgap.check(shot, output=folder, candidates=given, model=path, **SMALL)
        found.append([np.load(folder / "maps" / f"{name}.npy")[19:24, 30:35] for name in names])
    spoilt, spared = np.divide(*np.mean(found, (2, 3))[::-1])
    assert spoilt > 2
    assert spared == pytest.approx(1, abs=0.01)
    assert json.loads((folder / "check.json").read_text())["model"] == check.model == str(path)
    assert "for your model" in (folder / "check.html").read_text()


def test_a_given_model_that_does_not_fit_is_refused_before_any_training(whole, demo, tmp_path):
    write_ply(tmp_path / "other.ply", cloud(50), RenderConventions())
    for path, cause in ((tmp_path / "other.ply", "line up"), (demo, "one arm's folder")):
        with pytest.raises(viewgap.ViewgapError, match=cause):
            viewgap.check(whole, output=tmp_path / "out", model=path, **SMALL)
    assert not (tmp_path / "out").exists()


def test_the_page_fits_a_phone_and_needs_no_network(half, browser):
    check, folder = half
    page, fetched = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((folder / "check.html").as_uri())
    assert [url for url in fetched if not url.startswith("data:")] == [page.url]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert check.suggestions[0].directions in page.inner_text("#suggestions")
    widths = page.eval_on_selector_all("#suggestions img", "all => all.map(i => i.naturalWidth)")
    assert len(widths) == 6
    assert min(widths) > 150
    page.close()


def test_the_command_prints_json_and_keeps_names_as_text(tmp_path):
    scene = write_scene(tmp_path / "scene", name="{:03}" + ODD)
    flags = ["-o", tmp_path / "out", "--candidates", scene, "--steps", "150", "--json"]
    done = CliRunner().invoke(app, ["check", *map(str, [scene, *flags])], catch_exceptions=False)
    found = json.loads(done.stdout, parse_constant=pytest.fail)
    assert found["verdict"]
    assert [each["name"] for each in found["candidates"]] == [f"{i:03}{ODD}" for i in range(16)]
    assert all(15 < each["expected_psnr"] < 50 for each in found["candidates"])
    assert "<img src=x" not in (tmp_path / "out" / "check.html").read_text()


def test_a_folder_of_other_files_is_left_alone(whole, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "mine.ply").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(viewgap.ViewgapError, match="already holds other files"):
        viewgap.check(whole, output=tmp_path)
    assert contents(tmp_path) == before


def test_its_view_shows_doubt_where_no_photo_was_taken(whole, half):
    from viewgap.capture.view.exhibit import of_check
    from viewgap.results.check import CheckFolder
    from viewgap.splats.backends import choose_backend

    exhibit = of_check(CheckFolder(half[1]), choose_backend("cpu"))
    centres = [camera.centre for camera in exhibit.suggestions.values()]
    assert centres == pytest.approx(np.array([pose.position for pose in half[0].suggestions]))

    def tint(index, overlay):
        camera = whole.views[index].camera.resized(64, 43)
        return abs(
            np.int16(exhibit.picture(camera, overlay)) - exhibit.picture(camera, "none")
        ).mean()

    assert all(tint(24, overlay) > 2 * tint(0, overlay) for overlay in ("doubtful", "unseen"))


def test_a_walk_along_a_wall_is_told_to_fill_its_one_hole(tmp_path):
    places = [x for x in np.linspace(-2, 2, 21) if not 0.1 < x < 1.5]
    facing = corner.cameras(3)[1]
    views = [
        View(
            f"{i:02}.png",
            Camera(64, 48, 70, 70, 32, 24, facing.rotation, facing.translation + shift),
        )
        for i, shift in enumerate(np.outer(places, [0.6, 0, 0]))
    ]
    (tmp_path / "scene" / "images").mkdir(parents=True)
    for view in views:
        photo = Image.fromarray(corner.photo(view.camera)).resize((64, 48), Image.Resampling.BOX)
        photo.save(tmp_path / "scene" / "images" / view.name)
    write_model(tmp_path / "scene" / "sparse" / "0", views, None)
    check = viewgap.check(tmp_path / "scene", output=tmp_path / "out", suggest=1, steps=800)
    assert check.layout == "path"
    assert check.suggestions[0].nearest in ("10.png", "11.png")
