import errno
import json
import os
from importlib.metadata import version

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.tiny import QUICK_FLAGS, write_scene
from viewgap import Result
from viewgap.cli.app import app
from viewgap.datasets import demo
from viewgap.methods.gaussian.method import GaussianMethod


@pytest.fixture(autouse=True)
def _scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path / "scene", name="cam [red]/é {:03}.png")


def viewgap(*arguments):
    return CliRunner().invoke(app, arguments, prog_name="viewgap", catch_exceptions=False)


def document(*arguments):
    done = viewgap(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize("command", [[], *([name] for name in get_command(app).commands)])
def test_help_has_an_example(command):
    example = viewgap(*command, "--help").stdout.partition("Example")[2]
    assert " ".join(["viewgap", *command]) in example


def test_version():
    assert viewgap("--version").stdout == f"viewgap {version('viewgap')}\n"


def test_split_run_and_eval_agree_in_their_json(monkeypatch):
    fit = GaussianMethod.fit
    monkeypatch.setattr(GaussianMethod, "fit", lambda *given: print("chatter") or fit(*given))
    arms = document("split", "scene", "-o", "split.json")["arms"]
    (gap,) = document("run", "scene", "-o", "out", *QUICK_FLAGS)["gaps"]
    model = ["--arm", "extrap", "--model", "out/extrap/point_cloud.ply"]
    result = document("eval", "scene", "--split", "split.json", *model, *QUICK_FLAGS[2:])

    assert arms["interp"]["test"] == ["cam [red]/é 000.png", "cam [red]/é 008.png"]
    assert (gap["scene"], gap["method"]) == ("scene", "3dgs")
    assert gap["gap"]["ssim"] == gap["interp"]["ssim"] - gap["extrap"]["ssim"]
    assert result["mean"] == gap["extrap"]
    assert (result["mean"]["lpips"], result["mean"]["reasons"]) == (
        None,
        {"lpips": "not asked for"},
    )
    assert [view["name"] for view in result["views"]] == arms["extrap"]["test"]
    assert [view["angle_deg"] for view in result["views"]] == pytest.approx([22.5, 22.5])


def test_the_table_goes_to_stdout_and_the_rest_to_stderr(tmp_path):
    done = viewgap("run", "scene", "-o", "out [b]", *QUICK_FLAGS)
    assert "PSNR" in done.stdout
    assert done.stdout.endswith(f"Report: {tmp_path / 'out [b]' / 'report.html'}\n")
    assert "cpu" in done.stderr
    assert "extrap: Scoring  2/2" in done.stderr


def test_every_option_of_run_reaches_its_record(tmp_path):
    write_scene(tmp_path / "tracked", tracks=True)
    options = ["--count", "3", "--points", "train-only", "--background", "1,0.5,0"]
    options += ["--profile", "gsplat", "--set", "ssim_weight=0.5", "--set", "sh_degree = 1"]
    document("run", "tracked", "-o", "out", *QUICK_FLAGS, *options)
    result = Result.load("out/extrap/result.json")
    assert (len(result.views), result.points.policy, result.profile) == (3, "train-only", "gsplat")
    assert result.photos.background == result.conventions.background == (1, 0.5, 0)
    assert (result.method.settings["ssim_weight"], result.sh_degree) == (0.5, 1)


def test_demo_is_a_run_on_a_generated_scene_without_lpips(monkeypatch, tmp_path):
    monkeypatch.setattr(demo, "write_demo_scene", lambda folder, progress: write_scene(folder))
    monkeypatch.setattr(demo, "DEMO_STEPS", 10)
    summary = document("demo")
    assert summary["report"] == str(tmp_path / "viewgap-demo" / "report.html")
    assert "the demo runs offline" in summary["gaps"][0]["gap"]["reasons"]["lpips"]
    assert document("demo") == summary


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["split", "[/bold]\x1b[2J"], r"[/bold]\x1b[2J"),
        (["split", "scene", "--holdout", "absent.txt"], "absent.txt"),
        (["split", "scene", "-o", "scene"], "scene"),
        (["run", "scene", "-o", "out", "--steps", "many"], "--steps"),
        (["run", "scene", "-o", "out", "--steps", "-1"], "--steps"),
        (["run", "scene"], "--output"),
        (["run", "scene", "-o", "out", "--set", "steps"], "KEY=VALUE"),
        (["run", "scene", "-o", "out", "--set", "a=1", "--set", "a=2"], "two values"),
        (["run", "scene", "-o", "out", "--command", "train {data} > {output}"], "without a shell"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, cause):
    done = viewgap(*arguments, "--json")
    assert (done.exit_code, done.stdout, done.stderr.count("Error")) == (2, "", 1)
    assert cause in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("failure", "code", "message"),
    [
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 2, "No space left"),
        (KeyboardInterrupt(), 130, "same command again to resume"),
    ],
)
def test_a_full_disk_or_ctrl_c_ends_in_a_message_and_resumes(monkeypatch, failure, code, message):
    def fail(*_):
        raise failure

    command = ["run", "scene", "-o", "out", *QUICK_FLAGS]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        done = viewgap(*command)
    assert done.exit_code == code
    assert message in done.stderr.splitlines()[-1]
    assert viewgap(*command).exit_code == 0
