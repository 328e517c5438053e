"""The demo scene on disk."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from viewgap.datasets.demo.capture import orbit, sparse_points
from viewgap.datasets.demo.courtyard import courtyard
from viewgap.scene.colmap import write_model
from viewgap.scene.model import Points, View
from viewgap.spec.files import atomic_write
from viewgap.spec.progress import Progress

DEMO_STEPS = 800
TASK = "Tracing the scene"
FACING = math.radians(52.5)
"""A porch faces the middle of the sector that the paper's rule holds out."""
TO_COLMAP = np.diag([1.0, -1.0, -1.0])
"""The tracer's y is up, and COLMAP's is down."""


def write_demo_scene(folder: Path, progress: Progress) -> None:
    """Write `images/` and `sparse/0/` into `folder`, unless they are there and whole."""
    cameras = orbit()
    paths = [folder / "images" / f"{index:03}.png" for index in range(len(cameras))]
    model = folder / "sparse" / "0"
    model_files = [model / f"{name}.bin" for name in ("cameras", "images", "points3D")]
    if all(path.is_file() for path in paths + model_files):
        return
    world = courtyard(FACING)
    photos = []
    progress(TASK, 0, len(cameras))
    with ThreadPoolExecutor(4) as pool:
        for photo in pool.map(world.photograph, cameras):
            photos.append(photo)
            progress(TASK, len(photos), len(cameras))
    points = sparse_points(world, cameras, photos)
    views = [
        View(path.name, replace(camera, rotation=camera.rotation @ TO_COLMAP))
        for path, camera in zip(paths, cameras, strict=True)
    ]
    write_model(model, views, Points(points.positions @ TO_COLMAP, points.colours))
    # The photos come last, so that a full set of them marks the scene as whole.
    for path, photo in zip(paths, photos, strict=True):
        with atomic_write(path) as file:
            Image.fromarray(photo).save(file, "PNG")
