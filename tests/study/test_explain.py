"""`--explain`, on the ray-traced demo, where what each photo sees is known exactly."""

import shutil

import numpy as np
import pytest
from PIL import Image

import viewgap
from tests.evaluation.room import room, walk, write_room
from tests.evaluation.traced import agreement, exact_visibility
from tests.tiny import QUICK, write_scene
from viewgap.datasets.demo.capture import FACING, orbit
from viewgap.datasets.demo.courtyard import courtyard
from viewgap.methods.gaussian.method import GaussianMethod
from viewgap.protocol.holdout import ARMS


def pictures(folder):
    return {path.name: np.asarray(Image.open(path)) for path in sorted(folder.glob("*.png"))}


def test_the_masks_are_those_of_cast_rays(demo):
    require_true_masks(demo, courtyard(FACING), orbit())


def test_they_are_in_a_room_too_where_a_pillar_is_seen_only_from_behind(tmp_path):
    options = {"method": "copy", "metrics": "psnr", "backend": "cpu", "explain": True}
    viewgap.run(write_room(tmp_path / "scene"), output=tmp_path / "run", **options)
    require_true_masks(tmp_path / "run", room(), walk())


def require_true_masks(folder, world, cameras):
    split = viewgap.Split.load(folder / "split.json")
    training = [cameras[int(name[:3])] for name in split.arms.extrap.train]
    masks = pictures(folder / "extrap" / "visibility")
    exact = np.array([exact_visibility(world, cameras[int(n[:3])], training)[0] for n in masks])
    count, _, unknown = np.moveaxis(list(masks.values()), -1, 0)
    right, iou = agreement(count == 0, unknown > 0, exact == 0)
    assert (unknown > 0).mean() < 0.04
    assert right >= 0.97
    assert iou >= 0.7


def test_scores_are_those_of_a_plain_computation(demo):
    view = viewgap.Result.load(demo / "extrap" / "result.json").explanation.views[2]
    photo = np.asarray(Image.open(demo / "demo-scene" / "images" / view.name)) / 255
    render = pictures(demo / "extrap" / "renders")[f"{view.name}.png"] / 255
    mask = pictures(demo / "extrap" / "visibility")[f"{view.name}.png"]
    seen = (mask[..., 0] > 0) & (mask[..., 2] == 0)

    def psnr(where, fitted):
        drawn = np.column_stack([render[where], np.ones(where.sum())])
        colours = np.linalg.lstsq(drawn, photo[where])[0] if fitted else np.eye(4, 3)
        return pytest.approx(-10 * np.log10(((drawn @ colours - photo[where]) ** 2).mean()))

    assert view.psnr_seen == psnr(seen, False)
    assert view.psnr_colour_corrected == psnr(np.ones_like(seen), True)
    assert view.psnr_both == psnr(seen, True)


@pytest.fixture
def causes(demo, tmp_path):
    """Of the demo's renders as an outside trainer's, after a change to those of extrap."""

    def causes(change):
        for arm in ARMS:
            (tmp_path / "given" / arm).mkdir(parents=True)
            masks = pictures(demo / arm / "visibility")
            for name, render in pictures(demo / arm / "renders").items():
                changed = change(render, masks[name]) if arm == "extrap" else render
                Image.fromarray(changed.astype(np.uint8)).save(tmp_path / "given" / arm / name[:-4])
            options = {"split": demo / "split.json", "arm": arm, "metrics": "psnr"}
            options |= {"renders": tmp_path / "given" / arm, "output": tmp_path / "scores" / arm}
            viewgap.evaluate(demo / "demo-scene", **options)
            # The reference is the same wherever it is trained, so the demo's saves the time.
            shutil.copytree(demo / "reference", tmp_path / "scores" / arm / "reference")
            viewgap.evaluate(demo / "demo-scene", **options, explain=True)
        return viewgap.make_report(tmp_path / "scores", output=tmp_path / "report").causes[0]

    return causes


def test_darkening_changes_the_gap_but_not_the_colour_corrected_one(demo, causes):
    before, after = viewgap.demo(output=demo).causes[0], causes(lambda r, _: (0.85 * r).round())
    assert after.gap > before.gap + 1
    assert after.gap_colour_corrected == pytest.approx(before.gap_colour_corrected, abs=0.1)


def test_damage_to_unseen_pixels_leaves_the_gap_on_seen_ones(demo, causes):
    before = viewgap.demo(output=demo).causes[0]
    after = causes(lambda render, mask: render * (mask[..., :1] > 0))
    assert after.gap > before.gap + 0.5
    assert (after.gap_seen, after.gap_both) == (before.gap_seen, before.gap_both)
    assert after.unseen_share == before.unseen_share


def test_a_finished_folder_trains_only_the_reference_and_that_once(tmp_path, monkeypatch):
    monkeypatch.setattr("viewgap.study.reference.FEWEST_STEPS", 10)
    scene, fit, fitted = write_scene(tmp_path / "scene"), GaussianMethod.fit, []
    plain = viewgap.run(scene, output=tmp_path / "out", **QUICK)
    monkeypatch.setattr(
        GaussianMethod, "fit", lambda *given: fitted.append(len(given[1].views)) or fit(*given)
    )
    for _ in range(2):
        explained = viewgap.run(scene, output=tmp_path / "out", explain=True, **QUICK)
        assert (fitted, explained.gaps, plain.causes) == ([16], plain.gaps, ())
        assert explained.causes[0].gap == plain.gaps[0].gap.psnr


def test_a_study_gives_every_method_the_same_masks(tmp_path):
    write_scene(tmp_path / "scene")
    (tmp_path / "study.toml").write_text(
        'scenes = ["scene"]\nmethods = ["copy", { name = "3dgs", steps = 9 }]\n'
        'metrics = "psnr"\nbackend = "cpu"'
    )
    report = viewgap.run_study(tmp_path / "study.toml", output=tmp_path / "out", explain=True)
    first, second = report.causes
    assert {first.method, second.method} == {"3dgs", "copy"}
    assert [band.share for band in first.by_photos] == [band.share for band in second.by_photos]
    assert len(list((tmp_path / "out" / "reference").rglob("*.ply"))) == 1
