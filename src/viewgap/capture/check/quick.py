"""The quick models: short trainings on all the photos, whose disagreement shows their doubt."""

import shutil
from math import sqrt
from pathlib import Path

from pydantic import JsonValue

from viewgap.methods.base import Model
from viewgap.scene.model import Camera, Scene
from viewgap.spec.files import sha256_of
from viewgap.spec.progress import Progress
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import Backend
from viewgap.study.job import labelled
from viewgap.study.reference import WITHOUT_POINTS
from viewgap.study.scene import StudyScene
from viewgap.study.train import train_model, whole

PIXELS = 160 * 160
"""The same on every device: models of ten times as many pixels foretell no better."""
MODELS = 4
STEPS, LEAST_PASSES = 1_600, 5
# 3DGS whose opacities fade, with rates that suit so short a schedule.
_HURRIED: dict[str, JsonValue] = {
    "teachers": 0,
    "sky": False,
    "stereo_views": 0,
    "near_zone": 0,
    "final_rate_share": 1,
    "means_rate": 1.6e-4,
    "sh_degree": 1,
    "ssim_weight": 0.2,
    "grow_gradient": 3e-4,
    "sh_dc_rate": 5e-3,
    "sh_rest_rate": 5e-4,
    "scale_rate": 0.01,
    "opacity_rate": 0.05,
    "rotation_rate": 3e-3,
}
_UNFADING = {"fade": 1, "reset_every": 10**9, "means_rate": 4.8e-4}
KINDS = (_HURRIED, _HURRIED | _UNFADING | {"sh_degree": 2, "sh_rest_rate": 1e-3})
"""The models are of each in turn, since those of one kind share some of their errors."""


def usual_size(scene: Scene) -> int:
    shape = scene.views[0].camera.shape
    return round(sqrt(PIXELS * max(shape) / min(shape)))


def with_long_side(long_side: int, camera: Camera) -> Camera:
    scale = long_side / max(camera.shape)
    return camera.resized(*(max(2, round(scale * side)) for side in camera.shape[::-1]))


def quick_models(
    scene: StudyScene, steps: int | None, backend: Backend, folder: Path, progress: Progress
) -> dict[Path, Model]:
    """Each by its folder. Those of an earlier check are used again if they still hold."""
    usual = max(STEPS, LEAST_PASSES * len(scene.scene.views))
    steps = steps or usual * (1 if scene.scene.points else WITHOUT_POINTS)
    key = sha256_of(scene.scene.names, scene.inputs.model_dump(), steps, backend.name, KINDS)[:12]
    homes = [folder / f"{key}-{seed}" for seed in range(MODELS)]
    for outdated in set(folder.glob("*/")) - set(homes):
        shutil.rmtree(outdated)
    models = {}
    for seed, home in enumerate(homes):
        kind = KINDS[seed % len(KINDS)]
        asked = MethodSettings(name="3dgs-wide", steps=steps, seed=seed, overrides=kind)
        told = labelled(progress, f"model {seed + 1} of {len(homes)}")
        models[home] = train_model(scene, whole(scene.scene), asked, backend, home, told)
    return models
