"""`feedforward`: its cases go to the runner in batches. Means are over targets, seeds, scenes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import pstdev

from viewgap.analysis.gap import arm_means
from viewgap.datasets.published import InDomain, published
from viewgap.evaluation.scorer import Scorer
from viewgap.methods.base import Method
from viewgap.methods.feedforward.checkouts import MODELS
from viewgap.methods.feedforward.driver import Driver
from viewgap.methods.registry import make_method
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress, silent
from viewgap.spec.settings import MethodSettings
from viewgap.study.feedforward.captures import Captures
from viewgap.study.feedforward.case import Case
from viewgap.study.feedforward.clips import Clips
from viewgap.study.feedforward.folder import FeedForwardFolder
from viewgap.study.feedforward.job import CaseJob
from viewgap.study.feedforward.records import (
    CaseScores,
    FeedForwardSummary,
    Means,
    SceneGap,
    SeedGap,
    Setup,
)
from viewgap.study.job import Tools
from viewgap.study.runner import pending_jobs, run_here

BATCH_FRAMES = 2000
"""About 400 MB of photos are held at a time, and a model is started once for them."""


def two_view_method(asked: MethodSettings, backend: str) -> Method:
    """A feed-forward model, or any method of `run`'s."""
    if asked.command is not None or asked.name not in MODELS:
        return make_method(asked)
    if backend != "auto":
        raise ViewgapError(f"{asked.name} has a rasteriser of its own. Drop --backend.")
    return Driver(asked)


def run_cases(
    cases: Captures | Clips,
    setup: Setup,
    tools: Tools,
    scorer: Scorer,
    folder: FeedForwardFolder,
    progress: Progress,
) -> FeedForwardSummary:
    scenes: defaultdict[str, list[Outcome]] = defaultdict(list)
    with folder.claim(setup):
        for batch in _batches(cases):
            jobs = [CaseJob(case, setup, folder.case(case)) for case in batch]
            _finish(pending_jobs(jobs, scorer.record), tools, scorer, folder, progress)
            for job in jobs:
                scores = CaseScores.load(job.folder.scores)
                scenes[job.case.scene].append(Outcome(replace(job.case, frames={}), scores))
        gaps = [scene_gap(name, setup.method, found) for name, found in scenes.items()]
        summary = FeedForwardSummary(
            gaps=tuple(gaps),
            mean=means_of(gaps),
            published=published_mean(setup),
            dropped=sum(gap.dropped for gap in gaps),
            skipped=cases.skipped,
            setup=setup,
            scoring=scorer.record,
        )
        summary.save(folder.summary)
    return summary


def _finish(
    jobs: Sequence[CaseJob],
    tools: Tools,
    scorer: Scorer,
    folder: FeedForwardFolder,
    progress: Progress,
) -> None:
    def progress_of(rank: int) -> Progress:
        def noted(task: str, done: int, total: int, note: str = "") -> None:
            progress("Cases", rank, len(jobs), f"{jobs[rank].case.scene}: {task} {done}/{total}")

        progress("Cases", rank, len(jobs), jobs[rank].case.scene)
        return noted

    if unrendered := [job for job in jobs if not job.folder.renders.exists()]:
        fits = [job.given(job.photos.holdout, tools, silent) for job in unrendered]
        tools.method.prepare(fits, folder.new_batch(), progress)
    if jobs:
        run_here(jobs, tools, scorer, progress_of)
        progress("Cases", len(jobs), len(jobs))


def _batches(cases: Iterable[Case]) -> Iterator[list[Case]]:
    batch, frames = [], 0
    for case in cases:
        batch.append(case)
        frames += len(case.frames)
        if frames >= BATCH_FRAMES:
            yield batch
            batch, frames = [], 0
    if batch:
        yield batch


@dataclass(frozen=True, eq=False)
class Outcome:
    case: Case
    """Without its frames."""
    scores: CaseScores


def scene_gap(scene: str, method: str, outcomes: Sequence[Outcome]) -> SceneGap:
    seeds, first = [_seed_gap(outcome) for outcome in outcomes], outcomes[0].case
    gaps = [seed.gap.psnr for seed in seeds if seed.gap.psnr is not None]
    rows = published().feed_forward
    return SceneGap(
        **dict(means_of(seeds)),
        scene=scene,
        method=method,
        split=first.split,
        images=first.images,
        targets=len(first.choice.interp),
        dropped=sum(len(outcome.case.choice.dropped) for outcome in outcomes),
        scale=first.scale,
        psnr_gap_std=pstdev(gaps) if len(gaps) == len(seeds) > 1 else None,
        seeds=tuple(seeds),
        published=next((r for r in rows if (r.scene, r.method) == (first.benchmark, method)), None),
    )


def means_of(parts: Sequence[Means]) -> Means:
    return Means(**arm_means([p.interp for p in parts], [p.extrap for p in parts]))


def published_mean(setup: Setup) -> InDomain | None:
    rows = published().in_domain if setup.source == "chunks" else ()
    return next((row for row in rows if row.method == setup.method), None)


def _seed_gap(outcome: Outcome) -> SeedGap:
    case, means = outcome.case, arm_means(outcome.scores.interp, outcome.scores.extrap)
    return SeedGap(**means, context_seed=case.seed, context=case.choice.context)
