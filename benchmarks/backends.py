"""Train one arm with each GPU back end in turn, then profile a step on the finished model.

python benchmarks/backends.py SCENE [--holdout FILE] [--lens ignore] [--stop-at N]
"""

import argparse
import hashlib
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
from torch.profiler import ProfilerActivity, profile

import viewgap
from viewgap.evaluation.arm import Subject, Target, environment_of, score_arm
from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.methods.base import Context
from viewgap.methods.gaussian.loop import Trainer
from viewgap.methods.gaussian.model import GaussianModel
from viewgap.methods.gaussian.recipe import Recipe
from viewgap.results.records import MethodRecord
from viewgap.scene.photos import Photos
from viewgap.spec.progress import silent
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backends import choose_backend
from viewgap.study.job import training_scene

PROFILED_STEPS = 200
# The first pattern that matches a kernel's name gives its stage, for either back end.
STAGES = {
    "Adam, out of view (overlaps)": r"^coast",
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


def step_profile(backend, state, steps):
    """Milliseconds a step: of each stage's kernels, and by the clock."""
    backend.train(state, steps)
    began = perf_counter()
    backend.train(state, steps)
    whole = 1000 * (perf_counter() - began) / len(steps)
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        backend.train(state, steps)
    times = Counter()
    for event in profiler.key_averages():
        stage = next(stage for stage, pattern in STAGES.items() if re.search(pattern, event.key))
        times[stage] += event.self_device_time_total / 1000 / len(steps)
    return {f"ms: {stage}": times[stage] for stage in STAGES} | {"ms: whole step": whole}


def measure(target, name, last):
    backend = choose_backend(name)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    with TemporaryDirectory() as work:
        trainer = Trainer(training_scene(target), Recipe(), 0, Context(Path(work), backend, silent))
        state, seconds = trainer.run(last)
    peak = torch.cuda.max_memory_allocated()

    model = GaussianModel(state.gaussians, trainer.conventions, backend)
    subject = Subject(model, MethodRecord(name="3dgs"), environment_of(backend), model.sh_degree)
    scorer = Scorer(Scoring(("psnr", "ssim")), backend.device, silent)
    mean = score_arm(target, subject, scorer, None, silent).mean
    checksum = hashlib.sha256()
    for tensor in state.gaussians.parameters():
        checksum.update(tensor.cpu().numpy())
    return {
        "training loop, s": seconds,
        "PSNR": mean.psnr,
        "SSIM": mean.ssim,
        "Gaussians, millions": len(state.gaussians) / 1e6,
        "peak allocation, GiB": peak / 2**30,
        "parameters' SHA-256": checksum.hexdigest()[:12],
        **step_profile(backend, state, trainer.steps(range(last + 1, last + 1 + PROFILED_STEPS))),
    }


def print_table(columns):
    print("| | " + " | ".join(name for name, _ in columns) + " |")
    print("|---|" + "---:|" * len(columns))
    for row in columns[0][1]:
        cells = (figures[row] for _, figures in columns)
        text = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {row} | " + " | ".join(text) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene")
    parser.add_argument("--holdout")
    parser.add_argument("--lens", default="undistort")
    parser.add_argument("--arm", default="interp")
    parser.add_argument("--stop-at", type=int, default=Recipe().steps)
    parser.add_argument("--backends", nargs="+", default=["gsplat", "cuda"])
    options = parser.parse_args()

    scene = viewgap.load_scene(options.scene)
    photos = Photos(scene, PhotoSettings(lens=options.lens))
    target = Target(scene, photos, viewgap.split(scene, holdout=options.holdout), options.arm)
    print(f"{scene.name}, {options.arm}, {options.stop_at} steps, {torch.cuda.get_device_name()}")
    print_table([(name, measure(target, name, options.stop_at)) for name in options.backends])


if __name__ == "__main__":
    main()
