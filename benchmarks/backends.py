"""Train one arm with each GPU back end in turn, then profile a step on the finished model.

python benchmarks/backends.py SCENE [--holdout FILE] [--lens ignore] [--stop-at N]
"""

import argparse
import hashlib
import re
import sys
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import torch
from torch.profiler import ProfilerActivity, profile

import viewgap
from viewgap.evaluation.arm import score_arm
from viewgap.evaluation.scorer import Scorer
from viewgap.external.provenance import Provenance
from viewgap.methods.base import Context, TrainingScene, TrainingView
from viewgap.methods.gaussian.loop import Loop
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.registry import make_method
from viewgap.metrics.scoring import Scoring
from viewgap.results.arm import Arm
from viewgap.results.records import MethodRecord
from viewgap.scene.photos import Photos
from viewgap.spec.progress import silent
from viewgap.spec.settings import MethodSettings, PhotoSettings
from viewgap.splats.backends import choose_backend

PROFILED_STEPS = 100
TRACED_STEPS = 25
# The first pattern that matches a kernel's name gives its stage, for either back end.
STAGES = {
    "Adam, out of view (overlaps)": r"^(coast|anticipate|settle)",
    "SH and its Adam (overlaps)": r"^shade",
    "Adam (cuda: with projection backward)": r"^update|Adam",
    "projection and SH backward": r"(projection|harmonics).*bwd",
    "projection and SH": r"project|harmonics",
    "binning": r"^(claim|plan|scatter)|intersect|Scan",
    "sorting": r"^(sort_chunks|merge_runs)|RadixSort",
    "blending backward": r"^blend_backward|rasterize.*bwd",
    "blending": r"^blend|rasterize",
    "loss": r"^loss_",
    "other": "",
}


class Target(NamedTuple):
    photos: Photos
    arm: Arm


def step_profile(backend, state, steps):
    """Milliseconds a step: of each stage's kernels, and by the clock."""
    backend.train(state, steps)
    began = perf_counter()
    backend.train(state, steps)
    whole = 1000 * (perf_counter() - began) / len(steps)
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        backend.train(state, steps[:TRACED_STEPS])
    times = Counter()
    for event in profiler.key_averages():
        stage = next(stage for stage, pattern in STAGES.items() if re.search(pattern, event.key))
        times[stage] += event.self_device_time_total / 1000 / TRACED_STEPS
    return {f"ms: {stage}": times[stage] for stage in STAGES} | {"ms: whole step": whole}


def progress_line():
    began, shown = perf_counter(), 0

    def show(task, done, total, note=""):
        nonlocal shown
        if done >= shown + 2_500:
            shown = done
            print(f"step {done}, {perf_counter() - began:.1f} s, {note}", file=sys.stderr)

    return show


@contextmanager
def loop_of(target, backend, method="3dgs", overrides=None):
    hooks = make_method(MethodSettings(name=method, overrides=overrides or {})).hooks
    photos, names = target.photos, target.arm.holdout.train
    views = tuple(TrainingView(n, photos.camera(n), partial(photos.load, n)) for n in names)
    scene = TrainingScene(views, photos.scene.points, photos.settings.background)
    with TemporaryDirectory() as work:
        yield Loop(scene, hooks, Context(Path(work), backend=backend, progress=progress_line()))


def train(target, name, last):
    """The whole run's figures, and a function that profiles a step on its model."""
    backend, others = choose_backend(name), torch.cuda.memory_allocated()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    with loop_of(target, backend) as loop:
        state, seconds = loop.run(last)
    peak = torch.cuda.max_memory_allocated() - others

    model = GaussianModel(state.gaussians, loop.conventions, backend)
    scorer = Scorer(Scoring(("psnr", "ssim")), backend.device, silent)
    mean = score_arm(model, Provenance(MethodRecord(name="3dgs")), *target, scorer).mean
    with TemporaryDirectory() as folder:
        checksum = hashlib.sha256(model.save(Path(folder)).read_bytes())
    figures = {
        "training loop, s": seconds,
        "PSNR": mean.psnr,
        "SSIM": mean.ssim,
        "Gaussians, millions": len(state.gaussians) / 1e6,
        "peak allocation, GiB": peak / 2**30,
        "PLY's SHA-256": checksum.hexdigest()[:12],
    }
    print(name, figures, file=sys.stderr, flush=True)
    steps = loop.steps(range(last + 1, last + 1 + PROFILED_STEPS))
    return figures, partial(step_profile, backend, state, steps)


def print_table(columns):
    print("| | " + " | ".join(name for name, _ in columns) + " |")
    print("|---|" + "---:|" * len(columns))
    for row in columns[0][1]:
        cells = (figures[row] for _, figures in columns)
        text = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {row} | " + " | ".join(text) + " |", flush=True)


def add_scene_options(parser):
    parser.add_argument("scene")
    parser.add_argument("--holdout")
    parser.add_argument("--lens", default="undistort")
    parser.add_argument("--arm", default="interp")


def target_of(options):
    scene = viewgap.load_scene(options.scene)
    photos = Photos(scene, PhotoSettings(lens=options.lens))
    return Target(photos, Arm(viewgap.split(scene, holdout=options.holdout), options.arm))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_scene_options(parser)
    parser.add_argument("--stop-at", type=int, default=30_000)
    parser.add_argument("--backends", nargs="+", default=["gsplat", "cuda"])
    options = parser.parse_args()

    target, card = target_of(options), torch.cuda.get_device_name()
    print(f"{target.photos.scene.name}, {options.arm}, {options.stop_at} steps, {card}")
    runs = {name: train(target, name, options.stop_at) for name in options.backends}
    print_table([(name, figures) for name, (figures, _) in runs.items()])
    print()
    # Last, since the profiler may slow every launch that comes after it.
    print_table([(name, profiled()) for name, (_, profiled) in runs.items()])


if __name__ == "__main__":
    main()
