"""An unpatched trainer from export to report, by the very commands that `export` prints."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.study import outside_trainer
from tests.tiny import contents, write_scene
from viewgap.cli.app import app
from viewgap.protocol.holdout import ARMS

SCORING = ["--metrics", "psnr,ssim", "--backend", "cpu"]


@pytest.fixture(autouse=True)
def _trainers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene(tmp_path / "my scene", name="cam é/{:03}.png", tracks=True)
    shutil.copy(outside_trainer.__file__, "train.py")


def viewgap(*arguments):
    done = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
    return json.loads(done.stdout) if done.exit_code == 0 else done


def printed(command, *more):
    program, *arguments = shlex.split(command)
    if program == "viewgap":
        return viewgap(*arguments, *more)
    assert program == "python"
    return subprocess.run([sys.executable, *arguments, *more], check=True)


def export(layout):
    viewgap("split", "my scene", "-o", "split.json")
    given = ["--split", "split.json", "-o", layout, "--layout", layout]
    return viewgap("export", "my scene", "--for", "3dgs", *given)


def test_each_layout_and_run_command_give_one_gap():
    before, gaps = contents(Path("my scene")), []
    for layout in ("filtered", "renamed"):
        made = export(layout)
        arms = json.loads(Path("split.json").read_text())["arms"]
        for arm in ARMS:
            steps = made["arms"][arm]
            printed(*steps["train"])
            audit = viewgap("audit", steps["model"], "--split", "split.json")
            assert (audit["verdict"], audit["arm"]) == ("honoured", arm)
            assert audit["train"] == arms[arm]["train"]
            result = printed(steps["eval"], *SCORING)
            assert [view["name"] for view in result["views"]] == arms[arm]["test"]
            assert result["holdout_verified"]
        report = printed(made["report"])
        gaps += report["gaps"]
        assert f"{gaps[-1]['extrap']['psnr']:.2f}" in Path(report["report"]).read_text()

        swapped = printed(steps["eval"], *SCORING, "--model", made["arms"]["interp"]["model"])
        assert swapped.exit_code == 2
        assert "It is the interp arm's run" in swapped.stderr

    command = f"{shlex.quote(sys.executable)} train.py -s {{data}} -m {{output}}"
    gaps += viewgap("run", "my scene", "-o", "run", "--command", command, *SCORING)["gaps"]
    filtered, renamed, driven = ([gap[arm]["psnr"] for arm in ARMS] for gap in gaps)
    assert filtered == renamed == driven
    assert contents(Path("my scene")) == before


def test_a_forgotten_eval_flag_is_caught():
    steps = export("renamed")["arms"]["extrap"]
    printed(steps["train"][0].replace(" --eval", ""))
    assert viewgap("audit", steps["model"], "--split", "split.json")["verdict"] == "no-holdout"
    refused = printed(steps["eval"], *SCORING)
    assert refused.exit_code == 2
    assert "--eval" in refused.stderr
