"""Time a render and a training step of the CPU back end, stage by stage, beside dense torch.

    python benchmarks/cpu_step.py SCENE MODEL.ply [--max-size PX] [--threads N]

Each figure is a mean over a spread of views, in the fastest of several rounds. The slowest round
shows how much other work on the machine got in the way.
The dense renderer holds every Gaussian at every pixel, so it gets a thinned model and small
photos, and the CPU back end is timed on those too.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import torch

from viewgap.methods.gaussian.recipes.base import Recipe
from viewgap.scene.load import load_scene
from viewgap.scene.model import Scene
from viewgap.scene.photos import Photos
from viewgap.spec.rendering import RenderConventions
from viewgap.spec.settings import PhotoSettings
from viewgap.splats import reference
from viewgap.splats.backend import ADAM_BETAS, ADAM_EPSILON, Step, TrainingState
from viewgap.splats.cpu.backend import CpuBackend
from viewgap.splats.cpu.simd.team import Team
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.ply import read_ply

VIEWS, ROUNDS = 24, 15
DENSE_GAUSSIANS, DENSE_SIZE, DENSE_VIEWS, DENSE_ROUNDS = 2000, 64, 2, 3
CONVENTIONS = RenderConventions(bounds="opacity")


class TimedTeam(Team):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.seconds = defaultdict(float)

    def run(self, kernel, *arguments):
        start = perf_counter()
        super().run(kernel, *arguments)
        self.seconds[kernel.__name__] += perf_counter() - start


def steps_of(scene: Scene, max_size: int | None, count: int, degree: int) -> list[Step]:
    photos = Photos(scene, PhotoSettings(lens="ignore", max_size=max_size))
    names = scene.names[:: max(len(scene.names) // count, 1)][:count]
    rates = Recipe().rates(Recipe().steps, extent=1.0)
    return [
        Step(photos.camera(name), torch.tensor(photos.load(name)), CONVENTIONS, degree, rates)
        for name in names
    ]


def profile(job: Callable[[], object], team: TimedTeam, views: int, rounds: int) -> dict:
    """Milliseconds per view, in all and for each kernel. A first round warms up."""
    job()
    samples = []
    for _ in range(rounds):
        team.seconds.clear()
        start = perf_counter()
        job()
        total = perf_counter() - start
        other = total - sum(team.seconds.values())
        samples.append({**team.seconds, "other": other, "total": total})
    samples.sort(key=lambda sample: sample["total"])
    times = {**samples[0], "slowest round": samples[-1]["total"]}
    return {name: 1000 * seconds / views for name, seconds in times.items()}


def time_backend(gaussians: Gaussians, steps: list[Step], threads: int) -> tuple[dict, dict]:
    backend = CpuBackend(threads)
    backend.team = team = TimedTeam(threads)
    state = TrainingState.start(gaussians.map(torch.clone))

    def render():
        for step in steps:
            backend.render(gaussians, step.camera, CONVENTIONS, step.sh_degree)

    jobs = (render, lambda: backend.train(state, steps))
    return tuple(profile(job, team, len(steps), ROUNDS) for job in jobs)


def time_dense(gaussians: Gaussians, steps: list[Step]) -> tuple[float, float]:
    model = gaussians.map(lambda values: values.clone().requires_grad_())
    pairs = zip(model.parameters(), steps[0].rates, strict=True)
    groups = [{"params": [values], "lr": rate} for values, rate in pairs]
    adam = torch.optim.Adam(groups, betas=ADAM_BETAS, eps=ADAM_EPSILON)

    def render():
        for step in steps:
            reference.render(gaussians, step.camera, CONVENTIONS, step.sh_degree)

    def train():
        for step in steps:
            adam.zero_grad()
            colour = reference.render(model, step.camera, CONVENTIONS, step.sh_degree).colour
            reference.loss(colour, step.photo, step.ssim_weight).backward()
            adam.step()

    jobs = (render, train)
    return tuple(profile(job, TimedTeam(1), len(steps), DENSE_ROUNDS)["total"] for job in jobs)


def describe(gaussians: Gaussians, steps: list[Step]) -> str:
    return f"{len(gaussians):,} Gaussians at {steps[0].camera.width}x{steps[0].camera.height}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scene", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--max-size", type=int)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    scene, gaussians = load_scene(given.scene), read_ply(given.model)[0]

    steps = steps_of(scene, given.max_size, VIEWS, gaussians.sh_degree)
    render, train = time_backend(gaussians, steps, given.threads)
    print(f"{describe(gaussians, steps)}; threads: {given.threads}")
    print(f"{'ms':<16}{'render':>10}{'step':>10}")
    for stage, milliseconds in train.items():
        rendering = f"{render[stage]:.2f}" if stage in render else ""
        print(f"{stage:<16}{rendering:>10}{milliseconds:>10.2f}")

    stride = -(-len(gaussians) // DENSE_GAUSSIANS)
    few = gaussians.map(lambda values: values[::stride].contiguous())
    small = steps_of(scene, DENSE_SIZE, DENSE_VIEWS, gaussians.sh_degree)
    ours = [times["total"] for times in time_backend(few, small, given.threads)]
    print(f"\nBaseline: {describe(few, small)}")
    for name, times in (("dense torch", time_dense(few, small)), ("cpu", ours)):
        print(f"{name:<16}{times[0]:>10.2f}{times[1]:>10.2f}")


if __name__ == "__main__":
    main()
