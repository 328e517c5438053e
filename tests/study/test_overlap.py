"""On a card, a model is saved and scored while the next one trains."""

import time
from dataclasses import replace

import pytest

import viewgap
from tests.study.executors import calls
from tests.study.here import execute_here
from tests.tiny import QUICK, write_scene
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.study import runner
from viewgap.study.executors import execute


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def options(request, monkeypatch, tmp_path):
    monkeypatch.setattr(runner, "OVERLAPPING", {request.param})
    return QUICK | {"scene": write_scene(tmp_path / "scene"), "backend": request.param}


def test_it_changes_no_model_and_no_score(options, tmp_path, monkeypatch):
    def hold_the_second_until_the_first_is_scored(task, done, *_):
        if task == "extrap: Training" and not done:
            deadline = time.monotonic() + 60
            while not (tmp_path / "both" / "interp" / "result.json").exists():
                assert time.monotonic() < deadline
                time.sleep(0.01)
        tasks.add(task)

    tasks = set()
    viewgap.run(
        **options, output=tmp_path / "both", progress=hold_the_second_until_the_first_is_scored
    )
    assert "interp: Scoring" not in tasks
    monkeypatch.setattr(runner, "OVERLAPPING", set())
    viewgap.run(**options, output=tmp_path / "plain")
    for arm in ("interp", "extrap"):
        both, plain = (
            viewgap.Result.load(tmp_path / name / arm / "result.json") for name in ("both", "plain")
        )
        assert (both.views, both.method.model_sha256) == (plain.views, plain.method.model_sha256)


def test_a_worker_gives_the_same_results(options, tmp_path, monkeypatch, no_report):
    def overlapped(tasks, *more):
        return execute([replace(task, call=calls.refuse) for task in tasks], *more)

    def found(folder):
        results = map(viewgap.Result.load, folder.rglob("result.json"))
        return {result.method.model_sha256: result.views for result in results}

    monkeypatch.setattr(runner, "execute", overlapped)
    viewgap.run(**options, seeds=2, output=tmp_path / "both")
    monkeypatch.setattr(runner, "execute", execute_here)
    viewgap.run(**options, seeds=2, output=tmp_path / "plain")
    assert len(found(tmp_path / "both")) == 4
    assert found(tmp_path / "both") == found(tmp_path / "plain")


def test_a_failure_to_save_is_raised_and_the_run_resumes(options, tmp_path, monkeypatch):
    def full(model, folder):
        raise viewgap.ViewgapError(f"no room for {folder.name}")

    with monkeypatch.context() as patch:
        patch.setattr(GaussianModel, "save", full)
        with pytest.raises(viewgap.ViewgapError, match="no room for interp"):
            viewgap.run(**options, output=tmp_path / "run")
    assert viewgap.run(**options, output=tmp_path / "run").gaps
    (tmp_path / "run" / "interp" / "result.json").unlink()
    monkeypatch.setattr(GaussianModel, "save", full)
    assert viewgap.run(**options, output=tmp_path / "run").gaps
