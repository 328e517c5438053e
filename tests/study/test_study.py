"""Running studies: what is trained, what is kept, and what the report covers."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import viewgap
from tests.tiny import QUICK, contents, write_scene
from viewgap import ViewgapError
from viewgap.cli.app import app
from viewgap.methods.copy import Copy
from viewgap.methods.gaussian.method import GaussianMethod
from viewgap.metrics.network import Unavailable
from viewgap.metrics.table import NetworkRecord
from viewgap.results.ownership import locked
from viewgap.results.search import find_results
from viewgap.scene import photos
from viewgap.study import runner, work
from viewgap.study import scene as study_scene

pytestmark = pytest.mark.usefixtures("offline")
COPY = 'methods = ["copy"]\n'
GAUSSIAN = 'steps = 10\nbackend = "cpu"\n'


@pytest.fixture(autouse=True)
def scene(tmp_path):
    return write_scene(tmp_path / "ring", 19)


@pytest.fixture
def study(tmp_path, in_process):
    def study(text, metrics="psnr", **options):
        (tmp_path / "study.toml").write_text(f'scenes = ["ring"]\nmetrics = "{metrics}"\n{text}')
        in_process.clear()
        return viewgap.run_study(tmp_path / "study.toml", output=tmp_path / "out", **options)

    return study


@pytest.fixture
def fits(monkeypatch):
    """The views of each 3DGS fit."""
    seen, fit = [], GaussianMethod.fit

    def noting(self, scene, context):
        seen.append(tuple(view.name for view in scene.views))
        return fit(self, scene, context)

    monkeypatch.setattr(GaussianMethod, "fit", noting)
    return seen


def results(tmp_path):
    found, unread = find_results([tmp_path / "out"])
    assert not unread
    return [stored.result for stored in found]


def test_run_and_a_study_of_one_pair_agree(study, scene, tmp_path):
    alone = viewgap.run(scene, output=tmp_path / "run", **QUICK | {"steps": 10})
    assert study(GAUSSIAN, QUICK["metrics"]).gaps == alone.gaps
    timeless = {"method": {"training": {"seconds"}}}
    ours = {result.arm: result.model_dump(exclude=timeless) for result in results(tmp_path)}
    for arm, result in ours.items():
        theirs = viewgap.Result.load(tmp_path / "run" / arm / "result.json")
        assert result == theirs.model_dump(exclude=timeless)


@pytest.mark.parametrize(("more", "new"), [({"seeds": 3}, 4), ({"folds": True}, 15)])
@pytest.mark.usefixtures("in_process")
def test_a_finished_run_is_extended_by_training_only_what_is_new(scene, fits, tmp_path, more, new):
    options = QUICK | {"steps": 2, "output": tmp_path / "out"}
    plain = viewgap.run(scene, **options)
    before = contents(tmp_path / "out" / "interp") | contents(tmp_path / "out" / "extrap")
    extended = viewgap.run(scene, **options, **more)
    assert len(fits) == 2 + new
    assert before.items() <= contents(tmp_path / "out").items()
    assert (viewgap.run(scene, **options).gaps, len(fits)) == (plain.gaps, 2 + new)
    afresh = viewgap.run(scene, **options | more | {"output": tmp_path / "afresh"})
    assert (extended.gaps, extended.folds) == (afresh.gaps, afresh.folds)


@pytest.mark.usefixtures("in_process")
def test_a_run_takes_its_two_jobs_from_a_study_in_its_folder(scene, fits, tmp_path):
    options = QUICK | {"steps": 2, "output": tmp_path / "out"}
    (both,) = viewgap.run(scene, seeds=2, **options).gaps
    alone = [viewgap.run(scene, seed=seed, **options).gaps[0].gap.psnr for seed in (0, 1)]
    assert (len(fits), sum(alone) / 2) == (4, pytest.approx(both.gap.psnr))


def test_shared_jobs_train_once_and_appear_in_each_experiment(study, scene, fits, tmp_path):
    tables = ["pair]", "folds]", "sectors]\nnumber = 2", 'ablation]\nregularisers = ["scale"]']
    report = study(GAUSSIAN + "\n".join(f"[experiments.{table}" for table in tables))
    plain = [result for result in results(tmp_path) if result.method.name == "3dgs"]
    assert len(fits) - 1 == len({result.holdout.train for result in plain}) < len(plain)
    assert (len(report.gaps), report.left_out) == (1 + 2, ())
    assert [fold.paired_views for fold in report.folds] == [19]
    for result in plain:
        assert result.holdout.train in fits
        assert tuple(view.name for view in result.views) == result.holdout.test
    assert any(result.holdout.withheld for result in plain)


def test_a_changed_file_runs_what_is_new_and_reports_on_itself(study, in_process, tmp_path):
    first = study(COPY)
    before = contents(tmp_path / "out" / "jobs")
    more = COPY + "[experiments.counts]\nheld_out = [3, 5]"
    listed = study(more, dry_run=True)
    assert [job.state for job in listed.jobs] == ["done", "done", "to train", "to train"]
    assert contents(tmp_path / "out" / "jobs") == before
    assert (len(study(more).gaps), len(in_process)) == (2, 2)
    assert (study(COPY).gaps, in_process) == (first.gaps, [])
    assert before.items() <= contents(tmp_path / "out" / "jobs").items()


def test_a_dry_run_shows_the_settings_that_tell_methods_apart(study, tmp_path):
    methods = 'methods = ["3dgs", { name = "3dgs", set = { sh_degree = 1 } }]'
    listed = study(GAUSSIAN + methods, dry_run=True)
    assert [job.settings for job in listed.jobs[::2]] == [
        {"steps": 10},
        {"steps": 10, "sh_degree": 1},
    ]
    words = ["study", str(tmp_path / "study.toml"), "-o", str(tmp_path / "out"), "--dry-run"]
    shown = CliRunner().invoke(app, words).stdout
    assert (shown.count("sh_degree=1"), shown.count("steps")) == (2, 0)


def test_other_metrics_need_no_training_and_a_damaged_result_is_made_again(study, fits, tmp_path):
    study(GAUSSIAN)
    assert {job.state for job in study(GAUSSIAN, "ssim", dry_run=True).jobs} == {"to score"}
    (gap,) = study(GAUSSIAN, "ssim").gaps
    assert (gap.gap.psnr, gap.gap.ssim is None) == (None, False)
    next(tmp_path.rglob("result.json")).write_text("{")
    assert (study(GAUSSIAN, "ssim").gaps, len(fits)) == ((gap,), 2)


def test_dropped_models_are_not_trained_again_for_a_new_arm(study, scene, fits, tmp_path):
    drop = GAUSSIAN + "keep_models = false\n"
    (gap,) = study(drop).gaps
    assert not list(tmp_path.rglob("*.ply"))
    (tmp_path / "same.txt").write_text("\n".join(viewgap.split(scene).arms.extrap.test))
    scene.rename(tmp_path / "moved")
    file = tmp_path / "study.toml"
    file.write_text(file.read_text().replace('"ring"', '{path = "moved", holdout = "same.txt"}'))
    (again,) = viewgap.run_study(file, output=tmp_path / "out").gaps
    assert (again.scene, again.split, again.gap, len(fits)) == ("moved", "holdout", gap.gap, 2)


@pytest.fixture
def musiq(monkeypatch):
    """A stand-in for its network. Set `score` to None to take it away."""

    class Network:
        score = 50.0

        def __init__(self):
            self.record = NetworkRecord(name="a", weights_sha256=str(self.score), library="b")

        def measure(self, *_):
            return self.score

    def load(*_):
        if Network.score is None:
            raise Unavailable("no weights")
        return Network()

    monkeypatch.setitem(sys.modules, "viewgap.metrics.musiq", SimpleNamespace(load=load))
    work._scorer.cache_clear()
    yield Network
    work._scorer.cache_clear()


@pytest.mark.parametrize("metric", ["lpips", "musiq"])
def test_models_are_not_dropped_while_a_metric_is_lacking(study, musiq, metric, tmp_path):
    musiq.score = None
    for _ in ("before training", "after it"):
        with pytest.raises(ViewgapError, match=f"adding {metric} later"):
            study(COPY + "keep_models = false", f"psnr,{metric}")
        study(COPY, f"psnr,{metric}")
    assert len(list(tmp_path.rglob("renders.npz"))) == 2


def test_scores_stay_when_their_network_has_gone(study, musiq, in_process):
    first = study(COPY + "keep_models = false", "psnr,musiq")
    musiq.score = None
    assert (study(COPY + "keep_models = false", "psnr,musiq").gaps, in_process) == (first.gaps, [])
    assert first.gaps[0].extrap.musiq == 50


@pytest.mark.usefixtures("no_report")
def test_run_scores_again_when_a_named_network_has_changed(scene, musiq, tmp_path):
    options = {"output": tmp_path / "run", "method": "copy", "metrics": f"musiq={tmp_path}"}
    for musiq.score in (50.0, 60.0):
        assert viewgap.run(scene, **options).gaps[0].interp.musiq == musiq.score


def test_a_worker_reads_a_scene_and_each_photo_once(study, monkeypatch):
    decoded, loads = [], []
    decode, load = photos.rgb_pixels, study_scene.read_scene
    monkeypatch.setattr(photos, "rgb_pixels", lambda *a: decoded.append(a[0]) or decode(*a))
    monkeypatch.setattr(study_scene, "read_scene", lambda *a, **k: loads.append(a) or load(*a, **k))
    study(GAUSSIAN + "seeds = 2")
    # Once more each, for the check before the first job.
    assert (len(loads), len(decoded)) == (1, 2 * 19)


def test_a_bad_photo_stops_all_training(study, scene, in_process):
    photo = scene / "images" / "005.png"
    photo.write_bytes(photo.read_bytes()[:200])
    with pytest.raises(ViewgapError, match=r"005\.png"):
        study(COPY)
    assert not in_process


def test_a_photo_that_changes_while_jobs_wait_is_not_trained_on(study, scene):
    def swap(*_):
        shutil.copy(scene / "images" / "000.png", scene / "images" / "001.png")

    report = study(COPY, progress=swap)
    assert [("has changed since" in job.reason) for job in report.missing] == [True, True]


def test_a_folder_of_other_files_is_refused(study, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "thesis.tex").touch()
    with pytest.raises(ViewgapError, match=r"thesis\.tex"):
        study(COPY)


def test_a_failed_job_fails_alone_and_runs_again(study, in_process, monkeypatch):
    fit = Copy.fit

    def failing(self, task):
        return 1 / 0 if (task.seed, task.views[0].name) == (0, "001.png") else fit(self, task)

    with monkeypatch.context() as patch:
        patch.setattr(Copy, "fit", failing)
        report = study(COPY + "seeds = 2")
    assert [gap.seeds for gap in report.gaps] == [(1,)]
    (missing,) = report.missing
    assert missing.label == "ring, copy, seed 0: interp (paper)"
    assert "ZeroDivisionError" in missing.reason
    assert (study(COPY + "seeds = 2").missing, len(in_process)) == ((), 1)


def test_failed_jobs_are_told_apart_by_their_settings(study, in_process, monkeypatch):
    monkeypatch.setattr(GaussianMethod, "fit", lambda *_: 1 / 0)
    methods = 'methods = ["3dgs", { name = "3dgs", set = { sh_degree = 1 } }]'
    report = study(f"{methods}\n[experiments.ablation]\nregularisers = []")
    assert sorted(job.label for job in report.missing) == [
        "ring, 3dgs sh_degree=1, seed 0: extrap (paper)",
        "ring, 3dgs, seed 0: extrap (paper)",
    ]


@pytest.mark.parametrize("finishes", [True, False])
def test_a_job_that_another_process_has_is_left_to_it(study, in_process, tmp_path, finishes):
    wanted = study(COPY)
    job = min((tmp_path / "out" / "jobs").iterdir())
    aside = job.rename(tmp_path / "aside")
    other = locked(job)
    other.__enter__()
    (writing := job / f".{'0' * 32}.partial").touch()

    def other_ends(message, *_):
        if message.startswith("Waiting"):
            assert writing.exists()
            if finishes:
                shutil.copytree(aside, job, dirs_exist_ok=True)
            other.__exit__(None, None, None)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner.log, "info", other_ends)
        assert study(COPY).gaps == wanted.gaps
    assert len(in_process) == (1 if finishes else 2)


RENDER = """
import pathlib, sys
from PIL import Image
data, targets, output = map(pathlib.Path, sys.argv[1:])
photos = sorted((data / "images").iterdir())
if len(photos) == 18:
    sys.exit("too many photos")
listed = b"".join(path.read_bytes() for path in targets.rglob("images.*"))
for name in (f"{i:03}.png" for i in range(19)):
    if name.encode() in listed:
        Image.open(f"ring/images/{name}").point(lambda level: level ^ 1).save(output / name)
"""


def test_the_command_with_real_workers_exits_with_1_and_prints_json(tmp_path):
    (tmp_path / "render.py").write_text(RENDER)
    command = [sys.executable, "render.py", "{data}", "{targets}", "{output}"]
    (tmp_path / "study.toml").write_text(
        f'scenes = ["ring"]\nmetrics = "psnr"\n[[methods]]\nname = "mine"\ncommand = {command}\n'
        '[experiments.selection]\nadded = [1, 2]\nrepeats = 1\nscored_on = ["fixed"]'
    )
    flags = ["study", str(tmp_path / "study.toml"), "-o", str(tmp_path / "out"), "--json"]
    done = CliRunner().invoke(app, flags)
    report = json.loads(done.stdout)
    assert (done.exit_code, report["gaps"], len(report["missing"])) == (1, [], 1)
    with Path(report["missing"][0]["log"]).open() as log:
        assert "too many photos" in log.read()
    assert "1 failed" in done.stderr
    # Every level is off by one, which gives 20 log10(255) dB.
    found = {(r.selection is None, round(r.mean.psnr, 4)) for r in results(tmp_path)}
    assert found == {(True, 48.1308), (False, 48.1308)}


class TestShorthands:
    def test_they_make_the_jobs_of_the_study(self, study, scene, in_process, tmp_path):
        options = {"method": "copy", "metrics": "psnr", "seed": 4, "seeds": 2, "sectors": 2}
        report = viewgap.run(scene, output=tmp_path / "out", **options)
        assert [gap.split for gap in report.gaps] == [f"paper, sector {i} of 2" for i in (0, 1)]
        same = study(COPY + "seeds = [4, 5]\n[experiments.sectors]\nnumber = 2")
        assert (same.gaps, in_process) == (report.gaps, [])

    @pytest.mark.usefixtures("in_process")
    def test_folds_are_in_the_json(self, scene, tmp_path):
        flags = ["--folds", "--method", "copy", "--metrics", "psnr", "--json"]
        done = CliRunner().invoke(app, ["run", str(scene), "-o", str(tmp_path / "out"), *flags])
        (folds,) = json.loads(done.stdout)["folds"]
        assert (folds["scene"], folds["method"], folds["paired_views"]) == ("ring", "copy", 19)

    @pytest.mark.parametrize("changed", ["views", "read_points"])
    def test_a_scene_that_was_changed_in_memory_is_refused(self, scene, tmp_path, changed):
        loaded = viewgap.load_scene(scene)
        changes = {"views": loaded.views[1:], "read_points": lambda: None}
        other = replace(loaded, **{changed: changes[changed]})
        with pytest.raises(ViewgapError, match="not the scene that was given"):
            viewgap.run(other, output=tmp_path / "out", method="copy", seeds=2)

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            ({"seeds": 0}, "--seeds cannot be 0"),
            ({"sectors": 20}, "cannot make 20 sectors"),
            ({"folds": True, "count": 2}, "Leave out --count"),
            ({"sectors": 2, "holdout": "mine.txt"}, "Leave out --holdout"),
            ({"seeds": 2, "method": "copy", "steps": 5}, "--steps means nothing"),
        ],
    )
    def test_bad_flags(self, scene, tmp_path, options, cause):
        with pytest.raises(ViewgapError, match=cause):
            viewgap.run(scene, output=tmp_path / "out", **options)
        assert not (tmp_path / "out").exists()
