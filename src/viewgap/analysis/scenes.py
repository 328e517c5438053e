"""Each method's mean gap over scenes, and whether chance explains it (Tables 3, 6 and 8)."""

from collections.abc import Sequence
from statistics import fmean

from viewgap.analysis import statistics
from viewgap.analysis.cell import Cell
from viewgap.analysis.grid import Grid
from viewgap.analysis.seeds import gaps_by_seed
from viewgap.analysis.statistics import Spread, complete, spread
from viewgap.analysis.subject import Subject, about
from viewgap.spec.settings import METRICS, Metric


class AcrossScenes(Subject):
    metric: Metric
    interp: float
    extrap: float
    gap: Spread
    """Each scene counts once: one sector, with its mean over seeds."""
    positive: int
    interval: tuple[float, float] | None
    """95%, for the mean gap over scenes like these."""
    sign_test_p: float | None
    """One-sided, against no tendency for extrap to be worse."""
    t_test_p: float | None
    """Paired and two-sided."""
    gap_to_noise: float | None
    """The mean gap over the mean spread of seeds, if every scene has several seeds."""


def across_scenes(grid: Grid) -> tuple[AcrossScenes, ...]:
    return tuple(
        _summary(cells, metric, gaps)
        for metric in METRICS
        for cells in grid.series
        if len(cells) > 1 and (gaps := complete(getattr(cell.gap.gap, metric) for cell in cells))
    )


def _summary(cells: Sequence[Cell], metric: Metric, gaps: Sequence[float]) -> AcrossScenes:
    by_seed = (gaps_by_seed(cell, metric) for cell in cells)
    noise = statistics.mean(spread(each).sd if each else None for each in by_seed)
    return AcrossScenes(
        **about(cells),
        metric=metric,
        interp=fmean(getattr(cell.gap.interp, metric) for cell in cells),
        extrap=fmean(getattr(cell.gap.extrap, metric) for cell in cells),
        gap=spread(gaps),
        positive=sum(gap > 0 for gap in gaps),
        interval=statistics.interval(gaps),
        sign_test_p=statistics.sign_test(gaps),
        t_test_p=statistics.t_test(gaps),
        gap_to_noise=statistics.ratio(fmean(gaps), noise),
    )
