"""Peak memory of `eval` as photos are added. Run as `python -m benchmarks.scoring_memory`."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import viewgap
from tests.evaluation.outputs import bare_ply, blobs
from tests.tiny import write_scene

SIZE, COUNTS, OPEN_FILES = (640, 480), (80, 800), 64
WARM_UP = """
import pathlib, tempfile
from tests.evaluation.outputs import capture
with tempfile.TemporaryDirectory() as folder:
    capture(pathlib.Path(folder))
"""


def peak_mb(*arguments):
    command = [sys.executable, "-m", "viewgap", "eval", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure(folder, count):
    scene = write_scene(folder / "scene", count, name="{:04}.jpg")
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    Image.fromarray(noise).resize(SIZE).save(folder / "photo.jpg")
    for photo in (scene / "images").iterdir():
        shutil.copy(folder / "photo.jpg", photo)
    viewgap.split(scene, output=folder / "split.json")
    usual = [scene, "--split", folder / "split.json", "--arm", "extrap", "--metrics", "psnr,ssim"]
    model = ["--model", bare_ply(folder / "model.ply", blobs()), "--no-alignment-check"]
    drawn = peak_mb(*usual, *model, "--backend", "cpu", "-o", folder / "out")
    archive = shutil.make_archive(folder / "renders", "gztar", folder / "out", "renders")
    return drawn, peak_mb(*usual, "--renders", archive)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    print(f"{SIZE[0]}x{SIZE[1]} photos, one in 8 scored, at most {OPEN_FILES} open files")
    # Compiling the rasteriser takes memory of its own, so it must not happen in a measured process.
    subprocess.run([sys.executable, "-c", WARM_UP], check=True)
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            model, renders = measure(Path(scratch), count)
        print(f"{count:,} photos: --model {model:.0f} MB, --renders {renders:.0f} MB")
