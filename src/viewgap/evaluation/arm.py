"""From renders to a scored `Result`: the one path that `eval` and a study's jobs both take."""

import hashlib
import logging
import platform
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from viewgap.evaluation.pixels import Levels, to_levels
from viewgap.evaluation.scorer import Scorer, mean_scores
from viewgap.protocol.angles import Angles, held_out_angles
from viewgap.protocol.holdout import Arm, Holdout, Split
from viewgap.protocol.points import PointsPolicy, supported
from viewgap.results.folder import ResultFolder
from viewgap.results.records import (
    Environment,
    MethodRecord,
    PhotoRecord,
    PointsRecord,
    Result,
    Scores,
    Selection,
    ViewScores,
    holdout_of,
)
from viewgap.scene.model import Camera, Mask, Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import Rounding
from viewgap.spec.progress import Progress
from viewgap.spec.rendering import RenderConventions
from viewgap.splats.backend import Backend, Rendering

log = logging.getLogger(__name__)

PACKAGES = ("viewgap", "torch", "numpy", "numba", "pillow", "lpips")


class Renderer(Protocol):
    """The part of a `Model` that scoring needs."""

    @property
    def conventions(self) -> RenderConventions | None: ...

    def render(
        self, cameras: Sequence[Camera], sh_degree: int | None = None
    ) -> Iterator[Rendering]: ...


@dataclass(frozen=True, eq=False)
class Target:
    """One arm of a scene: the views to render, and the photos to compare them with."""

    scene: Scene
    photos: Photos
    split: Split
    arm: Arm
    points_policy: PointsPolicy | None = None
    """Which starting points the model was given. None where viewgap did not choose them."""
    selection: Selection | None = None

    @property
    def holdout(self) -> Holdout:
        return holdout_of(self.split, self.arm, self.selection)


@dataclass(frozen=True, eq=False)
class Subject:
    """A model to score, and where it came from."""

    model: Renderer
    method: MethodRecord
    environment: Environment
    sh_degree: int | None
    holdout_verified: bool = True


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
        _renders(subject.model, names, cameras, degree, scorer.asked.profile.rounding)
        for degree in (*lower, subject.sh_degree)
    ]

    views, checksum, masked_views = [], hashlib.sha256(), 0
    progress("Scoring", 0, len(names))
    for i, (name, *coarser, (render, alpha)) in enumerate(zip(names, *streams, strict=True)):
        photo, mask = photos.load(name), photos.mask(name)
        checksum.update(photo.tobytes())
        if mask is not None:
            checksum.update(mask.tobytes())
            masked_views += 1
        scores = scorer(render, photo, mask)
        if by_degree:
            found = [scorer.measure("psnr", levels, photo, mask) for levels, _ in coarser]
            curve = (*(None if isinstance(value, str) else value for value in found), scores.psnr)
            scores = scores.model_copy(update={"psnr_by_sh_degree": curve})
        views.append(view_scores(name, scores, angles, i, _uncovered(alpha, mask)))
        if folder is not None:
            folder.save_view(name, np.rint(render).astype(np.uint8), photo)
        progress("Scoring", i + 1, len(names))

    result = Result(
        arm=target.arm,
        mean=mean_scores(views),
        views=tuple(views),
        method=subject.method,
        profile=scorer.asked.profile.name,
        metrics=scorer.asked.metrics,
        lpips=scorer.lpips,
        depth=scorer.proxies.record("depth"),
        musiq=scorer.proxies.record("musiq"),
        sh_degree=subject.sh_degree,
        conventions=subject.model.conventions,
        photos=PhotoRecord(
            **photos.settings.model_dump(),
            folder=photos.folder,
            sizes=tuple(sorted({(camera.width, camera.height) for camera in cameras})),
            sha256=checksum.hexdigest(),
            capture_sha256=photos.capture_sha256,
            masked_views=masked_views,
        ),
        points=points_record(target.scene, target.holdout, target.points_policy),
        holdout_verified=subject.holdout_verified,
        environment=subject.environment,
        split=target.split,
        selection=target.selection,
    )
    if folder is not None:
        result.save(folder.result)
    return result


def view_scores(
    name: str, scores: Scores, angles: Angles, rank: int, uncovered: float | None = None
) -> ViewScores:
    """The scores of the held-out view of this rank, with its distances from the training views."""
    return ViewScores(
        **scores.model_dump(),
        name=name,
        angle_deg=angles.position_deg[rank],
        direction_angle_deg=angles.direction_deg[rank],
        path_distance=angles.path_distance[rank],
        uncovered=uncovered,
    )


def environment_of(backend: Backend) -> Environment:
    return Environment(
        backend=backend.name,
        device=backend.device_name,
        versions=versions(*(["gsplat"] if backend.name == "gsplat" else [])),
    )


def versions(*more: str) -> dict[str, str]:
    packages = {name: version(name) for name in (*PACKAGES, *more)}
    return {"python": platform.python_version()} | packages


def _renders(
    model: Renderer,
    names: Sequence[str],
    cameras: Sequence[Camera],
    sh_degree: int | None,
    rounding: Rounding,
) -> Iterator[tuple[Levels, NDArray[np.float32] | None]]:
    for name, (colours, alpha) in zip(names, model.render(cameras, sh_degree), strict=True):
        # In NumPy, since torch's idle threads would spin on the cores that the rasteriser needs.
        colour = colours.numpy(force=True)
        if not np.isfinite(colour).all():
            raise ViewgapError(
                f"The render of {name} holds NaN or infinite colours, so it has no score. "
                "The model is broken: train or export it again."
            )
        yield to_levels(colour, rounding), None if alpha is None else alpha.numpy(force=True)


def _uncovered(alpha: NDArray[np.float32] | None, mask: Mask | None) -> float | None:
    if alpha is None:
        return None
    return float(((alpha if mask is None else alpha[mask]) < 0.5).mean())


def points_record(
    scene: Scene, holdout: Holdout, policy: PointsPolicy | None
) -> PointsRecord | None:
    try:
        points = scene.points
    except ViewgapError as error:
        log.warning("Scores do not need the scene's points, so they go uncounted: %s", error)
        return None
    if points is None:
        return None
    kept = supported(points, holdout.train)
    return PointsRecord(
        policy=policy,
        total=len(points.positions),
        unsupported=None if kept is None else int((~kept).sum()),
        reason="the scene does not say which views observe its points" if kept is None else None,
    )
