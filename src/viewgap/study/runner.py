"""The one runner: it does what jobs' folders lack, here or on workers, and reports on them."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from statistics import fmean
from typing import TypeVar

from viewgap.analysis.grid import arrange
from viewgap.evaluation.scorer import Scorer, scoring_device
from viewgap.methods.plugin import PACKAGE
from viewgap.metrics.scoring import Scoring
from viewgap.report.findings import Report
from viewgap.report.output import PAGE, load_libraries, write_folder
from viewgap.results.ownership import InUse
from viewgap.results.records import ScoringRecord
from viewgap.results.search import Missing, find_results
from viewgap.spec.background import Background
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.study.executors import ExecutorSettings, Task, execute
from viewgap.study.explain import explain_jobs
from viewgap.study.job import Job, SceneJob, Tools
from viewgap.study.plan import Plan
from viewgap.study.reference import require_explicable
from viewgap.study.work import Work

log = logging.getLogger(__name__)

J = TypeVar("J", bound=Job)

OVERLAPPING = {"cuda"}
"""The back ends that leave the processor free while they train."""
MOST_WARNINGS = 10
UNFINISHED = "It ended without the scores that were asked for. Its log may say why."


def run_plan(
    plan: Plan,
    scoring: Scoring,
    progress: Progress,
    keep_models: bool = True,
    explain: bool = False,
) -> Report:
    """Check everything, do what is lacking, and report on the plan's jobs alone."""
    folder, jobs = plan.folder, plan.jobs
    here = None if plan.executor else plan.method_of(jobs[0].asked)
    backend = plan.backend if here and here.rasterises else None
    # For workers it is made here too, so that its weights are checked and downloaded once.
    scorer = Scorer(
        scoring, scoring_device(backend, plan.asked_backend if here else "cpu"), progress
    )
    if explain:
        for scene in plan.scenes:
            require_explicable(scene.scene, scoring)
    _require_sound(plan, scorer, keep_models)
    with folder.lock(wait=True) if plan.executor else nullcontext():
        for path, document in plan.unsaved.items():
            document.save(path)

    pending = pending_jobs(jobs, scorer.record)
    for job in () if keep_models else set(jobs) - set(pending):
        with suppress(InUse), job.lock():
            job.folder.drop_model()
    log.info("Jobs: %d, of which done: %d", len(jobs), len(jobs) - len(pending))
    _warn_of_unknown_code(set(jobs) - set(pending))
    failures: dict[SceneJob, str] = {}
    if here:
        if pending:
            (folder.path / PAGE).unlink(missing_ok=True)
        if _overlaps(plan, jobs[0]):
            _run_overlapped(pending, Tools(here, backend), scorer, progress)
        else:
            run_here(pending, Tools(here, backend), scorer, lambda _: progress)
    else:
        failures = _Workers(plan, scorer, keep_models, progress).finish(pending)

    missing = [
        Missing(label=job.label, reason=reason, log=str(job.folder.log))
        for job in jobs
        if (reason := failures.get(job))
    ]
    done = [job for job in jobs if job not in failures]
    if explain:
        missing += explain_jobs(plan, done, progress)
    results = [job.folder.scores(arm).path for job in done for arm in job.arms.values()]
    with folder.lock(wait=True) if plan.executor else nullcontext():
        grid = arrange(*find_results(results), missing=missing)
        return write_folder(folder.path, grid, progress, page_only=not folder.study.exists())


def run_here(
    jobs: Sequence[Job], tools: Tools, scorer: Scorer, progress_of: Callable[[int], Progress]
) -> None:
    """One after another in this process. The first to fail stops the rest."""
    for rank, job in enumerate(jobs):
        with job.lock():
            job.run(tools, scorer, progress_of(rank))


def _overlaps(plan: Plan, job: SceneJob) -> bool:
    """Whether it may be saved and scored while the next job trains."""
    return job.inputs.backend in OVERLAPPING and plan.method_of(job.asked).can_overlap


def _run_overlapped(
    jobs: Sequence[SceneJob], tools: Tools, scorer: Scorer, progress: Progress
) -> None:
    """As `run_here`, but a job is saved and scored while the next one trains."""

    def told(task: str, done: int, total: int, note: str = "") -> None:
        earlier.raise_if_failed()
        progress(task, done, total, note)

    def finish(job: SceneJob) -> None:
        job.run_apart(tools, scorer)
        load_libraries()

    with ExitStack() as locks, Background() as earlier:
        for job in jobs:
            locks.enter_context(job.lock())
            if job.train_ahead(tools, told) and job is not jobs[-1]:
                earlier.start(partial(finish, job))
            else:
                earlier.wait()
                job.run(tools, scorer, progress)


def pending_jobs(jobs: Iterable[J], scoring: ScoringRecord) -> list[J]:
    """Those with work to do. One that another process has is left as it is."""
    pending = []
    for job in jobs:
        try:
            with job.lock() if job.is_begun() else nullcontext():
                is_pending = job.clear_outdated(scoring)
        except InUse:
            is_pending = True
        pending += [job] if is_pending else []
    return pending


def _require_sound(plan: Plan, scorer: Scorer, keep_models: bool) -> None:
    """Whatever would stop a job must stop the plan before anything is changed."""
    lacking = {job for job in plan.jobs if job.lacking(scorer.record)}
    at_stake = lacking or any(job.model_folder.record.exists() for job in plan.jobs)
    if not keep_models and scorer.unavailable and at_stake:
        raise ViewgapError(
            f"With keep_models = false, adding {min(scorer.unavailable)} later would mean "
            "training everything again. Provide its weights, leave it out of metrics, or keep "
            "the models."
        )
    for scene, jobs in plan.scenes.items():
        if not lacking.isdisjoint(jobs):
            log.info("Checking the %d photos of %s", len(scene.scene.names), scene.scene.name)
            scene.photos.check(scene.scene.names)


def _warn_of_unknown_code(finished: Iterable[SceneJob]) -> None:
    plugins = (job for job in finished if PACKAGE in job.wanted.settings)
    results = (job.folder.scores(arm).load() for job in plugins for arm in job.arms.values())
    for name in sorted({result.method.name for result in results if result.method.inputs is None}):
        log.warning(
            "An earlier viewgap scored %s without recording its code. If that has changed since, "
            "choose another output folder.",
            name,
        )


class _Workers:
    """Runs jobs. Those that another process has are passed over, and waited for at the end."""

    def __init__(self, plan: Plan, scorer: Scorer, keep_models: bool, progress: Progress) -> None:
        self._plan, self._scorer, self._total = plan, scorer, len(plan.jobs)
        self._keep_models, self._progress = keep_models, progress
        self._failures: dict[SceneJob, str] = {}
        self._running: dict[int, float] = {}
        self._done = 0

    def finish(self, pending: Sequence[SceneJob]) -> dict[SceneJob, str]:
        """Returns why each failed job failed."""
        if not pending:
            return {}
        self._done = self._total - len(pending)
        self._show()
        if passed_over := self._execute(pending, wait=False):
            log.info("Waiting for the jobs that another process has: %d", len(passed_over))
        abandoned = []
        for job in passed_over:
            with job.folder.lock(wait=True):
                abandoned += self._unless_done(job)
            self._show()
        for job in self._execute(abandoned, wait=True):
            self._fail(job, UNFINISHED)
            self._show()
        return self._failures

    def _execute(self, jobs: Sequence[SceneJob], wait: bool) -> list[SceneJob]:
        """Returns those that neither failed nor are done."""
        executor, left = self._plan.executor or ExecutorSettings(), []
        tasks = [self._task(job, wait) for job in jobs]
        with closing(execute(tasks, executor, self._plan.folder.executor)) as events:
            for event in events:
                self._running[event.task] = event.fraction
                if event.state != "running":
                    del self._running[event.task]
                if event.state == "done":
                    left += self._unless_done(jobs[event.task])
                    load_libraries()
                elif event.state == "failed":
                    self._fail(jobs[event.task], event.error or UNFINISHED)
                self._show()
        return left

    def _task(self, job: SceneJob, wait: bool) -> Task:
        work = Work(job, self._plan.asked_backend, self._scorer.asked, self._keep_models, wait)
        ahead = work.ahead if not wait and _overlaps(self._plan, job) else None
        return Task(job.label, work.whole, job.folder.log, ahead)

    def _unless_done(self, job: SceneJob) -> list[SceneJob]:
        if job.lacking(self._scorer.record):
            return [job]
        self._done += 1
        return []

    def _fail(self, job: SceneJob, reason: str) -> None:
        self._failures[job] = reason
        if len(self._failures) <= MOST_WARNINGS:
            log.warning("Failed: %s. %s (log: %s)", job.label, reason, job.folder.log)

    def _show(self) -> None:
        running, failed = self._running, len(self._failures)
        share = f" at {fmean(running.values()):.0%}" if running else ""
        note = f"{self._done} done, {len(running)} running{share}, {failed} failed"
        self._progress("Jobs", self._done + failed, self._total, note)
