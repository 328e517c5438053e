"""Doing a job. A process keeps its scene, photos, back end and scorer for the next."""

from contextlib import suppress
from functools import lru_cache, partial

import torch

from viewgap.evaluation.arm import Target
from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.protocol.points import PointsPolicy
from viewgap.results.ownership import InUse, locked
from viewgap.results.records import Result
from viewgap.scene.load import load_scene
from viewgap.scene.model import Pixels, Scene
from viewgap.scene.photos import Photos
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import PhotoSettings
from viewgap.splats.backends import choose_backend
from viewgap.study.describe import scene_sha256
from viewgap.study.job import Accepts, Job, SceneAddress
from viewgap.study.role import Role
from viewgap.study.stages import Stages
from viewgap.study.trainers import make_trainer

KEPT_BYTES = 2**30

_backend = lru_cache(1)(choose_backend)


def run_job(job: Job, scoring: Scoring, keep_model: bool, wait: bool, progress: Progress) -> None:
    """Do what the folder lacks. Without `wait`, a job that another process has is left alone."""
    with suppress(InUse), locked(job.folder.path, wait):
        trainer = make_trainer(job.options)
        if trainer.rasterises:
            trainer.backend = _backend(job.options.backend)
        scorer = _scorer(scoring, trainer.device)
        accepts = partial(stands, scorer)
        for role in job.lacking(accepts):
            into = job.folder.scores(role.name)
            if _copied(job, role, accepts):
                continue
            scene, photos = _opened(job.scene, job.options.photos, job.options.points)
            target = Target(scene, photos, role.split, role.arm, job.options.points, role.selection)
            stages = Stages(target, trainer, job.folder.model)
            stages.check_saved_model()
            into.result.unlink(missing_ok=True)
            stages.run(scorer, progress, into)
        if not keep_model:
            job.folder.drop_model()


def stands(scorer: Scorer, result: Result) -> bool:
    """Whether a result needs no new scoring. A score stays when its network has gone."""
    return scorer.agrees_with(result.model_copy(update=dict.fromkeys(unavailable(scorer))))


def unavailable(scorer: Scorer) -> list[str]:
    """The metrics that were asked for, and whose network could not be had."""
    records = {name: scorer.proxies.record(name) for name in scorer.proxies.networks}
    lpips = ["lpips"] if "lpips" in scorer.asked.metrics and scorer.lpips is None else []
    return lpips + [name for name, record in records.items() if record is None]


def _copied(job: Job, role: Role, accepts: Accepts) -> bool:
    """Roles that score the same views have the same scores, which then need no model."""
    for source, result in job.folder.results():
        if result.holdout == role.holdout and accepts(result):
            labels = {"split": role.split, "arm": role.arm, "selection": role.selection}
            job.folder.scores(role.name).save_copy(result.model_copy(update=labels), source)
            return True
    return False


@lru_cache(1)
def _scorer(scoring: Scoring, device: torch.device) -> Scorer:
    return Scorer(scoring, device, silent)


@lru_cache(1)
def _opened(
    address: SceneAddress, settings: PhotoSettings, points: PointsPolicy
) -> tuple[Scene, Photos]:
    scene = load_scene(address.path, address.images)
    photos = _KeptPhotos(scene, settings)
    if scene_sha256(scene, photos, points) != address.sha256:
        raise ViewgapError(f"{address.path} has changed since the study began. Start it again.")
    return scene, photos


class _KeptPhotos(Photos):
    """Decoding a scene's photos can take as long as a short job."""

    def __init__(self, scene: Scene, settings: PhotoSettings) -> None:
        super().__init__(scene, settings)
        self._kept: dict[str, Pixels] = {}
        self._room = KEPT_BYTES

    def load(self, name: str) -> Pixels:
        if name not in self._kept:
            pixels = super().load(name)
            if pixels.nbytes > self._room:
                return pixels
            self._kept[name] = pixels
            self._room -= pixels.nbytes
        # A copy, since a method may write into what it is given.
        return self._kept[name].copy()
