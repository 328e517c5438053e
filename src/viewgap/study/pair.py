"""`run`: a study of two jobs, one for each arm of a matched pair."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from viewgap.analysis.gap import gap_of
from viewgap.evaluation.arm import Target
from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.methods.base import Method
from viewgap.methods.registry import make_method
from viewgap.protocol.holdout import ARMS, Split
from viewgap.report.page import write_report
from viewgap.results.folder import RunFolder
from viewgap.results.run import RunRecord
from viewgap.scene.model import Points, Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.spec.settings import MethodSettings
from viewgap.splats.backend import Backend
from viewgap.splats.backends import choose_backend
from viewgap.study.job import Job
from viewgap.study.summary import Summary

log = logging.getLogger(__name__)


def run_pair(
    scene: Scene,
    photos: Photos,
    split: Split,
    settings: MethodSettings,
    backend_name: str,
    scoring: Scoring,
    folder: RunFolder,
    progress: Progress,
) -> Summary:
    """Check everything, then do whatever the folder still lacks."""
    method, backend = make_method(settings), choose_backend(backend_name)
    log.info("Checking %d photos", len(scene.names))
    photos.check(scene.names)
    record = _describe(scene, photos, split, settings, method, backend)
    with folder.claim():
        if folder.record.exists():
            _require_same_run(folder, record)
        split = _stored_split(folder, split)
        jobs = [
            Job(Target(scene, photos, split, arm), settings, method, backend, folder.arm(arm))
            for arm in ARMS
        ]
        if _complete(jobs, scoring):
            log.info("Both arms are already finished in %s", folder.path)
            split.save(folder.split)
        else:
            scorer = Scorer(scoring, backend.device, progress)
            record.save(folder.record)
            split.save(folder.split)
            _finish(jobs, scorer, folder, progress)
        interp, extrap = (job.folder for job in jobs)
        gap = gap_of(interp.load(), extrap.load())
        write_report(folder.report, interp, extrap)
    return Summary(gaps=(gap,), report=str(folder.report.absolute()))


def _finish(jobs: Sequence[Job], scorer: Scorer, folder: RunFolder, progress: Progress) -> None:
    pending = [job for job in jobs if job.needs_scoring(scorer)]
    for job in pending:
        job.check_saved_model()
    # All outdated scores go before any new ones come, so that no kill leaves one of each.
    folder.report.unlink(missing_ok=True)
    for job in pending:
        job.folder.drop_result()
    for job in jobs:
        if job in pending:
            job.run(scorer, progress)
        else:
            log.info("%s: already finished", job.target.arm)


def _complete(jobs: Sequence[Job], asked: Scoring) -> bool:
    """Whether both arms have all that is asked for. Their LPIPS then needs no weights to stay."""
    interp, extrap = (job.folder.finished() for job in jobs)
    if interp is None or extrap is None:
        return False
    if "lpips" in asked.metrics and (
        asked.lpips_weights is not None or interp.lpips is None or interp.lpips != extrap.lpips
    ):
        return False
    wanted = (asked.profile.name, asked.metrics)
    return all((result.profile, result.metrics) == wanted for result in (interp, extrap))


def _require_same_run(folder: RunFolder, record: RunRecord) -> None:
    if differences := RunRecord.load(folder.record).differences(record):
        raise ViewgapError(
            f"{folder.path} holds a different run: {'; '.join(differences)}. "
            "Repeat the earlier command to resume it, or choose another output folder."
        )


def _stored_split(folder: RunFolder, split: Split) -> Split:
    """The same arms under the scene's earlier name, which the finished results carry."""
    stored = Split.load(folder.split) if folder.split.exists() else split
    return stored if (stored.arms, stored.centres) == (split.arms, split.centres) else split


def _describe(
    scene: Scene,
    photos: Photos,
    split: Split,
    settings: MethodSettings,
    method: Method,
    backend: Backend,
) -> RunRecord:
    return RunRecord(
        scene=split.scene,
        cameras_sha256=_cameras_sha256(scene),
        arms_sha256=split.arms.digest(),
        photo_folder=photos.folder,
        photo_settings=photos.settings,
        photos_sha256=photos.digest(scene.names),
        points_sha256=None if scene.points is None else _points_sha256(scene.points),
        method=settings.name,
        seed=settings.seed,
        method_settings=method.settings,
        backend=backend.name,
    )


def _cameras_sha256(scene: Scene) -> str:
    checksum = hashlib.sha256()
    for view in scene.views:
        numbers = np.hstack([np.ravel(value) for value in astuple(view.camera)])
        # In float32, since another machine may compute a pose's last digits differently.
        checksum.update(numbers.astype(np.float32).tobytes() + repr(view.lens).encode())
    return checksum.hexdigest()


def _points_sha256(points: Points) -> str:
    return hashlib.sha256(points.positions.tobytes() + points.colours.tobytes()).hexdigest()
