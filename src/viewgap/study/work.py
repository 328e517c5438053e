"""A job as a worker does it."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import torch

from viewgap.evaluation.scorer import Scorer, scoring_device
from viewgap.methods.registry import make_method
from viewgap.metrics.scoring import Scoring
from viewgap.results.ownership import InUse
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.splats.backends import choose_backend
from viewgap.study.executors.task import Rest
from viewgap.study.job import SceneJob, Tools


@dataclass(frozen=True)
class Work:
    job: SceneJob
    backend: str
    scoring: Scoring
    keep_model: bool
    wait: bool
    """Without it, a job that another process has is left alone."""

    def whole(self, progress: Progress) -> None:
        with suppress(InUse), self.job.folder.lock(self.wait):
            tools, scorer = self._started()
            if self.wait:
                self.job.clear_outdated(scorer.record)
            self.job.run(tools, scorer, progress)
            self._tidy()

    def ahead(self, progress: Progress) -> Rest | None:
        """Train, and return what saves and scores the model."""
        with suppress(InUse), ExitStack() as lock:
            lock.enter_context(self.job.lock())
            tools, scorer = self._started()
            # The next job may open another scene meanwhile.
            self.job.open_photos = cache(self.job.open_photos)
            if self.job.train_ahead(tools, progress):
                return partial(self._rest, tools, scorer, lock.pop_all())
        return None

    def _rest(self, tools: Tools, scorer: Scorer, lock: ExitStack) -> None:
        with lock:
            self.job.run_apart(tools, scorer)
            self._tidy()

    def _started(self) -> tuple[Tools, Scorer]:
        job, method = self.job, make_method(self.job.asked)
        if (method.code_sha256, method.settings) != (job.inputs.code_sha256, job.wanted.settings):
            raise ViewgapError("The method's code has changed since the study began. Start again.")
        backend = _backend(job.inputs.backend) if job.inputs.backend else None
        return Tools(method, backend), _scorer(self.scoring, scoring_device(backend, self.backend))

    def _tidy(self) -> None:
        if not self.keep_model:
            self.job.folder.drop_model()


_backend = lru_cache(1)(choose_backend)


@lru_cache(1)
def _scorer(scoring: Scoring, device: torch.device) -> Scorer:
    return Scorer(scoring, device, silent)
