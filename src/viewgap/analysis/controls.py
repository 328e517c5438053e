"""What else could explain a gap: harder photos (Appendix G), or neighbours alike (Appendix H)."""

from collections.abc import Sequence

from viewgap.analysis.examples import shared_views
from viewgap.analysis.gap import COPY, Gap, mean_of, score_gap
from viewgap.analysis.grid import Grid
from viewgap.analysis.replicates import Replicates, Subject, about, each_and_all
from viewgap.results.records import Scores


class SameImage(Subject):
    shared: int
    gap: Scores
    """Each photo counts once, with its mean over seeds."""
    positive: int | None
    """The photos on which extrap has the lower PSNR."""


def same_image(grid: Grid) -> tuple[SameImage, ...]:
    sharing = ([cell for cell in series if _gaps(cell)] for series in grid.series)
    return tuple(_control(cells) for series in sharing for cells in each_and_all(series))


def _gaps(cell: Replicates) -> list[Scores]:
    by_seed = (shared_views(pair.interp.result, pair.extrap.result) for pair in cell.pairs)
    return [mean_of([score_gap(*views) for views in photo]) for photo in zip(*by_seed, strict=True)]


def _control(cells: Sequence[Replicates]) -> SameImage:
    gaps = [gap for cell in cells for gap in _gaps(cell)]
    gap = mean_of(gaps)
    positive = None if gap.psnr is None else sum((each.psnr or 0) > 0 for each in gaps)
    return SameImage(**about(cells), shared=len(gaps), gap=gap, positive=positive)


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
