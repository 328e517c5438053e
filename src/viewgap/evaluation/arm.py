"""From a model to its scores: the one path that `eval`, `run`, `study` and `feedforward` take."""

import hashlib
import logging
import os
import platform
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from viewgap.evaluation.failure import why_failed
from viewgap.evaluation.scorer import Scorer
from viewgap.external.provenance import Provenance
from viewgap.methods.base import Model
from viewgap.metrics.render import Render, to_levels
from viewgap.protocol.angles import Angles, held_out_angles
from viewgap.protocol.holdout import Holdout
from viewgap.protocol.points import PointsPolicy, supported
from viewgap.results.arm import Arm
from viewgap.results.checksums import cameras_sha256
from viewgap.results.folder import ResultFolder
from viewgap.results.records import (
    Environment,
    PhotoRecord,
    PointsRecord,
    Result,
    Scores,
    ViewScores,
    mean_scores,
)
from viewgap.scene.model import Mask, Pixels, Scene
from viewgap.scene.photos import Photos
from viewgap.spec.background import Background
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.splats.backend import Backend

log = logging.getLogger(__name__)

PACKAGES = ("viewgap", "torch", "numpy", "numba", "pillow", "lpips")


class ScoredView(NamedTuple):
    scores: Scores
    render: Render
    photo: Pixels
    mask: Mask | None


def score_view(model: Model, photos: Photos, name: str, scorer: Scorer) -> ScoredView:
    camera, photo, mask = photos.camera(name), photos.load(name), photos.mask(name)

    def rendered(sh_degree: int | None) -> Render:
        rendering = model.render(camera, sh_degree=sh_degree, depth=False)
        # In NumPy, since torch's idle threads would spin on the cores that the rasteriser needs.
        colour = rendering.colour.numpy(force=True)
        if not np.isfinite(colour).all():
            raise ViewgapError(
                f"The render of {name} holds NaN or infinite colours, so it has no score. "
                "The model is broken: train or export it again."
            )
        alpha = None if rendering.alpha is None else rendering.alpha.numpy(force=True)
        return Render(to_levels(colour, scorer.asked.profile.rounding), alpha)

    render = rendered(model.sh_degree)
    scores = scorer(render, photo, mask)
    if model.sh_degree is not None and "psnr" in scorer.asked.metrics:
        lower = (scorer.psnr(rendered(degree), photo, mask) for degree in range(model.sh_degree))
        scores = scores.model_copy(update={"psnr_by_sh_degree": (*lower, scores.psnr)})
    return ScoredView(scores, render, photo, mask)


def score_arm(
    model: Model,
    provenance: Provenance,
    photos: Photos,
    arm: Arm,
    scorer: Scorer,
    folder: ResultFolder | None = None,
    progress: Progress = silent,
) -> Result:
    """Render, score and store the held-out views, with two of them in memory at a time."""
    names, angles = arm.holdout.test, held_out_angles(photos.scene, arm.holdout)
    views, checksum, masked_views = [], hashlib.sha256(), 0
    progress("Scoring", 0, len(names))
    with Background() as saving:
        for rank, name in enumerate(names):
            scores, render, photo, mask = score_view(model, photos, name, scorer)
            if folder is not None:
                saving.start(partial(folder.save_view, name, render.pixels, photo))
            checksum.update(photo.tobytes())
            if mask is not None:
                checksum.update(mask.tobytes())
                masked_views += 1
            views.append(view_scores(name, scores, angles, rank, _uncovered(render.alpha, mask)))
            progress("Scoring", rank + 1, len(names))

    warnings = [*photos.warnings, *provenance.warnings]
    # Saved renders have no back end, and none of a training view.
    if failure := model.backend and why_failed(model, photos, arm.holdout.train):
        warnings.insert(0, f"The {arm.name} arm's training failed: {failure}")
        log.warning("%s", warnings[0])
    result = Result(
        **dict(scorer.record),
        arm=arm.name,
        mean=mean_scores(views),
        views=tuple(views),
        method=provenance.method,
        sh_degree=model.sh_degree,
        conventions=model.conventions,
        photos=PhotoRecord(
            **photos.settings.model_dump(),
            folder=photos.folder,
            sizes=tuple(sorted({(at.width, at.height) for at in map(photos.camera, names)})),
            sha256=checksum.hexdigest(),
            capture_sha256=photos.capture_sha256,
            masked_views=masked_views,
        ),
        cameras_sha256=cameras_sha256(photos.scene),
        points=points_record(photos.scene, arm.holdout, provenance.points),
        holdout_verified=provenance.verified,
        environment=environment_of(model.backend, scorer.device.type),
        split=arm.split,
        selection=arm.selection,
        training_failed=bool(failure),
        warnings=kept_warnings(photos.scene, *warnings),
    )
    if folder is not None:
        result.save(folder.result)
    return result


def kept_warnings(scene: Scene, *warnings: str) -> tuple[str, ...]:
    """Each once, and without the place where the scene lies, since reports are passed on."""
    place = f"{scene.root.parent}{os.sep}" if scene.root.parent.name else ""
    return tuple(dict.fromkeys(warning.replace(place, "") for warning in warnings))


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


def environment_of(backend: Backend | None, device: str) -> Environment:
    if backend is None:
        return Environment(backend=None, device=device, versions=versions())
    more = ["gsplat"] if backend.name == "gsplat" else []
    return Environment(backend=backend.name, device=backend.device_name, versions=versions(*more))


def versions(*more: str) -> dict[str, str]:
    packages = {name: version(name) for name in (*PACKAGES, *more)}
    return {"python": platform.python_version()} | packages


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
