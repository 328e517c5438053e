"""Doing what a plan's folder still lacks, and reporting on the plan's jobs alone."""

import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from statistics import fmean

import torch

from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.report.findings import Report
from viewgap.report.folder import write_study
from viewgap.results.finding import Missing
from viewgap.results.ownership import InUse, locked
from viewgap.results.records import Result
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress
from viewgap.study.design import Design
from viewgap.study.executors import Task, execute
from viewgap.study.job import Accepts, Job
from viewgap.study.listing import JobList, ListedJob, State
from viewgap.study.plan import Plan
from viewgap.study.worker import run_job, stands, unavailable

log = logging.getLogger(__name__)

MOST_WARNINGS = 10
UNFINISHED = "It ended without the scores that were asked for. Its log may say why."


def list_jobs(plan: Plan, scoring: Scoring) -> JobList:
    """It loads no metric's weights, so it cannot see that they have changed."""

    def accepts(result: Result) -> bool:
        return (result.profile, result.metrics) == (scoring.profile.name, scoring.metrics)

    return JobList(
        jobs=tuple(
            ListedJob(
                id=job.key,
                scene=job.options.method.scene or "",
                method=job.options.method.name,
                seed=job.options.method.seed,
                experiments=tuple(plan.experiments[job.key]),
                roles=tuple(role.label for role in job.roles.values()),
                state=_state(job, accepts) if plan.folder.had(job.key) else "to train",
                folder=str(job.folder.path),
            )
            for job in plan.jobs
        )
    )


def run_plan(plan: Plan, design: Design, scoring: Scoring, progress: Progress) -> Report:
    # Made here first, so that its weights are checked and downloaded once.
    scorer = Scorer(scoring, torch.device("cpu"), progress)
    accepts = partial(stands, scorer)
    pending = [job for job in plan.jobs if job.lacking(accepts)]
    models_at_stake = pending or any(job.folder.model.trained.exists() for job in plan.jobs)
    if not design.keep_models and models_at_stake and (absent := unavailable(scorer)):
        raise ViewgapError(
            f"With keep_models = false, adding {absent[0]} later would mean training everything "
            "again. Provide its weights, leave it out of metrics, or keep the models."
        )
    keys = {job.key for job in pending}
    for source in plan.sources:
        if not keys.isdisjoint(source.jobs):
            scene = source.site.scene
            log.info("Checking the %d photos of %s", len(scene.names), scene.name)
            source.photos.check(scene.names)
    log.info("Jobs: %d, of which done: %d", len(plan.jobs), len(plan.jobs) - len(pending))

    plan.folder.claim()
    if not design.keep_models:
        _drop_models([job for job in plan.jobs if job.key not in keys])
    failures = _Round(plan, design, scoring, accepts, progress).finish(pending)
    missing = [
        Missing(label=job.label, reason=failures[job], log=str(job.folder.log))
        for job in pending
        if job in failures
    ]
    results = [
        job.folder.scores(name).path
        for job in plan.jobs
        if job not in failures
        for name in job.roles
    ]
    with plan.folder.reporting():
        return write_study(plan.folder.path, results, missing, progress)


def _state(job: Job, accepts: Accepts) -> State:
    if not (lacking := job.lacking(accepts)):
        return "done"
    if job.folder.model.trained.exists():
        return "to score"
    scored = [result.holdout for _, result in job.folder.results() if accepts(result)]
    return "to score" if all(role.holdout in scored for role in lacking) else "to train"


def _drop_models(finished: Sequence[Job]) -> None:
    for job in finished:
        if job.folder.model.path.exists():
            with suppress(InUse), locked(job.folder.path):
                job.folder.drop_model()


class _Round:
    """Runs jobs. Those that another process has are passed over, and waited for at the end."""

    def __init__(
        self, plan: Plan, design: Design, scoring: Scoring, accepts: Accepts, progress: Progress
    ) -> None:
        self._plan, self._design, self._scoring = plan, design, scoring
        self._accepts, self._progress = accepts, progress
        self._failures: dict[Job, str] = {}
        self._running: dict[int, float] = {}
        self._done = 0

    def finish(self, pending: Sequence[Job]) -> dict[Job, str]:
        """Returns why each failed job failed."""
        if not pending:
            return {}
        self._done = len(self._plan.jobs) - len(pending)
        self._show()
        if passed_over := self._execute(pending, wait=False):
            log.info("Waiting for the jobs that another process has: %d", len(passed_over))
        abandoned = []
        for job in passed_over:
            with locked(job.folder.path, wait=True):
                abandoned += self._unless_done(job)
            self._show()
        for job in self._execute(abandoned, wait=True):
            self._fail(job, UNFINISHED)
            self._show()
        return self._failures

    def _execute(self, jobs: Sequence[Job], wait: bool) -> list[Job]:
        """Returns those that neither failed nor are done."""
        keep, left = self._design.keep_models, []
        tasks = [
            Task(job.label, partial(run_job, job, self._scoring, keep, wait), job.folder.log)
            for job in jobs
        ]
        with closing(execute(tasks, self._design.executor, self._plan.folder.executor)) as events:
            for event in events:
                self._running[event.task] = event.fraction
                if event.state != "running":
                    del self._running[event.task]
                if event.state == "done":
                    left += self._unless_done(jobs[event.task])
                elif event.state == "failed":
                    self._fail(jobs[event.task], event.error or UNFINISHED)
                self._show()
        return left

    def _unless_done(self, job: Job) -> list[Job]:
        if job.lacking(self._accepts):
            return [job]
        self._done += 1
        return []

    def _fail(self, job: Job, reason: str) -> None:
        self._failures[job] = reason
        if len(self._failures) <= MOST_WARNINGS:
            log.warning("Failed: %s. %s (log: %s)", job.label, reason, job.folder.log)

    def _show(self) -> None:
        running, failed = self._running, len(self._failures)
        share = f" at {fmean(running.values()):.0%}" if running else ""
        note = f"{self._done} done, {len(running)} running{share}, {failed} failed"
        self._progress("Jobs", self._done + failed, len(self._plan.jobs), note)
