"""Time a report on 500 results with full-size pictures. Run as `python -m benchmarks.report`."""

import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from tests.analysis.made_up import result, scores
from viewgap.protocol.holdout import ARMS, Holdout, MatchedPair, Rule, SceneIdentity, Split
from viewgap.results.folder import ResultFolder
from viewgap.results.records import MethodRecord, ViewScores

SCENES, SEEDS, VIEWS, SIZE = 10, 5, 300, (1560, 1040)
METHODS = ("3dgs", "mip-splatting", "3dgs-mcmc", "3dgs+dropout", "ngp")
random = np.random.default_rng(0)


def ring(scene):
    names = [f"{index:04}.jpg" for index in range(VIEWS)]
    tests = {"interp": names[::8], "extrap": names[100 : 100 + len(names[::8])]}
    arms = {arm: Holdout(train=sorted({*names} - {*t}), test=t) for arm, t in tests.items()}
    turns = np.linspace(0, 2 * np.pi, VIEWS, endpoint=False)
    centres = np.stack([np.sin(turns), 0 * turns, np.cos(turns)], axis=1)
    return Split(
        scene=SceneIdentity(name=scene, fingerprint=scene),
        rule=Rule(name="paper", axis=(0, 1, 0), start=100),
        arms=MatchedPair(**arms),
        centres=dict(zip(names, random.normal(centres, 0.03).tolist(), strict=True)),
    )


def scored(split, arm, method, seed):
    def at(psnr):
        by_degree = tuple(psnr - (0.9 if arm == "interp" else 0.3) * d for d in (3, 2, 1, 0))
        return scores(psnr, psnr / 35, 5 / psnr, psnr_by_sh_degree=by_degree)

    names = split.arms[arm].test
    angles = random.uniform(1, 5 if arm == "interp" else 25, len(names))
    psnrs = random.normal(29 - 0.4 * angles, 1.5)
    views = [
        ViewScores(**dict(at(psnr)), name=name, angle_deg=angle, direction_angle_deg=angle)
        for name, psnr, angle in zip(names, psnrs, angles, strict=True)
    ]
    record = MethodRecord(name=method, seed=seed, settings={f"key_{i}": i for i in range(30)})
    return result(arm, psnrs, split, SIZE, views=tuple(views), mean=at(psnrs.mean()), method=record)


def write_results(root):
    """Every picture is a link to one of two files, which have detail at all scales."""
    layers = (random.integers(0, 64, (n, n, 3), np.uint8) for n in (8, 60, 300, 1200))
    pixels = sum(np.asarray(Image.fromarray(layer).resize(SIZE)) for layer in layers)
    sample = ResultFolder(root.parent / "sample")
    sample.save_view("view", pixels, pixels)
    splits = [ring(f"scene-{index}") for index in range(SCENES)]
    for split, method, seed, arm in product(splits, METHODS, range(SEEDS), ARMS):
        folder = ResultFolder(root / split.scene.name / method / str(seed) / arm)
        scored(split, arm, method, seed).save(folder.result)
        for name, kind in product(split.arms[arm].test, (ResultFolder.render, ResultFolder.photo)):
            kind(folder, name).parent.mkdir(exist_ok=True)
            kind(folder, name).hardlink_to(kind(sample, "view"))


def main(folder):
    write_results(folder / "results")
    command = [sys.executable, "-m", "viewgap", "report", folder / "results", "-o", folder / "out"]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds, size = time.perf_counter() - start, (folder / "out/report.html").stat().st_size
    print(f"{2 * SCENES * SEEDS * len(METHODS)} results: {seconds:.1f} s, page {size / 1e6:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
