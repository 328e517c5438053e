"""Methods in order of PSNR in each arm, and the pairs whose order the arms dispute (Table 3)."""

from collections.abc import Sequence
from itertools import combinations, product
from statistics import fmean

from viewgap.analysis.cell import Cell
from viewgap.analysis.gap import Mark
from viewgap.analysis.grid import COPY, Grid
from viewgap.analysis.grouping import groups
from viewgap.analysis.statistics import ROUNDING
from viewgap.analysis.subject import Subject, about
from viewgap.protocol.holdout import Arm
from viewgap.spec.files import Record


class Rank(Subject):
    interp: int
    extrap: int
    """1 is best. Equal scores share a rank."""


class Winner(Record):
    method: str
    marks: tuple[Mark, ...]
    lead: float
    """In dB, in the arm that it wins."""
    seeds: tuple[int | None, ...]


class Reversal(Record):
    scene: str
    split: str
    interp: Winner
    extrap: Winner
    single_seed: bool
    """Whether either method has one seed, or seeds that all score alike. Then it may be noise."""
    seed_agreement: float | None
    """Of all ways to pick a seed for each method, the share that show this reversal."""


def ranks(grid: Grid) -> tuple[Rank, ...]:
    def rank(cell: Cell, rivals: Sequence[Cell], arm: Arm) -> int:
        return 1 + sum(_lead(rival, cell, arm) > ROUNDING for rival in rivals)

    return tuple(
        Rank(**about(cell), interp=rank(cell, cells, "interp"), extrap=rank(cell, cells, "extrap"))
        for cells in _contests(grid)
        for cell in cells
    )


def reversals(grid: Grid) -> tuple[Reversal, ...]:
    return tuple(
        _reversal(a, b)
        for cells in _contests(grid)
        for two in combinations(cells, 2)
        for a, b in (two, two[::-1])
        if min(_lead(a, b, "interp"), _lead(b, a, "extrap")) > ROUNDING
    )


def _contests(grid: Grid) -> list[list[Cell]]:
    scored = (cell for cell in grid.cells if cell.name != COPY and cell.gap.gap.psnr is not None)
    return [cells for cells in groups(scored, lambda cell: cell.task) if len(cells) > 1]


def _lead(a: Cell, b: Cell, arm: Arm) -> float:
    return float(getattr(a.gap, arm).psnr - getattr(b.gap, arm).psnr)


def _reversal(a: Cell, b: Cell) -> Reversal:
    """`a` wins interp and `b` wins extrap."""

    def by_seed(cell: Cell) -> list[tuple[float, float]]:
        means = ((pair.interp.result.mean, pair.extrap.result.mean) for pair in cell.pairs)
        return [(i.psnr, e.psnr) for i, e in means if i.psnr is not None and e.psnr is not None]

    def winner(cell: Cell, lead: float) -> Winner:
        gap = cell.gap
        return Winner(method=gap.method, marks=gap.marks, lead=lead, seeds=gap.seeds)

    agree = [x[0] > y[0] and x[1] < y[1] for x, y in product(by_seed(a), by_seed(b))]
    return Reversal(
        scene=a.gap.scene,
        split=a.gap.split,
        interp=winner(a, _lead(a, b, "interp")),
        extrap=winner(b, _lead(b, a, "extrap")),
        single_seed=any(len(set(by_seed(cell))) == 1 for cell in (a, b)),
        seed_agreement=fmean(agree) if len(agree) > 1 else None,
    )
