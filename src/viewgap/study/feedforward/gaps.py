"""From cases' scores to gaps: means over targets, then over seeds, then over scenes."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import pstdev

from viewgap.analysis.gap import mean_of, score_gap
from viewgap.datasets.published import InDomain, published
from viewgap.study.feedforward.case import Case
from viewgap.study.feedforward.records import CaseScores, Means, SceneGap, SeedGap, Setup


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
    interp, extrap = mean_of([p.interp for p in parts]), mean_of([p.extrap for p in parts])
    return Means(interp=interp, extrap=extrap, gap=score_gap(interp, extrap))


def published_mean(setup: Setup) -> InDomain | None:
    rows = published().in_domain if setup.source == "chunks" else ()
    return next((row for row in rows if row.method == setup.method), None)


def _seed_gap(outcome: Outcome) -> SeedGap:
    interp, extrap = mean_of(outcome.scores.interp), mean_of(outcome.scores.extrap)
    return SeedGap(
        interp=interp,
        extrap=extrap,
        gap=score_gap(interp, extrap),
        context_seed=outcome.case.seed,
        context=outcome.case.choice.context,
    )
