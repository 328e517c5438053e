"""Whether two methods find the same scenes hard to extrapolate in (Section 5.3)."""

from itertools import combinations

from viewgap.analysis.grid import Grid
from viewgap.analysis.statistics import FEWEST, correlation, correlation_test
from viewgap.analysis.subject import Subject, about
from viewgap.spec.files import Record


class GapCorrelation(Record):
    between: tuple[Subject, Subject]
    scenes: tuple[str, ...]
    pearson: float | None
    """Of the PSNR gaps."""
    p: float | None
    """Two-sided."""


def gap_correlations(grid: Grid) -> tuple[GapCorrelation, ...]:
    by_task = [
        {cell.task: (cell, gap) for cell in cells if (gap := cell.gap.gap.psnr) is not None}
        for cells in grid.series
    ]
    found = []
    for a, b in combinations(by_task, 2):
        tasks = [task for task in a if task in b]
        if len(tasks) < FEWEST:
            continue
        of = correlation([a[task][1] for task in tasks], [b[task][1] for task in tasks])
        first, second = (Subject(**about([each[task][0] for task in tasks])) for each in (a, b))
        found.append(
            GapCorrelation(
                between=(first, second),
                scenes=tuple(a[task][0].gap.scene for task in tasks),
                pearson=of.pearson,
                p=correlation_test(of),
            )
        )
    return tuple(found)
