"""The gap over a whole capture, each photo against itself. This goes beyond the paper.

There is no interval over photos or folds: neighbours are not independent.
"""

from collections.abc import Sequence
from itertools import chain

from viewgap.analysis.fold_sets import FoldSet
from viewgap.analysis.gap import arm_means, score_gap
from viewgap.analysis.grid import Grid
from viewgap.analysis.replicates import Subject, about
from viewgap.analysis.statistics import complete, groups, interval, mean, spread
from viewgap.protocol.holdout import ARMS, ArmName
from viewgap.results.records import Scores, ViewScores
from viewgap.spec.files import Record


class PairedView(Record):
    name: str
    fold: int
    """The one whose extrap arm scored it."""
    gap: float | None
    """In PSNR, as a mean over seeds."""


class FoldGap(Subject):
    paired_views: int
    interp: Scores
    extrap: Scores
    gap: Scores
    """Each photo counts once. Over scenes, each scene does."""
    positive: int | None
    """The photos on which extrap has the lower PSNR."""
    interval: tuple[float, float] | None = None
    """95%, for the mean PSNR gap over scenes like these. Only a row over scenes has one."""
    seeds: tuple[int | None, ...] = ()
    seed_sd: float | None = None
    """Of the PSNR gap."""
    by_fold: tuple[float | None, ...] = ()
    """The PSNR gap of the photos in each fold's sector."""
    views: tuple[PairedView, ...] = ()


def fold_gaps(grid: Grid) -> tuple[FoldGap, ...]:
    return tuple(row for rows in fold_series(grid) for row in rows)


def fold_series(grid: Grid) -> list[list[FoldGap]]:
    """For each variant, a row for each scene, and then their mean if there are several."""
    found = []
    for sets in groups(grid.folds, lambda cells: cells[0].variant):
        rows = [_of(cells) for cells in sets]
        found.append(rows if len(rows) == 1 else [*rows, _over(sets, rows)])
    return found


def _of(cells: FoldSet) -> FoldGap:
    interp, extrap = (_by_name(cells, arm) for arm in ARMS)
    sector = {name: i for i, cell in enumerate(cells) for name in cell.split.arms.extrap.test}
    by_seed = {
        name: [score_gap(*views).psnr for views in zip(interp[name], extrap[name], strict=True)]
        for name in sorted(sector)
    }
    views = [PairedView(name=n, fold=sector[n], gap=mean(gaps)) for n, gaps in by_seed.items()]
    seeds = complete(map(mean, zip(*by_seed.values(), strict=True)))
    gaps = complete(view.gap for view in views)
    return FoldGap(
        **about(cells),
        **arm_means([*chain(*interp.values())], [*chain(*extrap.values())]),
        paired_views=len(views),
        positive=None if gaps is None else sum(gap > 0 for gap in gaps),
        seeds=cells[0].gap.seeds,
        seed_sd=spread(seeds).sd if seeds else None,
        by_fold=tuple(mean(v.gap for v in views if v.fold == i) for i in range(len(cells))),
        views=tuple(views),
    )


def _over(sets: Sequence[FoldSet], rows: Sequence[FoldGap]) -> FoldGap:
    gaps = complete(row.gap.psnr for row in rows)
    return FoldGap(
        **about([cell for cells in sets for cell in cells]),
        **arm_means([row.interp for row in rows], [row.extrap for row in rows]),
        paired_views=sum(row.paired_views for row in rows),
        positive=None if gaps is None else sum(row.positive or 0 for row in rows),
        interval=interval(gaps) if gaps else None,
    )


def _by_name(cells: FoldSet, arm: ArmName) -> dict[str, list[ViewScores]]:
    """Each photo's scores, in order of seed."""
    views = (view for cell in cells for result in cell.results(arm) for view in result.views)
    return {seeds[0].name: seeds for seeds in groups(views, lambda view: view.name)}
