"""How much the gap moves when only the held-out sector changes (Table 4).

There is no interval: sectors of one capture adjoin, and share their interp arm.
"""

from viewgap.analysis.grid import Grid
from viewgap.analysis.grouping import groups
from viewgap.analysis.statistics import Spread, complete, spread
from viewgap.analysis.subject import Subject, about
from viewgap.spec.settings import METRICS, Metric


class SectorSpread(Subject):
    metric: Metric
    gap: Spread
    """Each sector counts once, with its mean over seeds."""
    positive: int


def sector_spreads(grid: Grid) -> tuple[SectorSpread, ...]:
    return tuple(
        SectorSpread(
            **about(cells), metric=metric, gap=spread(gaps), positive=sum(gap > 0 for gap in gaps)
        )
        for metric in METRICS
        for cells in groups(grid.cells, lambda cell: (cell.setup, cell.gap.method))
        if len(cells) > 1 and (gaps := complete(getattr(cell.gap.gap, metric) for cell in cells))
    )
