from dataclasses import replace

import numpy as np
import pytest

from tests.protocol.captures import bearings, capture, cloud, moved, numbers, panorama, ring, street
from tests.scene.builders import cameras_json, scene_of, write_json
from viewgap.protocol.angles import held_out_angles
from viewgap.protocol.frame import Poses, azimuths_deg
from viewgap.protocol.holdout import Holdout
from viewgap.protocol.rules import RULES
from viewgap.protocol.split import make_split
from viewgap.scene.load import load_scene
from viewgap.spec.errors import ViewgapError


@pytest.mark.parametrize("rule", RULES)
def test_arms_are_disjoint_and_equal_whatever_the_file_order(rule, tmp_path):
    rng = np.random.default_rng(0)
    for views in range(8, 60, 3):
        scene = cloud(views, seed=views)
        count = int(rng.integers(1, views - 1)) if views % 2 else None
        splits = []
        for _ in range(2):
            entries = cameras_json([scene.views[i] for i in rng.permutation(views)])
            file = write_json(tmp_path / "cameras.json", entries)
            splits.append(make_split(load_scene(file), rule, count=count))
        assert splits[0] == splits[1]
        for arm in (splits[0].arms.interp, splits[0].arms.extrap):
            assert len(arm.test) == (count or -(-views // 8))
            assert sorted(arm.train + arm.test) == list(scene.names)


def sideways(scene):
    roll = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1.0]])
    return scene_of(
        replace(v, camera=replace(c, rotation=roll @ c.rotation, translation=roll @ c.translation))
        for v in scene.views
        for c in [v.camera]
    )


def stacked_rings():
    centres = np.concatenate([4 * bearings(np.arange(0, 360, 15), y) for y in (-0.1, -0.4, -0.7)])
    return capture(centres, -centres)


@pytest.mark.parametrize("rule", ["upright", "heading", "segment"])
@pytest.mark.parametrize(
    "scene",
    [cloud(50), stacked_rings(), ring(np.linspace(0, 150, 40)), sideways(cloud(50))],
    ids=["cloud", "tied azimuths", "arc", "sideways"],
)
def test_other_rules_ignore_the_world_frame(rule, scene):
    arms = make_split(scene, rule).arms
    assert all(make_split(moved(scene, seed), rule).arms == arms for seed in range(8))


def test_upright_ignores_a_real_captures_frame(data):
    scene = load_scene(data / "poses/garden")
    arms = make_split(scene, "upright").arms
    assert all(make_split(moved(scene, seed), "upright").arms == arms for seed in range(5))


def test_up_is_found_where_the_mean_up_leans():
    assert Poses.of(ring(np.linspace(0, 90, 30))).up == pytest.approx((0, -1, 0), abs=0.02)
    assert abs(Poses.of(sideways(ring(np.arange(0, 360, 9)))).up[1]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("rule", "scene"),
    [("upright", ring(-np.arange(40) * 9)), ("heading", panorama(-np.arange(40) * 9))],
)
def test_a_sector_runs_anticlockwise_from_the_first_view(rule, scene):
    start = np.random.RandomState(42).randint(40)
    expected = sorted((start + i) % 40 for i in range(5))
    assert numbers(make_split(scene, rule).arms.extrap.test) == expected


def test_a_segment_is_one_stretch_in_the_order_of_capture():
    for views in range(8, 50):
        names = [f"{i}.png" for i in range(views)]
        split = make_split(street(range(views), names), "segment", count=6)
        assert np.diff(sorted(numbers(split.arms.extrap.test))).tolist() == [1] * 5


def test_distances_along_a_path():
    scene = street([0, 1, 3, 6, 10, 15, 21, 28])
    holdout = Holdout(
        train=scene.names[1:2] + scene.names[5:7],
        test=(*scene.names[2:5], "00007.png", "00000.png"),
    )
    assert held_out_angles(scene, holdout).path_distance == pytest.approx([2, 5, 5, 7, 1])


def test_from_one_centre_only_directions_differ():
    scene = panorama(np.arange(40) * 9)
    split = make_split(scene, "heading")
    angles = held_out_angles(scene, split.arms.extrap)
    assert sorted(angles[split.rule.leading]) == pytest.approx([9, 9, 18, 18, 27])
    assert not angles.position_deg.any()


def test_azimuths_about_any_axis():
    centres = bearings(np.arange(-170, 180, 20))
    assert azimuths_deg(centres, (0, -1, 0)) == pytest.approx(np.arange(-170, 180, 20))
    poses = Poses.of(moved(ring(np.arange(18) * 20), 3))
    steps = (np.diff(azimuths_deg(poses.centres, poses.up)) + 180) % 360 - 180
    assert abs(steps) == pytest.approx(20)


@pytest.mark.parametrize(
    ("scene", "rule", "fault", "better"),
    [
        (street(range(80), sway=0.01), "paper", "hardly farther", "segment"),
        (street(range(80), sway=0.01), "heading", "hardly farther", "segment"),
        (cloud(80), "segment", "hardly farther", "upright"),
        (ring([*range(-180, -20, 4), *range(60, 180, 3)]), "paper", None, None),
        (panorama(np.arange(80) * 4.5, jitter=1e-3), "paper", "share one centre", "heading"),
        (panorama(np.arange(80) * 1.5, jitter=1e-3), "upright", "share one centre", "heading"),
        (panorama(np.arange(80) * 4.5, jitter=1e-3), "heading", None, None),
        (panorama(np.arange(80) * 4.5, arm=0.3), "paper", None, None),
        (street(range(80), sway=0.01), "segment", None, None),
        (cloud(200), "paper", None, None),
    ],
)
def test_a_poor_sector_names_the_better_rule(scene, rule, fault, better, caplog):
    make_split(scene, rule)
    if fault:
        assert fault in caplog.text
        assert f"Use --rule {better}." in caplog.text
        caplog.clear()
        make_split(scene, better)
    assert not caplog.text


def test_a_sector_across_an_empty_arc(caplog):
    # Two opposite arcs; the seeded start is the last view but one of the second.
    assert np.random.RandomState(42).randint(40) == 38
    make_split(ring([*range(-140, -40, 5), *range(40, 140, 5)]))
    assert "spans an empty arc of 85°" in caplog.text
    assert "Use --rule" in caplog.text


@pytest.mark.parametrize("name", ["garden", "bicycle", "bonsai", "truck", "train"])
def test_real_orbits_raise_no_concern(data, name, caplog):
    make_split(load_scene(data / "poses" / name))
    assert not caplog.text


@pytest.mark.parametrize(
    ("scene", "options", "message"),
    [
        (cloud(16), {"count": 0}, "--count cannot be 0.*1 to 14"),
        (cloud(16), {"count": 15}, "--count cannot be 15"),
        (panorama(np.arange(16) * 20), {"rule": "upright"}, "Use --rule heading"),
        (panorama(np.arange(16) * 20), {"rule": "segment"}, "Use --rule heading"),
        (street(range(16)), {"rule": "heading"}, "Use --rule segment"),
    ],
)
def test_what_a_rule_cannot_do(scene, options, message):
    with pytest.raises(ViewgapError, match=message):
        make_split(scene, **options)


@pytest.mark.parametrize("options", [{"count": 3}, {"rule": "heading"}])
def test_a_list_leaves_nothing_to_choose(options, tmp_path):
    (tmp_path / "list").write_text("00001\n00002")
    with pytest.raises(ViewgapError, match="already says which 2 views"):
        make_split(cloud(16), holdout=tmp_path / "list", **options)
