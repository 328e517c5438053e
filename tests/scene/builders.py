"""Tiny scenes for tests: an orbit of views, written in each format."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from viewgap.scene.colmap import write_model
from viewgap.scene.colmap.records import MODELS_BY_NAME
from viewgap.scene.model import Camera, Lens, Points, Scene, View

PINHOLE = Lens()


def look_at(centre, size=(32, 24), up=(0.0, -1.0, 0.0)):
    """A camera at `centre` that looks at the origin."""
    centre = np.asarray(centre, float)
    forward = -centre / np.linalg.norm(centre)
    right = np.cross(forward, up)
    right /= np.linalg.norm(right)
    rotation = np.stack([right, np.cross(forward, right), forward])
    width, height = size
    focal = float(width)
    return Camera(width, height, focal, focal, width / 2, height / 2, rotation, -rotation @ centre)


def orbit(count=16, size=(32, 24), lens=PINHOLE, names=None, seed=0):
    """Views in order of rising azimuth about the y axis, with a little seeded jitter."""
    names = names or [f"{i:04}.png" for i in range(count)]
    rng = np.random.default_rng(seed)
    azimuths = (np.arange(len(names)) + 0.5) / len(names) * 2 * np.pi - np.pi
    centres = np.stack([4 * np.sin(azimuths), -np.ones(len(names)), 4 * np.cos(azimuths)], axis=1)
    centres += rng.normal(0, 0.02, centres.shape)
    return [View(n, look_at(c, size), lens) for n, c in zip(names, centres, strict=True)]


def with_camera(views, **changes):
    return [replace(view, camera=replace(view.camera, **changes)) for view in views]


def random_points(count=50, seed=0):
    rng = np.random.default_rng(seed)
    return Points(rng.uniform(-1, 1, (count, 3)), rng.integers(0, 256, (count, 3), np.uint8))


def scene_of(views, **fields):
    """A scene that has no files."""
    views = tuple(sorted(views, key=lambda view: view.name))
    return Scene("tiny", Path("tiny/poses"), views, Path("tiny"), **fields)


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)


def write_photos(folder, views, size=None):
    """A different picture of noise for each view."""
    for seed, view in enumerate(views):
        path = folder / view.name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(size or (view.camera.width, view.camera.height), seed)).save(path)


def colmap_scene(root, views=None, points=None, photos=True):
    """A whole binary COLMAP scene in `root`: by default 16 views with photos, and 50 points."""
    views = views or orbit()
    write_model(root / "sparse" / "0", views, points or random_points())
    if photos:
        write_photos(root / "images", views)
    return root


def write_colmap_text(folder, views, points=None):
    """One camera per view, and an empty line of observations after each image."""
    cameras, images = [], []
    for i, view in enumerate(views, 1):
        c = view.camera
        focals = (c.fx, c.fy)[: MODELS_BY_NAME[view.lens.model].focals]
        values = (*focals, c.cx, c.cy, *view.lens.coefficients)
        cameras.append(_line(i, view.lens.model, c.width, c.height, *values))
        x, y, z, w = Rotation.from_matrix(c.rotation).as_quat()
        images.append(_line(i, w, x, y, z, *c.translation, i, view.name) + "\n")
    rows = zip(points.positions, points.colours, strict=True) if points else ()
    dots = [_line(i, *position, *colour, 0.5) for i, (position, colour) in enumerate(rows, 1)]
    folder.mkdir(parents=True, exist_ok=True)
    for stem, lines in (("cameras", cameras), ("images", images), ("points3D", dots)):
        text = f"# Number of {stem}: {len(lines)}\n" + "".join(lines)
        (folder / f"{stem}.txt").write_bytes(text.encode("utf-8", "surrogateescape"))
    return folder


def _line(*fields):
    return " ".join(map(str, fields)) + "\n"


def transforms(views, applied=None, prefix="images/"):
    """The content of a nerfstudio transforms.json, with intrinsics in each frame."""
    frames = []
    for view in views:
        c = view.camera
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = c.rotation.T * [1, -1, -1], c.centre
        pose = pose if applied is None else applied @ pose
        frames.append(
            {"file_path": prefix + view.name, "transform_matrix": pose.tolist()}
            | {"w": c.width, "h": c.height, "fl_x": c.fx, "fl_y": c.fy, "cx": c.cx, "cy": c.cy}
        )
    extra = {} if applied is None else {"applied_transform": applied[:3].tolist()}
    return {"camera_model": "OPENCV", "frames": frames} | extra


def cameras_json(views):
    """The content of a 3DGS cameras.json."""
    return [
        {"id": i, "img_name": view.name, "width": c.width, "height": c.height}
        | {"position": c.centre.tolist(), "rotation": c.rotation.T.tolist(), "fx": c.fx, "fy": c.fy}
        for i, view in enumerate(views)
        for c in [view.camera]
    ]


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_cloud(path, points):
    """An ASCII PLY point cloud."""
    header = ["ply", "format ascii 1.0", f"element vertex {len(points.positions)}"]
    header += [f"property double {name}" for name in "xyz"]
    header += [f"property uchar {name}" for name in ("red", "green", "blue")]
    rows = (_line(*p, *c) for p, c in zip(points.positions, points.colours, strict=True))
    path.write_text("\n".join([*header, "end_header\n"]) + "".join(rows))
    return path


def damaged(content, count=150, seed=0):
    """Seeded truncations and one-byte changes of a file's bytes."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        at = int(rng.integers(len(content)))
        yield content[:at]
        value = rng.choice([0, 255, 127, *b"\n -.9e", int(rng.integers(256))])
        yield content[:at] + bytes([value]) + content[at + 1 :]
