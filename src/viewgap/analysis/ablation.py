"""What a regulariser does to the extrap arm, against the same method without it (Table 16)."""

from collections.abc import Sequence

from viewgap.analysis.contrasts import Ablation
from viewgap.analysis.gap import mean_of, score_gap
from viewgap.analysis.grid import Grid
from viewgap.analysis.grouping import groups
from viewgap.analysis.statistics import complete, interval, spread
from viewgap.analysis.subject import Subject, about_runs
from viewgap.results.records import Scores


class Effect(Subject):
    baseline: str
    plain: Scores
    regularised: Scores
    """Each is the mean over all of its own seeds."""
    gain: Scores
    """Positive where the regulariser helps, in LPIPS too."""
    improved: int | None
    """The scenes whose PSNR it raises."""
    baseline_sd: float | None
    """For one scene, the standard deviation of the baseline's PSNR over seeds."""
    interval: tuple[float, float] | None
    """95%, for the mean gain in PSNR over scenes like these."""


def effects(grid: Grid) -> tuple[Effect, ...]:
    by_method = sorted(grid.ablations, key=lambda each: each.regularised.names.method)
    found = []
    for alike in groups(by_method, lambda each: (each.regularised.variant, each.plain.variant)):
        found += [_of([each]) for each in alike]
        if len({each.plain.names.scene for each in alike}) == len(alike) > 1:
            found.append(_of(alike))
    return tuple(found)


def _of(scenes: Sequence[Ablation]) -> Effect:
    plain = mean_of([each.plain.mean for each in scenes])
    regularised = mean_of([each.regularised.mean for each in scenes])
    gains = complete(score_gap(each.regularised.mean, each.plain.mean).psnr for each in scenes)
    seeds = complete(result.mean.psnr for result in scenes[0].plain.results)
    return Effect(
        **about_runs([runs for each in scenes for runs in each.runs]),
        baseline=scenes[0].plain.names.method,
        plain=plain,
        regularised=regularised,
        gain=score_gap(regularised, plain),
        improved=None if gains is None else sum(gain > 0 for gain in gains),
        baseline_sd=spread(seeds).sd if seeds and len(scenes) == 1 else None,
        interval=interval(gains) if gains else None,
    )
