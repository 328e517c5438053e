"""Time the CPU jobs as real commands, without LPIPS: wall time, peak memory and PSNR.

    python benchmarks/cpu_jobs.py [eval] [demo] [garden] [mip-splatting] [3dgs-mcmc] [ngp]

The targets are for 2 cores. The real scenes come from VIEWGAP_TEST_DATA, as in the tests.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from viewgap.datasets.demo import DEMO_STEPS, write_demo_scene
from viewgap.spec.progress import silent

DATA = Path(os.environ.get("VIEWGAP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
BONSAI, GARDEN = (DATA.resolve() / "scenes" / name for name in ("bonsai", "garden"))
MODEL = DATA.resolve() / "models" / "bonsai-interp" / "point_cloud.ply"
NO_LPIPS = ("--metrics", "psnr,ssim")


class Job(NamedTuple):
    arguments: tuple[str | Path, ...]
    max_seconds: float
    min_psnr: float = 0
    max_gb: float = float("inf")


SCORE_BONSAI = ("eval", BONSAI, "--split", "split.json", "--arm", "interp", "--model", MODEL)
RUN_GARDEN = ("run", GARDEN, "--holdout", GARDEN / "paper_sector.txt", "--max-size", "128")
RUN_DEMO = ("run", "demo-scene", *NO_LPIPS, "--method")
JOBS = {
    "eval": Job((*SCORE_BONSAI, *NO_LPIPS), 30, 21.64),
    "demo": Job(("demo",), 90, 25),
    "garden": Job((*RUN_GARDEN, "--steps", "2000", *NO_LPIPS), 300, 27, max_gb=2),
    "mip-splatting": Job((*RUN_DEMO, "mip-splatting", "--steps", str(DEMO_STEPS)), 300),
    "3dgs-mcmc": Job((*RUN_DEMO, "3dgs-mcmc", "--steps", str(DEMO_STEPS)), 300),
    "ngp": Job((*RUN_DEMO, "ngp", "--set", "preset=small"), 300),
}


def viewgap(*arguments: str | Path) -> tuple[Any, float, float]:
    """A command's JSON, wall seconds and peak resident gigabytes, with any GPU hidden."""
    command = [sys.executable, "-m", "viewgap", *arguments, "--json"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        sys.exit(f"viewgap {arguments[0]} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return json.loads(output), seconds, peak_bytes / 1e9


def prepare(names: list[str]) -> None:
    """Make the inputs, and let Numba compile and cache, outside the timings."""
    write_demo_scene(Path("demo-scene"), silent)
    if "ngp" in names:
        viewgap(*JOBS["ngp"].arguments, "--stop-at", "1", "--max-size", "16", "-o", "warm-up-ngp")
    if "eval" in names:
        viewgap("split", BONSAI, "-o", "split.json")
    viewgap(*RUN_GARDEN, "--steps", "20", *NO_LPIPS, "-o", "warm-up")


def measure(names: list[str]) -> Iterator[tuple[str, bool]]:
    for name in names:
        job = JOBS[name]
        answer, seconds, peak = viewgap(*job.arguments, "-o", name)
        if name == "eval":
            interp, extrap = answer["mean"]["psnr"], ""
        else:
            (gap,) = answer["gaps"]
            interp, extrap = gap["interp"]["psnr"], f"{gap['extrap']['psnr']:.2f}"
        met = seconds < job.max_seconds and peak < job.max_gb and interp > job.min_psnr
        yield f"{name:14}{seconds:9.1f}{peak:9.2f}{interp:11.2f}{extrap:>11}", met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; all by default")
    names = parser.parse_args().jobs or list(JOBS)
    if unknown := set(names) - set(JOBS):
        parser.error(f"no job named {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        prepare(names)
        rows = list(measure(names))
    print("job             seconds  peak GB  interp dB  extrap dB  target")
    for row, met in rows:
        print(f"{row}  {'met' if met else 'MISSED'}")
    sys.exit(0 if all(met for _, met in rows) else 1)


if __name__ == "__main__":
    main()
