"""`run`: a study of two jobs, one for each arm of a matched pair."""

import logging
from collections.abc import Sequence
from pathlib import Path

from viewgap.analysis.gap import gap_of
from viewgap.evaluation.arm import Target
from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.protocol.holdout import ARMS, Split
from viewgap.report.page import write_report
from viewgap.results.folder import ResultFolder, RunFolder
from viewgap.results.run import RunRecord
from viewgap.scene.model import Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import asked_proxies
from viewgap.spec.progress import Progress
from viewgap.study.describe import describe_run
from viewgap.study.options import TrainingOptions
from viewgap.study.stages import Stages
from viewgap.study.summary import Summary
from viewgap.study.trainers import make_trainer

log = logging.getLogger(__name__)


def run_pair(
    scene: Scene,
    split: Split,
    options: TrainingOptions,
    scoring: Scoring,
    folder: RunFolder,
    progress: Progress,
    make_scorer: type[Scorer] = Scorer,
) -> Summary:
    """Check everything, then do whatever the folder still lacks."""
    photos, trainer = Photos(scene, options.photos), make_trainer(options)
    log.info("Checking %d photos", len(scene.names))
    photos.check(scene.names)
    record = describe_run(scene, photos, split, trainer)
    with folder.claim():
        # Until there is work to keep, a mistyped command may be corrected in the same folder.
        if folder.record.exists() and any(_holds_work(folder.arm(arm)) for arm in ARMS):
            _require_same_run(folder, record)
        split = _stored_split(folder, split)
        jobs = [
            Stages(Target(scene, photos, split, arm, options.points), trainer, folder.arm(arm))
            for arm in ARMS
        ]
        if _complete(jobs, scoring):
            log.info("Both arms are already finished in %s", folder.path)
            split.save(folder.split)
        else:
            scorer = make_scorer(scoring, trainer.device, progress)
            record.save(folder.record)
            split.save(folder.split)
            _finish(jobs, scorer, folder, progress)
        interp, extrap = (job.folder for job in jobs)
        gap = gap_of(interp.load(), extrap.load())
        write_report(folder.report, interp, extrap)
    return Summary(gaps=(gap,), report=str(folder.report.absolute()))


def _finish(jobs: Sequence[Stages], scorer: Scorer, folder: RunFolder, progress: Progress) -> None:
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


def _complete(jobs: Sequence[Stages], asked: Scoring) -> bool:
    """Whether both arms have all that is asked for. Their LPIPS then needs no weights to stay."""
    interp, extrap = (job.folder.finished() for job in jobs)
    if interp is None or extrap is None:
        return False
    if "lpips" in asked.metrics and (
        asked.lpips_weights is not None or interp.lpips is None or interp.lpips != extrap.lpips
    ):
        return False
    proxies = asked_proxies(asked.metrics)
    if any(getattr(result, name) is None for name in proxies for result in (interp, extrap)):
        return False
    if any(Path(model).is_absolute() for model in proxies.values()):
        return False  # Other weights may be in that place by now.
    wanted = (asked.profile.name, asked.metrics)
    return all((result.profile, result.metrics) == wanted for result in (interp, extrap))


def _holds_work(folder: ResultFolder) -> bool:
    return folder.result.exists() or folder.trained.exists() or any(folder.work.glob("*"))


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
