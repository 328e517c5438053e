from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import viewgap
from viewgap.scene.colmap import write_model
from viewgap.scene.model import Camera, Points, Tracks, View


def _write_capture(folder, names=None, change=lambda view: view):
    """An uneven ring of cameras with noise for photos. Point i is seen by three views in a row."""
    names = names or [f"DSC{i:03}.png" for i in range(27)]
    random = np.random.default_rng(1)
    views = []
    for i, name in enumerate(names):
        turn = Rotation.from_euler("yx", [2 * np.pi * i / len(names), random.uniform(0.1, 0.4)])
        camera = Camera(32, 24, 30, 31, 16, 12, turn.as_matrix(), random.normal((0, 0, 5), 0.2))
        views.append(change(View(name, camera)))
        (folder / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (24, 32, 3), np.uint8)).save(
            folder / "images" / name
        )
    seen = np.repeat(np.arange(90), 3)
    points = Points(
        random.exponential((0.3, 0.1, 0.2), (90, 3)), random.integers(0, 256, (90, 3), np.uint8)
    )
    tracks = Tracks(tuple(names), seen, (seen + np.tile([0, 1, 2], 90)) % len(names))
    write_model(folder / "sparse/0", views, replace(points, tracks=tracks))
    return viewgap.load_scene(folder)


@pytest.fixture(scope="session")
def write_capture():
    return _write_capture


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    return _write_capture(tmp_path_factory.mktemp("capture") / "it's a $cene")


@pytest.fixture(scope="session")
def split(scene):
    return viewgap.split(scene)
