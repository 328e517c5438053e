"""The gap on the photos that both arms hold out, which rules out harder photos (Appendix G)."""

from collections.abc import Sequence

from viewgap.analysis.cell import Cell
from viewgap.analysis.examples import shared_views
from viewgap.analysis.gap import mean_of, score_gap
from viewgap.analysis.grid import Grid
from viewgap.analysis.subject import Subject, about
from viewgap.results.records import Scores


class SameImage(Subject):
    shared: int
    gap: Scores
    """Each photo counts once, with its mean over seeds."""
    positive: int | None
    """The photos on which extrap has the lower PSNR."""


def same_image(grid: Grid) -> tuple[SameImage, ...]:
    found = []
    for series in grid.series:
        each = {cell: gaps for cell in series if (gaps := _gaps(cell))}
        found += [_control([cell], gaps) for cell, gaps in each.items()]
        if len(each) > 1:
            found.append(_control(list(each), [gap for gaps in each.values() for gap in gaps]))
    return tuple(found)


def _gaps(cell: Cell) -> list[Scores]:
    by_seed = (shared_views(pair.interp.result, pair.extrap.result) for pair in cell.pairs)
    return [mean_of([score_gap(*views) for views in photo]) for photo in zip(*by_seed, strict=True)]


def _control(cells: Sequence[Cell], gaps: Sequence[Scores]) -> SameImage:
    gap = mean_of(gaps)
    positive = None if gap.psnr is None else sum((each.psnr or 0) > 0 for each in gaps)
    return SameImage(**about(cells), shared=len(gaps), gap=gap, positive=positive)
