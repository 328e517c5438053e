"""A scene photographed from known Gaussians, and the files that trainers would leave of it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

import viewgap
from viewgap.scene.colmap import write_model
from viewgap.scene.model import Camera, Points, View
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backends import choose_backend
from viewgap.splats.gaussians import Gaussians
from viewgap.splats.ply import write_ply

OFFICIAL = RenderConventions()
EXACT_DB = 55
"""Photos are drawn from the model and one pixel is changed, so the right rendering is above it."""


@dataclass
class Capture:
    folder: Path
    scene: viewgap.Scene
    split: viewgap.Split

    def evaluate(self, arm="extrap", **options):
        usual = {"metrics": "psnr", "backend": "cpu"}
        return viewgap.evaluate(self.scene, split=self.split, arm=arm, **usual | options)

    def photo(self, name):
        return np.array(Image.open(self.folder / "images" / name))


def blobs(filter_3d=None):
    random, count = torch.Generator().manual_seed(0), 300
    return Gaussians(
        means=(torch.rand(count, 3, generator=random) * 2 - 1) * torch.tensor([1.5, 1, 0.7]),
        log_scales=torch.rand(count, 3, generator=random) * 2.5 - 4.5,
        quats=torch.randn(count, 4, generator=random),
        opacity_logits=torch.full((count,), 2.0),
        sh_dc=torch.randn(count, 3, generator=random) + 0.5,
        sh_rest=torch.zeros(count, 0, 3),
        filter_3d=None if filter_3d is None else torch.full((count,), filter_3d),
    )


def capture(folder, model=None, conventions=OFFICIAL, cx=48, drawn_cx=None, name="{:03}.png"):
    """24 views at 96x64. `drawn_cx` is the principal point that the photos really have."""
    model, backend, views = model or blobs(), choose_backend("cpu"), []
    for i in range(24):
        turn = Rotation.from_euler("y", 15 * i, degrees=True).as_matrix()
        camera = Camera(96, 64, 90, 90, cx, 32, turn, np.array([0.0, 0, 4]))
        drawn = backend.render(model, replace(camera, cx=drawn_cx or cx), conventions, 0)
        pixels = (drawn.colour.clamp(0, 1) * 255).round().byte().numpy()
        pixels[0, 0] ^= 2
        save(folder / "images" / name.format(i), pixels)
        views.append(View(name.format(i), camera))
    (folder / "sparse" / "0").mkdir(parents=True)
    points = Points(model.means.double().numpy(), np.zeros((len(model), 3), np.uint8))
    write_model(folder / "sparse" / "0", views, points)
    scene = viewgap.load_scene(folder)
    return Capture(folder, scene, viewgap.split(scene))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def bare_ply(path, model, comment="made elsewhere"):
    """A PLY that does not state viewgap's conventions."""
    write_ply(path, model, OFFICIAL)
    ours = f"viewgap.conventions {OFFICIAL.model_dump_json()}"
    path.write_bytes(path.read_bytes().replace(ours.encode(), comment.encode()))
    return path


def similarity(degrees, shift=(0, 0, 0), scale=1.0):
    frame = np.eye(4)
    frame[:3, :3] = scale * Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    frame[:3, 3] = shift
    return frame


def moved(model, frame):
    """The Gaussians in another frame. Only their diffuse colour stays right."""
    scale = np.cbrt(np.linalg.det(frame[:3, :3]))
    own = Rotation.from_quat(model.quats.numpy()[:, [1, 2, 3, 0]])
    quats = (Rotation.from_matrix(frame[:3, :3] / scale) * own).as_quat()[:, [3, 0, 1, 2]]
    return replace(
        model,
        means=torch.tensor(model.means.numpy() @ frame[:3, :3].T + frame[:3, 3]).float(),
        log_scales=model.log_scales + float(np.log(scale)),
        quats=torch.tensor(quats).float().contiguous(),
    )


def official_run(folder, scene, test, **arguments):
    """cfg_args and cameras.json as 3DGS writes them. Returns the place of its model."""
    arguments = {"sh_degree": 3, "source_path": "/data", "eval": bool(test)} | arguments
    folder.mkdir(parents=True, exist_ok=True)
    listed = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    (folder / "cfg_args").write_text(f"Namespace({listed})")
    cameras = [
        {
            "id": i,
            "img_name": Path(view.name).stem,
            "position": view.camera.centre.tolist(),
            "rotation": view.camera.rotation.T.tolist(),
            **{key: getattr(view.camera, key) for key in ("width", "height", "fx", "fy")},
        }
        for i, view in enumerate(sorted(scene.views, key=lambda view: view.name not in test))
    ]
    (folder / "cameras.json").write_text(json.dumps(cameras))
    (folder / "point_cloud" / "iteration_30000").mkdir(parents=True)
    return folder / "point_cloud" / "iteration_30000" / "point_cloud.ply"
