"""Time the readers on large generated files. Run as `python -m benchmarks.reading`."""

import tempfile
import timeit
from contextlib import suppress
from pathlib import Path

import torch

from tests.scene.builders import orbit, random_points, write_colmap_text
from tests.scene.test_splat_formats import REFUSED
from viewgap.scene.colmap import write_model
from viewgap.scene.colmap.binary import COUNT
from viewgap.scene.load import load_scene
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.formats import read_splats
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.ply import write_ply

VIEWS, OBSERVATIONS, POINTS, GAUSSIANS = 5_000, 3_000, 1_000_000, 1_000_000


def report(label, work):
    print(f"{label}: {sorted(timeit.repeat(work, number=1, repeat=3))[1]:.2f} s")


def replace_in(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


def time_to_refuse(path, content):
    path.write_bytes(content)
    start = timeit.default_timer()
    with suppress(ViewgapError):
        read_splats(path)
    return timeit.default_timer() - start


def main(folder):
    views = orbit(VIEWS)
    write_model(folder / "bin", views, random_points(POINTS))
    observed = COUNT.pack(OBSERVATIONS) + bytes(24 * OBSERVATIONS)
    replace_in(folder / "bin/images.bin", b".png\0" + COUNT.pack(0), b".png\0" + observed)
    report(f"{VIEWS:,} binary poses", lambda: load_scene(folder / "bin"))
    (folder / "bin/images").mkdir()
    for view in views:
        (folder / "bin/images" / view.name).touch()
    report(f"{VIEWS:,} binary poses, and finding their photos", lambda: load_scene(folder / "bin"))
    report(f"{POINTS:,} binary points", load_scene(folder / "bin").read_points)

    write_colmap_text(folder / "txt", views)
    observed = b"126.18840789794922 6.2083244323730469 -1 " * OBSERVATIONS
    replace_in(folder / "txt/images.txt", b"\n\n", b"\n" + observed + b"\n")
    report(f"{VIEWS:,} text poses", lambda: load_scene(folder / "txt"))

    shapes = [(3,), (3,), (4,), (), (3,), (15, 3)]
    model = Gaussians(*(torch.randn(GAUSSIANS, *shape) for shape in shapes))
    write_ply(folder / "model.ply", model, RenderConventions())
    report(f"{GAUSSIANS:,} Gaussians", lambda: read_splats(folder / "model.ply"))

    slowest = max(time_to_refuse(folder / name, make()) for name, make, _ in REFUSED)
    print(f"Slowest of {len(REFUSED)} refusals of a model: {slowest:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
