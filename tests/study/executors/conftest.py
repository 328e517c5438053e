import os
import secrets
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from viewgap.study.executors import ExecutorSettings

SCRIPT = Path(__file__).parents[3] / "scripts" / "slurm.sh"


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture
def local():
    return ExecutorSettings(gpus=0)


@pytest.fixture
def slurm(monkeypatch):
    """The Slurm of scripts/slurm.sh, and never another that this machine can reach."""
    require(find_spec("submitit"), "needs submitit")
    status = subprocess.run([SCRIPT, "status"], capture_output=True, text=True)
    require(status.returncode == 0, "needs `scripts/slurm.sh start`")
    for name in list(os.environ):
        if name.startswith(("SLURM", "SBATCH_", "SQUEUE_", "SCANCEL_", "SCONTROL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", status.stdout.strip())
    return ExecutorSettings(name="slurm", gpus=0)


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    """One cluster for a module's tests, started as the executor starts its own."""
    require(find_spec("ray"), "needs Ray")
    from viewgap.study.executors.ray import connected

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # Or Ray saves one in the home folder.
        with connected(None):
            yield ExecutorSettings(name="ray", gpus=0)


@pytest.fixture(params=["local", "slurm", "ray"])
def settings(request):
    return request.getfixturevalue(request.param)
