import subprocess
import sys

import pytest

import viewgap
from tests.tiny import write_scene
from viewgap.evaluation.scorer import Scoring
from viewgap.results.folder import ResultFolder
from viewgap.spec.settings import MethodSettings
from viewgap.study.job import Job, run_job
from viewgap.study.options import TrainingOptions

WORKER = """
import sys, pathlib, viewgap
from viewgap.evaluation.scorer import Scoring
from viewgap.results.folder import ResultFolder
from viewgap.study.job import Job, run_job
job, folder = Job.model_validate_json(sys.stdin.read()), ResultFolder(pathlib.Path("alone"))
run_job(job, viewgap.load_scene("scene"), Scoring(("psnr",)), folder, print)
assert "numba" not in sys.modules
"""


@pytest.mark.usefixtures("no_report")
def test_a_job_sent_to_another_process_gives_the_runs_result_once(tmp_path):
    scene = viewgap.load_scene(write_scene(tmp_path / "scene"))
    options = TrainingOptions(method=MethodSettings(name="copy"))
    job = Job(split=viewgap.split(scene), arm="extrap", options=options)
    worker = [sys.executable, "-c", WORKER]
    subprocess.run(worker, input=job.to_json(), text=True, cwd=tmp_path, check=True)
    viewgap.run(scene, output=tmp_path / "run", method="copy", metrics="psnr")

    seen, folder = [], ResultFolder(tmp_path / "alone")
    result = run_job(job, scene, Scoring(("psnr",)), folder, lambda *report: seen.append(report))
    assert (result, seen) == (ResultFolder(tmp_path / "run" / "extrap").load(), [])
