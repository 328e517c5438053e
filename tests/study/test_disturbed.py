import os
import subprocess
import sys
from pathlib import Path


def test_20_kills_and_a_full_disk_change_no_result_and_leave_no_unreadable_file(tmp_path):
    threads = {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.study.disturb", tmp_path, "20", "0"],
        cwd=Path(__file__).parents[2],
        env=os.environ | threads | {"NUMBA_THREADING_LAYER": "workqueue"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) >= 20
