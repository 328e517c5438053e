import struct
from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from scipy.spatial.transform import Rotation

from tests.scene.builders import (
    colmap_scene,
    damaged,
    orbit,
    random_points,
    write_cloud,
    write_colmap_text,
)
from viewgap.scene.colmap import write_model
from viewgap.scene.colmap.records import MODELS
from viewgap.scene.load import load_scene
from viewgap.scene.model import Camera, Lens, View
from viewgap.spec.errors import ViewgapError

pytestmark = pytest.mark.filterwarnings("error")
WRITERS = {"bin": write_model, "txt": write_colmap_text}


def numbers(camera):
    intrinsics = [camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy]
    return [*intrinsics, *camera.rotation.ravel(), *camera.translation]


def assert_same_views(found, expected):
    expected = sorted(expected, key=lambda view: view.name)
    assert [(v.name, v.lens) for v in found] == [(v.name, v.lens) for v in expected]
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(numbers(a.camera), numbers(b.camera), atol=1e-12)


def random_views(seed):
    """One view for each lens model that has a focal length."""
    rng = np.random.default_rng(seed)
    views = []
    for model in MODELS[:-1]:
        fx, fy, cx, cy = rng.uniform(10, 900, 4).tolist()
        fy = fx if model.focals == 1 else fy
        pose = Rotation.random(random_state=rng).as_matrix(), rng.normal(0, 5, 3)
        lens = Lens(model.name, tuple(rng.normal(0, 0.1, model.parameters - model.focals - 2)))
        name = f"cam {rng.integers(3)}/{model.name}.v1.jpg"
        views.append(View(name, Camera(640, 481, fx, fy, cx, cy, *pose), lens))
    return views


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", WRITERS)
def test_round_trip(tmp_path, form, seed):
    views, points = random_views(seed), random_points(seed=seed)
    WRITERS[form](tmp_path, views, points)
    scene = load_scene(tmp_path)
    assert_same_views(scene.views, views)
    np.testing.assert_array_equal(scene.points.positions, points.positions)
    np.testing.assert_array_equal(scene.points.colours, points.colours)
    assert scene.points.tracks is None


def assert_matches_pycolmap(scene, folder):
    oracle = pycolmap.Reconstruction(folder)
    images = sorted(oracle.images.values(), key=lambda image: image.name)
    assert list(scene.names) == [image.name for image in images]
    for view, image in zip(scene.views, images, strict=True):
        c, theirs = view.camera, image.camera
        pose = np.column_stack([c.rotation, c.translation])
        np.testing.assert_allclose(pose, image.cam_from_world().matrix(), atol=1e-9)
        np.testing.assert_array_equal(
            [[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]], theirs.calibration_matrix()
        )
        assert (c.width, c.height) == (theirs.width, theirs.height)
        assert view.lens == Lens(
            theirs.model.name, tuple(theirs.params[theirs.extra_params_idxs()])
        )
    points = [point for _, point in sorted(oracle.points3D.items())]
    np.testing.assert_array_equal(scene.points.positions, [point.xyz for point in points])
    np.testing.assert_array_equal(scene.points.colours, [point.color for point in points])
    names = {image.image_id: image.name for image in images}
    seen = [(i, names[e.image_id]) for i, point in enumerate(points) for e in point.track.elements]
    assert observations(scene) == sorted(seen)


def observations(scene):
    if (tracks := scene.points.tracks) is None:
        return []
    return sorted((p, tracks.names[v]) for p, v in zip(tracks.points, tracks.views, strict=True))


def test_pycolmap_loads_what_we_write(tmp_path):
    write_model(tmp_path, random_views(0), random_points())
    assert_matches_pycolmap(load_scene(tmp_path), tmp_path)


def test_model_ids_are_colmaps():
    for model_id, model in enumerate(MODELS):
        camera = pycolmap.Camera.create_from_model_id(1, pycolmap.CameraModelId(model_id), 9, 8, 6)
        assert (camera.model.name, len(camera.params)) == (model.name, model.parameters)


@pytest.mark.parametrize("folder", ["three_views/bin", "ring184/sparse/0"])
def test_real_models_match_pycolmap(data, folder):
    assert_matches_pycolmap(load_scene(data / "colmap" / folder), data / "colmap" / folder)


def test_real_text_equals_real_binary(data):
    binary, text = (load_scene(data / "colmap/three_views" / form) for form in ("bin", "txt"))
    assert_same_views(text.views, binary.views)
    assert "WhatsApp Image 2025-12-08 at 12.50.20 PM (2).jpeg" in text.names
    np.testing.assert_array_equal(text.points.positions, binary.points.positions)
    assert observations(text) == observations(binary)


def test_tracks_give_the_reference_count_of_unsupported_points(data):
    scene = load_scene(data / "scenes/bonsai")
    tracks, held_out = scene.points.tracks, set(scene.names[::8])
    trains = np.array([name not in held_out for name in tracks.names])
    support = np.bincount(tracks.points[trains[tracks.views]], minlength=100_123)
    assert (len(scene.points.positions), (support < 2).sum()) == (100_123, 543)


def test_text_as_another_exporter_writes_it(tmp_path):
    (tmp_path / "cameras.txt").write_text("1\tPINHOLE 64.0 48 5e+001 50 20 24")
    (tmp_path / "images.txt").write_text("1 1 0 0 0 8.6e-002 0 0 1 a (1).jpg")
    (view,) = load_scene(tmp_path).views
    assert (view.name, view.camera.translation[0]) == ("a (1).jpg", 0.086)
    assert (view.camera.fx, view.camera.cx) == (50, 20)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: BOM_UTF8 + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n\n", b"\n"),
        lambda text: text.replace(b"\n\n", b"\n1.5 2.5 -1 3 4 7\n\n"),
        lambda text: text.replace(b"\n", b" \n\n# note\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b"\r"),
    ],
)
@pytest.mark.parametrize("names", [["a.png", "b b.png", "c.png"], ["001", "002", "003"]])
def test_text_as_editors_save_it(tmp_path, save, names):
    views = orbit(names=names)
    for file in write_colmap_text(tmp_path, views, random_points(5)).iterdir():
        file.write_bytes(save(file.read_bytes()))
    scene = load_scene(tmp_path)
    assert_same_views(scene.views, views)
    assert len(scene.points.positions) == 5


def test_utf16_text_is_named_as_such(tmp_path):
    file = write_colmap_text(tmp_path, orbit()) / "images.txt"
    file.write_text(file.read_text(), "utf-16")
    with pytest.raises(ViewgapError, match=r"images\.txt, line 1: it is not UTF-8"):
        load_scene(tmp_path)


def test_cut_text_is_refused_and_edited_text_is_flagged(tmp_path, caplog):
    file = write_colmap_text(tmp_path, orbit()) / "images.txt"
    whole = file.read_text()
    file.write_text(whole[: whole.index("0009.png") + 6])
    with pytest.raises(ViewgapError, match="stops after 10 of its 16 views"):
        load_scene(tmp_path)
    file.write_text(whole[: whole.index("0009.png") + 10])
    assert len(load_scene(tmp_path).views) == 10
    assert "lists 10 views but its header says 16" in caplog.text


def test_points_are_optional_and_may_be_only_a_ply(tmp_path):
    write_colmap_text(tmp_path, orbit(3))
    assert load_scene(tmp_path).points is None
    (tmp_path / "points3D.txt").unlink()
    assert load_scene(tmp_path).points is None
    write_cloud(tmp_path / "points3D.ply", random_points(7))
    np.testing.assert_array_equal(load_scene(tmp_path).points.colours, random_points(7).colours)


def test_tracks_of_removed_views_are_dropped(tmp_path):
    write_colmap_text(tmp_path, orbit(names=["b.png", "sub\\a.png"]))
    (tmp_path / "points3D.txt").write_text("9 0 0 0 1 2 3 0 2 0 77 0\n4 1 1 1 1 2 3 0 1 0 2 5\n")
    assert observations(load_scene(tmp_path)) == [(0, "b.png"), (0, "sub/a.png"), (1, "sub/a.png")]


@pytest.mark.parametrize("form", WRITERS)
def test_names_keep_their_bytes(tmp_path, form, caplog):
    names = ["caf\udce9.jpg", "照片.jpg"]
    WRITERS[form](tmp_path, orbit(names=names), None)
    assert list(load_scene(tmp_path).names) == names
    assert r"not UTF-8, so kept as bytes: 'caf\udce9.jpg'" in caplog.text


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
def test_every_truncation_of_a_binary_file_is_named(tmp_path, name):
    write_model(tmp_path, orbit(2), random_points(3))
    write_colmap_text(tmp_path, orbit(2), random_points(3))  # Which must not be fallen back on.
    whole = (tmp_path / name).read_bytes()
    for size in range(len(whole)):
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(ViewgapError, match=f"{name} is incomplete"):
            _ = load_scene(tmp_path).points


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
@pytest.mark.parametrize("count", [0, 2**40, 2**64 - 1])
def test_a_wrong_count_is_refused(tmp_path, name, count):
    write_model(tmp_path, orbit(2), random_points(3))
    file = tmp_path / name
    file.write_bytes(struct.pack("<Q", count) + file.read_bytes()[8:])
    with pytest.raises(ViewgapError, match=f"{name} is incomplete"):
        _ = load_scene(tmp_path).points


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("stem", ["cameras", "images", "points3D"])
def test_damage_gives_a_sound_scene_or_a_message(tmp_path, form, stem):
    WRITERS[form](tmp_path, orbit(3, lens=Lens("RADIAL", (0.1, 0.2))), random_points(3))
    file = tmp_path / f"{stem}.{form}"
    for content in damaged(file.read_bytes()):
        file.write_bytes(content)
        with suppress(ViewgapError):
            scene = load_scene(tmp_path)
            assert np.isfinite([numbers(view.camera) for view in scene.views]).all()
            assert scene.points is None or np.isfinite(scene.points.positions).all()


@pytest.mark.parametrize(
    ("cameras", "images", "message"),
    [
        ("1 PINHOLE 8 6 9 9 4 3", "1 nan 0 0 0 0 0 0 1 a.png", "pose of 'a.png'"),
        ("1 PINHOLE 8 6 9 9 4 3", "1 0 0 0 0 0 0 0 1 a.png", "pose of 'a.png'"),
        ("1 PINHOLE 8 6 9 9 4 3", "1 1 0 0 0 inf 0 0 1 a.png", "pose of 'a.png'"),
        ("1 PINHOLE 8 6 9 9 4 3", "1 1 0 0 0 0,5 0 0 1 a.png", "images.txt, line 1"),
        ("1 PINHOLE 8 6 9 9 4 3", "1 1 0 0 0 0 0 0 2 a.png", "lacks camera 2"),
        ("1 PINHOLE 8 6 9 9 4 3", "1 1 0 0 0 0 0 0 1 a\n\n1 1 0 0 0 0 0 0 1 b", "id 1 twice"),
        ("1 PINHOLE 8 6 9 9 4 3", "# nothing", "lists no views"),
        ("1 PINHOLE 8 6 0 9 4 3", "1 1 0 0 0 0 0 0 1 a.png", "camera of 'a.png'"),
        ("1 PINHOLE 8 6 9 9 4 3 0.1", "1 1 0 0 0 0 0 0 1 a.png", "4 parameters, not 5"),
        ("1 MAGIC 8 6 9", "1 1 0 0 0 0 0 0 1 a.png", "'MAGIC' is unknown"),
    ],
)
def test_bad_records_are_named(tmp_path, cameras, images, message):
    (tmp_path / "cameras.txt").write_text(cameras)
    (tmp_path / "images.txt").write_text(images)
    with pytest.raises(ViewgapError, match=message):
        load_scene(tmp_path)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin"])
def test_a_lost_file_is_named(tmp_path, name):
    (colmap_scene(tmp_path, photos=False) / "sparse/0" / name).unlink()
    with pytest.raises(ViewgapError, match=f"{name}: No such file"):
        load_scene(tmp_path)


def test_two_focal_lengths_are_not_written_as_one(tmp_path):
    (view,) = orbit(1, lens=Lens("SIMPLE_PINHOLE"))
    with pytest.raises(ValueError, match="one focal length"):
        write_model(tmp_path, [replace(view, camera=view.camera.resized(32, 25))], None)
