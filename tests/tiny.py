"""A capture small enough to train on in a moment: a ring of cameras round some coloured blobs."""

import numpy as np
from PIL import Image

from viewgap.scene.colmap import write_model
from viewgap.scene.model import Camera, Points, View

QUICK = {"steps": 30, "metrics": "psnr,ssim", "backend": "cpu"}
QUICK_FLAGS = ["--steps", "30", "--metrics", "psnr,ssim", "--backend", "cpu"]


def write_scene(folder, count=16, size=(32, 24), name="{:03}.png", tracks=False):
    random = np.random.default_rng(0)
    points = Points(random.uniform(-1, 1, (60, 3)), random.integers(0, 256, (60, 3), np.uint8))
    views = [View(name.format(i), _camera(2 * np.pi * i / count, *size)) for i in range(count)]
    for view in views:
        path = folder / "images" / view.name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(_photo(view.camera, points)).save(path)
    (folder / "sparse" / "0").mkdir(parents=True, exist_ok=True)
    write_model(folder / "sparse" / "0", views, points)
    if tracks:
        _add_tracks(folder / "sparse" / "0")
    return folder


def _add_tracks(folder):
    """Point i is observed by views i, i + 1 and i + 2, counting round the ring."""
    import pycolmap

    model = pycolmap.Reconstruction(folder)
    images, points = sorted(model.images), sorted(model.points3D)
    for image in model.images.values():
        image.points2D = pycolmap.Point2DList([pycolmap.Point2D(np.zeros(2)) for _ in points])
    for i, point in enumerate(points):
        for view in range(i, i + 3):
            model.add_observation(point, pycolmap.TrackElement(images[view % len(images)], i))
    model.write(folder)


def _camera(azimuth, width, height):
    forward = -np.array([np.sin(azimuth), 0, np.cos(azimuth)])
    down = np.array([0.0, 1, 0])
    rotation = np.stack([np.cross(down, forward), down, forward])
    return Camera(
        width, height, width, width, width / 2, height / 2, rotation, np.array([0.0, 0, 4])
    )


def _photo(camera, points):
    x, y, z = (points.positions @ camera.rotation.T + camera.translation).T
    rows, columns = np.mgrid[: camera.height, : camera.width, :1][:2] + 0.5
    across, along = columns - camera.fx * x / z - camera.cx, rows - camera.fy * y / z - camera.cy
    weights = np.exp(-(across**2 + along**2) / 4)
    return (weights @ points.colours / (weights.sum(-1, keepdims=True) + 0.2)).astype(np.uint8)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
