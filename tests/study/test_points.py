import numpy as np
import pytest

import viewgap
from tests.tiny import QUICK, write_scene
from viewgap import ViewgapError
from viewgap.protocol.holdout import ARMS, Holdout
from viewgap.protocol.points import starting_points, supported
from viewgap.scene.model import Points, Tracks


@pytest.mark.parametrize("seed", range(5))
def test_support_is_two_distinct_training_views(seed):
    random = np.random.default_rng(seed)
    tracks = Tracks(tuple("abcde"), random.integers(0, 40, 100), random.integers(0, 5, 100))
    points = Points(np.zeros((41, 3)), np.zeros((41, 3), np.uint8), tracks)
    wanted = [len(set(tracks.views[tracks.points == i]) & {0, 2, 3}) >= 2 for i in range(41)]
    assert supported(points, "acd").tolist() == wanted


def test_bonsai_loses_the_known_number_of_points(data):
    scene = viewgap.load_scene(data / "scenes" / "bonsai")
    arms = viewgap.split(scene).arms
    kept = [starting_points(scene, arms[arm], "train-only") for arm in ARMS]
    assert [len(scene.points.positions) - len(points.positions) for points in kept] == [543, 5614]
    assert supported(kept[1], arms.extrap.train).all()


def test_no_point_left_is_refused(tmp_path):
    scene = viewgap.load_scene(write_scene(tmp_path, tracks=True))
    with pytest.raises(ViewgapError, match="no point"):
        starting_points(scene, Holdout(train=("000.png",), test=("001.png",)), "train-only")


@pytest.mark.usefixtures("no_report")
def test_a_run_starts_from_its_own_arms_points_and_says_so(tmp_path):
    scene, out = write_scene(tmp_path / "scene", tracks=True), tmp_path / "out"
    options = QUICK | {"steps": 1, "holdout": tmp_path / "sector.txt"}
    options["holdout"].write_text("004.png\n005.png\n")
    viewgap.run(scene, output=out, points="train-only", **options)
    interp, extrap = (viewgap.Result.load(out / arm / "result.json") for arm in ARMS)
    # Only tracks that begin at view 3 or 4 hold both views, and four of the 60 begin at each.
    assert (interp.method.training.gaussians, extrap.method.training.gaussians) == (60, 52)
    assert (extrap.points.policy, extrap.points.unsupported) == ("train-only", 8)
    with pytest.raises(ViewgapError, match="run: points was train-only, now all"):
        viewgap.run(scene, output=out, **options)
