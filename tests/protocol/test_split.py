import json
from dataclasses import replace
from math import ceil

import numpy as np
import pytest

from tests.scene.builders import (
    cameras_json,
    colmap_scene,
    orbit,
    scene_of,
    transforms,
    with_camera,
    write_colmap_text,
    write_json,
)
from viewgap.protocol.angles import held_out_angles
from viewgap.protocol.holdout import Split
from viewgap.protocol.split import fit_split, make_split
from viewgap.scene.load import load_scene
from viewgap.scene.model import Lens
from viewgap.spec.errors import ViewgapError


def stems(names):
    return [name.partition(".")[0] for name in names]


@pytest.mark.parametrize(
    "folder", ["poses/garden", "poses/bicycle", "poses/bonsai", "poses/truck", "scenes/bonsai"]
)
def test_reference_sectors_and_angles(data, folder):
    scene = load_scene(data / folder)
    expected = json.loads((data / "reference.json").read_text())["splits"][scene.name]
    arms = make_split(scene).arms
    assert stems(arms.extrap.test) == expected["extrap_test"]
    assert arms.interp.test == scene.names[::8]
    assert len(set(arms.interp.test) & set(arms.extrap.test)) == expected["in_both_arms"]
    for arm in ("interp", "extrap"):
        mean = held_out_angles(scene, arms[arm]).position_deg.mean()
        assert round(mean, 3) == expected[f"{arm}_mean_angle_deg"]


def test_room_has_the_papers_overlap(data):
    arms = make_split(load_scene(data / "poses/room")).arms
    assert len(set(arms.interp.test) & set(arms.extrap.test)) == 4


def test_garden_from_nerfstudio_is_two_photos_from_the_benchmark(data):
    scene = load_scene(data / "scenes/garden")
    listed = make_split(scene, holdout=data / "scenes/garden/paper_sector.txt")
    assert len(set(make_split(scene).arms.extrap.test) - set(listed.arms.extrap.test)) == 2
    assert listed.arms.interp.test == scene.names[::8]


@pytest.mark.parametrize("count", [8, 9, 16, 17, 39, 41, 103, 110])
def test_the_sector_of_an_orbit(count):
    scene = scene_of(orbit(count))  # Its names are in order of azimuth.
    start = np.random.RandomState(42).randint(count)
    split = make_split(scene)
    expected = {scene.names[(start + i) % count] for i in range(ceil(count / 8))}
    assert set(split.arms.extrap.test) == expected
    assert (split.rule.start, split.rule.axis) == (start, (0, -1, 0))


def turned(views, rotation):
    return [
        replace(view, camera=replace(view.camera, rotation=view.camera.rotation @ rotation.T))
        for view in views
    ]


@pytest.mark.parametrize(("shift", "axis"), [(1, (0, 0, -1)), (2, (-1, 0, 0))])
def test_another_up_axis_is_used_told_and_recorded(shift, axis, caplog):
    # A cyclic change of axes takes atan2(x, z) to atan2(y, x), and that to atan2(z, y).
    split = make_split(scene_of(turned(orbit(40), np.roll(np.eye(3), shift, axis=0))))
    assert split.arms == make_split(scene_of(orbit(40))).arms
    assert split.rule.axis == axis
    assert f"about {'yzx'[shift]}" in caplog.text


@pytest.mark.parametrize(("degrees", "axis"), [(58, (0, -1, 0)), (62, (0, 0, -1))])
def test_the_axis_changes_at_60_degrees(degrees, axis):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    tilted = turned(orbit(40), np.array([[1, 0, 0], [0, c, -s], [0, s, c]]))
    assert make_split(scene_of(tilted)).rule.axis == axis


def test_one_capture_has_one_split_in_every_format(tmp_path):
    views = orbit(30)
    applied = np.array([[1, 0, 0, 5], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
    split = make_split(load_scene(colmap_scene(tmp_path / "binary", views, photos=False)))
    for path in (
        write_colmap_text(tmp_path / "text", views),
        write_json(tmp_path / "transforms.json", transforms(views, applied)),
        write_json(tmp_path / "cameras.json", cameras_json(views)),
    ):
        other = make_split(load_scene(path))
        assert (other.arms, other.rule) == (split.arms, split.rule)
        assert other.scene.fingerprint == split.scene.fingerprint
        assert fit_split(split, load_scene(path)) == split


def test_any_lens_splits():
    scene = scene_of(orbit(lens=Lens("EQUIRECTANGULAR")))
    assert make_split(scene).arms == make_split(scene_of(orbit())).arms


def test_what_cannot_be_split():
    with pytest.raises(ViewgapError, match="too few views to split: 7"):
        make_split(scene_of(orbit(7)))
    with pytest.raises(ViewgapError, match=r"no rule 'best'.*paper"):
        make_split(scene_of(orbit()), "best")
    with pytest.raises(ViewgapError, match="all cameras are at one spot"):
        make_split(scene_of(with_camera(orbit(), translation=np.zeros(3))))


def test_plain_order_is_kept_with_a_warning(caplog):
    make_split(scene_of(orbit()))
    assert not caplog.text
    split = make_split(scene_of(orbit(names=[f"frame_{i}" for i in range(1, 17)])))
    assert split.arms.interp.test == ("frame_1", "frame_2")
    assert "'frame_10' before 'frame_2'" in caplog.text


@pytest.fixture
def with_list(tmp_path):
    def split(content, views=None):
        (tmp_path / "list.txt").write_bytes(content)
        scene = scene_of(views or orbit(), photo_folder=tmp_path / "images")
        return make_split(scene, holdout=tmp_path / "list.txt")

    return split


@pytest.mark.parametrize(
    "content",
    [
        b"0003.png\n0004.png\n",
        b"\xef\xbb\xbf0004.png \r\n\r\n0003.png",
        b"0003\n0004.JPG\n",
        b"images\\0003.png\n./0004.png\n0003\n",
    ],
)
def test_a_holdout_file_as_users_write_it(with_list, content):
    split = with_list(content)
    assert split.arms.extrap.test == ("0003.png", "0004.png")
    assert (split.arms.interp.test, split.rule.name) == (("0000.png", "0008.png"), "holdout")


@pytest.mark.parametrize(
    ("views", "count", "positions"), [(16, 5, [0, 3, 6, 9, 12]), (17, 3, [0, 8, 16]), (16, 1, [0])]
)
def test_interp_matches_the_holdouts_count(with_list, views, count, positions):
    split = with_list("\n".join(f"{i:04}" for i in range(count)).encode(), orbit(views))
    assert [int(stem) for stem in stems(split.arms.interp.test)] == positions


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"0001\nnope.png\n", r"not views of .*'nope\.png'"),
        (b" \n", "is empty"),
        ("0001".encode("utf-16"), "not UTF-8"),
        (b"twin", r"could be any of 'twin\.jpg', 'twin\.png'"),
        (b"0000\n0001\n0002\n0003\n0004\n0005\ntwin.png", "too few to train on"),
    ],
)
def test_a_bad_holdout_file(with_list, content, message):
    with pytest.raises(ViewgapError, match=message):
        with_list(content, orbit(6) + orbit(names=["twin.jpg", "twin.png"]))


def test_a_split_survives_saving_whatever_the_names(tmp_path):
    names = ["caf\udce9.jpg", "照片.jpg", "a b/[red].png", *"vwxyz"]
    split = make_split(scene_of(orbit(names=names)))
    split.save(tmp_path / "split.json")
    assert Split.load(tmp_path / "split.json") == split


@pytest.mark.parametrize(
    ("count", "name", "message"),
    [
        (-1, "../0001.png", "not a path inside"),
        (-1, "/0001.png", "not a path inside"),
        (2, "other.png", "the same views"),
    ],
)
def test_an_edited_split_is_checked(tmp_path, count, name, message):
    text = make_split(scene_of(orbit())).to_json()
    (tmp_path / "split.json").write_text(text.replace("0001.png", name, count))
    with pytest.raises(ViewgapError, match=message):
        Split.load(tmp_path / "split.json")


def test_fit_takes_the_scenes_own_names():
    bare = scene_of(orbit(names=stems(view.name for view in orbit())))
    rounded = scene_of(
        replace(v, camera=replace(v.camera, translation=v.camera.translation.round(3)))
        for v in orbit()
    )
    assert fit_split(make_split(bare), rounded) == make_split(rounded)
    assert fit_split(make_split(rounded), bare) == make_split(bare)


def test_fit_across_real_formats(data):
    scene = load_scene(data / "scenes/bonsai")
    assert fit_split(make_split(load_scene(data / "poses/bonsai")), scene).arms == (
        make_split(scene).arms
    )


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (orbit()[:-1], r"the scene is missing '0015\.png'"),
        (orbit() + orbit(names=["new.png"]), r"the split is missing 'new\.png'"),
        (orbit(seed=1), "the names match, but 16 cameras are elsewhere"),
    ],
)
def test_fit_refuses_another_scene(views, message):
    with pytest.raises(ViewgapError, match=f"another scene.*{message}"):
        fit_split(make_split(scene_of(orbit())), scene_of(views))
