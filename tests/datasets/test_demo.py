import numpy as np
import pycolmap
import pytest
from PIL import Image

from viewgap.datasets.demo import capture, write_demo_scene
from viewgap.protocol.split import make_split
from viewgap.scene.load import load_scene
from viewgap.spec.progress import silent


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo_scene(folder, silent)
    return folder


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_points_poses_and_photos_agree_when_colmap_reads_them(demo):
    model = pycolmap.Reconstruction(demo / "sparse" / "0")
    positions = np.array([point.xyz for point in model.points3D.values()])
    colours = np.array([point.color for point in model.points3D.values()])
    found = np.zeros(len(positions), int)
    for image in model.images.values():
        photo = np.asarray(Image.open(demo / "images" / image.name))
        assert photo.shape == (image.camera.height, image.camera.width, 3)
        places = image.camera.img_from_cam(image.cam_from_world() * positions)
        framed = np.flatnonzero(((places >= 0) & (places < photo.shape[1::-1])).all(axis=1))
        x, y = places[framed].astype(int).T
        found[framed] += (photo[y, x] == colours[framed]).all(axis=1)
    assert len(positions) > 5000
    assert (found > 0).mean() > 0.9


def test_the_papers_rule_needs_no_other_axis_and_the_arms_share_a_view(demo):
    scene = load_scene(demo)
    split = make_split(scene)
    assert all(view.camera.up[1] < -0.95 for view in scene.views)
    assert split.rule.axis == (0, -1, 0)
    assert set(split.arms.interp.test) & set(split.arms.extrap.test) == {"008.png"}


def test_a_whole_scene_is_left_alone(demo):
    calls = []
    write_demo_scene(demo, lambda *call: calls.append(call))
    assert calls == []


@pytest.mark.parametrize("lost", ["images/003.png", "sparse/0/points3D.bin"])
def test_an_unfinished_scene_is_finished_with_the_same_bytes(tmp_path, monkeypatch, lost):
    monkeypatch.setattr(capture, "VIEWS", 4)
    write_demo_scene(tmp_path, silent)
    whole = contents(tmp_path)
    (tmp_path / lost).unlink()
    write_demo_scene(tmp_path, silent)
    assert contents(tmp_path) == whole
