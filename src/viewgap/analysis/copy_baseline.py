"""A method's gap beside that of copying the nearest training photo (Appendix H)."""

from viewgap.analysis.gap import Gap
from viewgap.analysis.grid import COPY, Grid
from viewgap.analysis.subject import Subject, about
from viewgap.results.records import Scores


class CopyControl(Subject):
    gap: Scores
    baseline: Gap
    """Of the method `copy`, on the same split and photos."""


def copy_controls(grid: Grid) -> tuple[CopyControl, ...]:
    copies = {cell.task: cell for cell in grid.cells if cell.name == COPY}
    return tuple(
        CopyControl(**about(cell), gap=cell.gap.gap, baseline=copies[cell.task].gap)
        for cell in grid.cells
        if cell.name != COPY and cell.task in copies
    )
