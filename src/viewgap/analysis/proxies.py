"""Whether the gap reaches what other models make of a render (Appendix J, Table 15)."""

from collections.abc import Sequence
from statistics import fmean

from viewgap.analysis.grid import Grid
from viewgap.analysis.replicates import Replicates, Subject, about, each_and_all
from viewgap.analysis.statistics import mean
from viewgap.metrics.table import DOWNSTREAM_METRICS


class Downstream(Subject):
    score: str
    interp: float
    extrap: float
    change: float | None
    """From interp to extrap, as a share of interp. Over scenes, the mean of their shares."""
    worse: int
    """The scenes where extrap is worse."""


def downstream(grid: Grid) -> tuple[Downstream, ...]:
    return tuple(
        _of(cells, metric.name)
        for metric in DOWNSTREAM_METRICS
        for series in grid.series
        for cells in each_and_all([cell for cell in series if cell.gap.gap[metric] is not None])
    )


def _of(cells: Sequence[Replicates], score: str) -> Downstream:
    arms = [(getattr(cell.gap.interp, score), getattr(cell.gap.extrap, score)) for cell in cells]
    return Downstream(
        **about(cells),
        score=score,
        interp=fmean(interp for interp, _ in arms),
        extrap=fmean(extrap for _, extrap in arms),
        change=mean(extrap / interp - 1 if interp > 0 else None for interp, extrap in arms),
        worse=sum(getattr(cell.gap.gap, score) > 0 for cell in cells),
    )
