"""Where the gap comes from: view-dependent colour (Section 5.2), and what training never saw."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from viewgap.analysis.grid import Grid
from viewgap.analysis.replicates import Replicates, Subject, about, each_and_all
from viewgap.analysis.statistics import complete, mean
from viewgap.protocol.holdout import ArmName
from viewgap.results.records import PointsRecord
from viewgap.spec.files import Record


class Decomposition(Subject):
    interp: tuple[float, ...]
    extrap: tuple[float, ...]
    """PSNR at SH degree 0, 1, ..."""
    diffuse_gap: float
    gap: float
    diffuse_share: float | None
    """None unless the gap is positive. Over scenes, the mean of their shares."""
    sh_hurts_extrap: int
    """The number of scenes whose extrap PSNR is lower at the top degree than at degree 0."""


def decompositions(grid: Grid) -> tuple[Decomposition, ...]:
    return tuple(
        _decomposition(cells)
        for series in grid.series
        for cells in each_and_all([cell for cell in series if _curves(cell)])
        if len({len(_curves(cell)) for cell in cells}) == 1
    )


def _curves(cell: Replicates) -> list[tuple[float, float]]:
    """Both arms' PSNR at each degree. Empty unless they have the same degrees, and several."""
    interp, extrap = (complete(arm.psnr_by_sh_degree) for arm in (cell.gap.interp, cell.gap.extrap))
    if not interp or not extrap or len(interp) != len(extrap) or len(interp) == 1:
        return []
    return list(zip(interp, extrap, strict=True))


def _decomposition(cells: Sequence[Replicates]) -> Decomposition:
    interp, extrap = np.array([_curves(cell) for cell in cells]).T
    diffuse, whole = (interp - extrap)[[0, -1]]
    return Decomposition(
        **about(cells),
        interp=tuple(map(fmean, interp)),
        extrap=tuple(map(fmean, extrap)),
        diffuse_gap=fmean(diffuse),
        gap=fmean(whole),
        diffuse_share=fmean(diffuse / whole) if (whole > 0).all() else None,
        sh_hurts_extrap=int((extrap[-1] < extrap[0]).sum()),
    )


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
        Support(
            **about(cell), interp=_arm_support(cell, "interp"), extrap=_arm_support(cell, "extrap")
        )
        for series in grid.series
        for cell in series
    )
    return tuple(each for each in found if (each.interp, each.extrap) != (nothing, nothing))


def _arm_support(cell: Replicates, arm: ArmName) -> ArmSupport:
    results = cell.results(arm)
    return ArmSupport(
        points=results[0].points,
        uncovered=mean(view.uncovered for result in results for view in result.views),
    )
