"""What training never saw: points that only held-out photos support, and pixels left bare."""

from viewgap.analysis.cell import Cell
from viewgap.analysis.grid import Grid
from viewgap.analysis.statistics import mean
from viewgap.analysis.subject import Subject, about
from viewgap.protocol.holdout import Arm
from viewgap.results.records import PointsRecord
from viewgap.spec.files import Record


class ArmSupport(Record):
    points: PointsRecord | None
    uncovered: float | None
    """The mean share of a held-out view's pixels whose alpha is under one half."""


class Support(Subject):
    interp: ArmSupport
    extrap: ArmSupport


def support(grid: Grid) -> tuple[Support, ...]:
    nothing = ArmSupport(points=None, uncovered=None)
    found = (
        Support(**about(cell), interp=_of(cell, "interp"), extrap=_of(cell, "extrap"))
        for series in grid.series
        for cell in series
    )
    return tuple(each for each in found if (each.interp, each.extrap) != (nothing, nothing))


def _of(cell: Cell, arm: Arm) -> ArmSupport:
    results = cell.results(arm)
    return ArmSupport(
        points=results[0].points,
        uncovered=mean(view.uncovered for result in results for view in result.views),
    )
