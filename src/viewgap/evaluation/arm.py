"""From renders to a scored `Result`: the one path that `eval` and a study's jobs both take."""

import hashlib
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from viewgap.evaluation.pixels import psnr, to_pixels
from viewgap.evaluation.scorer import Scorer, mean_scores
from viewgap.methods.base import Model
from viewgap.protocol.angles import held_out_angles
from viewgap.protocol.holdout import Arm, Holdout, Split
from viewgap.results.folder import ResultFolder
from viewgap.results.records import Environment, MethodRecord, PhotoRecord, Result, ViewScores
from viewgap.scene.model import Camera, Pixels, Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.splats.backend import Backend

PACKAGES = ("viewgap", "torch", "numpy", "numba", "pillow", "lpips")


@dataclass(frozen=True, eq=False)
class Target:
    """One arm of a scene: the views to render, and the photos to compare them with."""

    scene: Scene
    photos: Photos
    split: Split
    arm: Arm

    @property
    def holdout(self) -> Holdout:
        return self.split.arms[self.arm]


@dataclass(frozen=True, eq=False)
class Subject:
    """A model to score, and where it came from."""

    model: Model
    method: MethodRecord
    environment: Environment
    sh_degree: int | None


def score_arm(
    target: Target,
    subject: Subject,
    scorer: Scorer,
    folder: ResultFolder | None,
    progress: Progress,
) -> Result:
    """Render, score and store the held-out views, with one of them in memory at a time."""
    names, photos = target.holdout.test, target.photos
    cameras = [photos.camera(name) for name in names]
    angles = held_out_angles(target.scene, target.holdout)
    by_degree = subject.sh_degree is not None and "psnr" in scorer.asked.metrics
    lower = range(subject.sh_degree or 0) if by_degree else ()
    streams = [
        _renders(subject.model, names, cameras, degree) for degree in (*lower, subject.sh_degree)
    ]

    views, checksum = [], hashlib.sha256()
    progress("Scoring", 0, len(names))
    for i, (name, *coarser, render) in enumerate(zip(names, *streams, strict=True)):
        photo = photos.load(name)
        checksum.update(photo.tobytes())
        scores = scorer(render, photo)
        curve = (*(psnr(pixels, photo) for pixels in coarser), scores.psnr) if by_degree else ()
        views.append(
            ViewScores(
                **scores.model_dump(exclude={"psnr_by_sh_degree"}),
                psnr_by_sh_degree=curve,
                name=name,
                angle_deg=angles.position_deg[i],
                direction_angle_deg=angles.direction_deg[i],
            )
        )
        if folder is not None:
            folder.save_view(name, render, photo)
        progress("Scoring", i + 1, len(names))

    result = Result(
        arm=target.arm,
        mean=mean_scores(views),
        views=tuple(views),
        method=subject.method,
        profile=scorer.asked.profile.name,
        metrics=scorer.asked.metrics,
        lpips=scorer.lpips,
        sh_degree=subject.sh_degree,
        conventions=subject.model.conventions,
        photos=PhotoRecord(
            **photos.settings.model_dump(),
            folder=photos.folder,
            sizes=tuple(sorted({(camera.width, camera.height) for camera in cameras})),
            sha256=checksum.hexdigest(),
        ),
        environment=subject.environment,
        split=target.split,
    )
    if folder is not None:
        result.save(folder.result)
    return result


def environment_of(backend: Backend) -> Environment:
    packages = (*PACKAGES, "gsplat") if backend.name == "gsplat" else PACKAGES
    versions = {"python": platform.python_version()} | {name: version(name) for name in packages}
    return Environment(backend=backend.name, device=backend.device_name, versions=versions)


def _renders(
    model: Model, names: Sequence[str], cameras: Sequence[Camera], sh_degree: int | None
) -> Iterator[Pixels]:
    for name, rendering in zip(names, model.render(cameras, sh_degree), strict=True):
        # In NumPy, since torch's idle threads would spin on the cores that the rasteriser needs.
        colour = rendering.colour.numpy(force=True)
        if not np.isfinite(colour).all():
            raise ViewgapError(
                f"The render of {name} holds NaN or infinite colours, so it has no score. "
                "The model is broken: train or export it again."
            )
        yield to_pixels(colour)
