"""Render and score whatever the folder still lacks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from viewgap.evaluation.scorer import Scorer, Scoring
from viewgap.methods.base import TrainingView
from viewgap.methods.plugin import Task
from viewgap.methods.renders import save_renders
from viewgap.spec.progress import Progress, silent
from viewgap.study.feedforward.case import Case
from viewgap.study.feedforward.folder import FeedForwardFolder
from viewgap.study.feedforward.gaps import Outcome, means_of, published_mean, scene_gap
from viewgap.study.feedforward.predictors import Predictor
from viewgap.study.feedforward.records import FeedForwardSummary, Setup, Skipped
from viewgap.study.feedforward.scoring import scores_of, scoring_of

BATCH_FRAMES = 2000
"""About 400 MB of photos are held at a time, and a model is started once for them."""


class Source(Protocol):
    skipped: Skipped

    def __iter__(self) -> Iterator[Case]: ...


@dataclass(frozen=True, eq=False)
class Runner:
    setup: Setup
    predictor: Predictor
    folder: FeedForwardFolder
    progress: Progress

    def run(self, source: Source, scoring: Scoring) -> FeedForwardSummary:
        scenes: defaultdict[str, list[Outcome]] = defaultdict(list)
        with self.folder.claim(self.setup):
            scorer = Scorer(scoring, self.predictor.device, self.progress)
            for batch in _batches(source):
                self._render(batch)
                for done, case in enumerate(batch):
                    self.progress("Scoring", done, len(batch), case.scene)
                    scores = scores_of(case, self.folder.case(case), scorer)
                    scenes[case.scene].append(Outcome(replace(case, frames={}), scores))
                self.progress("Scoring", len(batch), len(batch))
            gaps = [scene_gap(name, self.setup.method, found) for name, found in scenes.items()]
            summary = FeedForwardSummary(
                gaps=tuple(gaps),
                mean=means_of(gaps),
                published=published_mean(self.setup),
                dropped=sum(gap.dropped for gap in gaps),
                skipped=source.skipped,
                setup=self.setup,
                scoring=scoring_of(scorer),
            )
            summary.save(self.folder.summary)
        return summary

    def _render(self, batch: Sequence[Case]) -> None:
        for case in batch:
            self.folder.case(case).claim(case)
        cases = [case for case in batch if not self.folder.case(case).renders.exists()]
        if not cases:
            return
        tasks = [self._task(case, done, len(cases)) for done, case in enumerate(cases)]
        renderers = self.predictor.predict(tasks, self.folder.new_batch(), self.progress)
        for case, task, render in zip(cases, tasks, renderers, strict=True):
            save_renders(self.folder.case(case).renders, render, replace(task, progress=silent))
        self.progress("Rendering", len(cases), len(cases))

    def _task(self, case: Case, rank: int, count: int) -> Task:
        """All that a method gets. Sparse points come from every photo, so there are none."""

        def noted(task: str, done: int, total: int, note: str = "") -> None:
            self.progress("Rendering", rank, count, f"{case.scene}: {task} {done}/{total} {note}")

        context = {name: case.frames[name] for name in case.choice.context}
        return Task(
            views=tuple(
                TrainingView(name, frame.camera, frame.pixels.copy)
                for name, frame in context.items()
            ),
            points=None,
            background=self.setup.photos.background,
            targets=tuple(case.frames[name].camera for name in case.choice.targets),
            seed=self.setup.seed,
            work=self.folder.case(case).work,
            progress=noted,
        )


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
