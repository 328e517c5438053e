"""How much the gap moves when only the seed of training changes (Appendix B)."""

from viewgap.analysis.cell import Cell
from viewgap.analysis.gap import score_gap
from viewgap.analysis.grid import Grid
from viewgap.analysis.statistics import Spread, complete, interval, ratio, spread
from viewgap.analysis.subject import Subject, about
from viewgap.spec.settings import METRICS, Metric


class SeedSpread(Subject):
    metric: Metric
    gap: Spread
    interval: tuple[float, float] | None
    """95%, for the mean gap over seeds on these very views. It says nothing of other views."""
    gap_to_noise: float | None


def seed_spreads(grid: Grid) -> tuple[SeedSpread, ...]:
    return tuple(
        SeedSpread(
            **about(cell),
            metric=metric,
            gap=(gap := spread(gaps)),
            interval=interval(gaps),
            gap_to_noise=ratio(gap.mean, gap.sd),
        )
        for metric in METRICS
        for cell in grid.cells
        if len(cell.pairs) > 1 and (gaps := gaps_by_seed(cell, metric))
    )


def gaps_by_seed(cell: Cell, metric: Metric) -> list[float] | None:
    gaps = (score_gap(pair.interp.result.mean, pair.extrap.result.mean) for pair in cell.pairs)
    return complete(getattr(gap, metric) for gap in gaps)
