"""Time the whole `coverage` command, and its memory: python -m benchmarks.coverage_command"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.protocol.captures import cloud, panorama, street
from tests.scene.builders import cameras_json, colmap_scene, transforms, write_json

MANY = 50_000
CASES = (
    ("300 cameras", "small", ()),
    ("300 cameras, 5 suggestions", "small", ("--suggest", "5")),
    (f"{MANY:,} cameras, COLMAP", "orbit", ()),
    (f"{MANY:,} cameras, COLMAP, 5 suggestions, JSON", "orbit", ("--suggest", "5", "--json")),
    (f"{MANY:,} cameras, cameras.json", "cameras.json", ()),
    (f"{MANY:,} cameras, transforms.json", "transforms.json", ()),
    (f"{MANY:,} cameras at one spot", "panorama", ()),
    (f"{MANY:,} cameras along a street", "street", ()),
)


def write_scenes(folder):
    orbit = cloud(MANY).views
    for name, views in (
        ("small", cloud(300).views),
        ("orbit", orbit),
        ("panorama", panorama([360 * i / MANY for i in range(MANY)]).views),
        ("street", street(range(MANY), sway=0.01).views),
    ):
        colmap_scene(folder / name, views, photos=False)
    write_json(folder / "cameras.json", cameras_json(orbit))
    write_json(folder / "transforms.json", transforms(orbit))


def measure(scene, flags):
    """Wall seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "viewgap", "coverage", scene, *flags]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6


def main(folder):
    # Another process writes the scenes, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-m", "benchmarks.coverage_command", folder], check=True)
    for label, scene, flags in CASES:
        wall, cpu, peak = sorted(measure(folder / scene, flags) for _ in range(3))[1]
        print(f"{label}: {wall:.2f} s ({cpu:.2f} s of CPU), {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write_scenes(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
