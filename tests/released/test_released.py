"""What each release stored still opens whole. An archive here is never changed.

Each holds the scene of `tests.tiny.write_scene`, and what these commands left, less the reports:

    viewgap split ring -o split.json
    viewgap run ring -o run --steps 30 --metrics psnr,ssim
    viewgap run ring -o ngp --method ngp --steps 4 --metrics psnr --set ...   (as in its run.json)
    viewgap study study.toml -o study

Since 0.2.0 the run has `--explain`, and there are also:

    viewgap check ring -o check --steps 99 --suggest 2 --max-size 32
    viewgap.train("ring", steps=30, output="model")

Those in `unfinished` hold a run of each method, stopped in the middle of its extrap arm.
"""

import json
import shutil
from pathlib import Path

import pytest

import viewgap
from tests.tiny import QUICK, contents
from viewgap.capture.view.exhibit import of_check
from viewgap.protocol.holdout import ARMS
from viewgap.results.check import CheckFolder
from viewgap.splats.backends import choose_backend


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def psnr_in(folder):
    return json.loads((folder / "result.json").read_text())["mean"]["psnr"]


def test_a_split_is_the_one_that_is_made_now(stored):
    old, new = viewgap.Split.load(stored / "split.json"), viewgap.split(stored / "ring")
    assert (old.scene, old.arms) == (new.scene, new.arms)


def test_a_finished_run_is_kept(stored):
    before = contents(stored)
    (gap,) = viewgap.run(stored / "ring", output=stored / "run", **QUICK).gaps
    assert [gap.interp.psnr, gap.extrap.psnr] == [psnr_in(stored / "run" / arm) for arm in ARMS]
    assert before.items() <= contents(stored).items()


@pytest.mark.parametrize("run", ["run", "ngp"])
def test_a_model_scores_as_it_did(stored, run):
    model = stored / run / "extrap"
    options = {"split": stored / "split.json", "arm": "extrap", "metrics": "psnr", "backend": "cpu"}
    result = viewgap.evaluate(stored / "ring", model=model, **options)
    assert result.holdout_verified
    assert result.mean.psnr == pytest.approx(psnr_in(model), abs=0.01)


def test_a_finished_study_has_nothing_to_do_and_reports_all(stored):
    listing = viewgap.run_study(stored / "study.toml", output=stored / "study", dry_run=True)
    assert [job.state for job in listing.jobs] == ["done"] * 4
    report = viewgap.make_report(stored / "study", output=stored / "report")
    assert ({gap.method for gap in report.gaps}, report.left_out) == ({"3dgs", "copy"}, ())


def test_a_run_is_extended_with_its_stored_arms_as_one_seed(stored):
    report = viewgap.run(stored / "ring", output=stored / "run", seeds=2, **QUICK)
    assert [(gap.method, gap.seeds) for gap in report.gaps] == [("3dgs", (0, 1))]
    assert len(list(stored.glob("run/jobs/*/model"))) == 2


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("unfinished/*.zip")), ids=lambda p: p.stem
)
@pytest.mark.parametrize("method", ["3dgs", "mip-splatting", "ngp"])
def test_an_unfinished_run_ends_as_an_unbroken_one(archive, tmp_path, method):
    shutil.unpack_archive(archive, tmp_path)
    settings = json.loads((tmp_path / method / "run.json").read_text())["method_settings"]
    del settings["stop_at"]
    options = {
        "method": method,
        "steps": 8,
        "settings": settings,
        "metrics": "psnr",
        "backend": "cpu",
    }
    seen = []
    (resumed,) = viewgap.run(
        tmp_path / "ring",
        output=tmp_path / method,
        progress=lambda *a: seen.append(a[:2]),
        **options,
    ).gaps
    (afresh,) = viewgap.run(tmp_path / "ring", output=tmp_path / "afresh", **options).gaps
    # Such a checkpoint does not say which of Mip-Splatting's rules it followed.
    assert seen[0] == ("extrap: Training", 0 if method == "mip-splatting" else 4)
    assert resumed.gap.psnr == pytest.approx(afresh.gap.psnr, abs=1e-3)


def test_a_check_an_explanation_and_a_lone_model_open(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("0.2.0.zip"), tmp_path)
    exhibit = of_check(CheckFolder(tmp_path / "check"), choose_backend("cpu"))
    assert len(exhibit.suggestions) == 2
    assert exhibit.picture(exhibit.cameras["000.png"], "doubtful").shape == (24, 32, 3)
    (cause,) = viewgap.make_report(tmp_path / "run", output=tmp_path / "report").causes
    assert cause.gap == psnr_in(tmp_path / "run/interp") - psnr_in(tmp_path / "run/extrap")
    assert viewgap.load_model(tmp_path / "model").render(exhibit.cameras["000.png"]).alpha.any()
