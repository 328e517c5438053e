"""The gap in words."""

from collections.abc import Sequence
from statistics import fmean

from viewgap.analysis.grid import COPY, Cell, Grid, marks_in
from viewgap.analysis.statistics import complete
from viewgap.report.formats import COLUMNS, Column, counted, marked

INTERP = "evenly held-out views"
EXTRAP = {"holdout": "the listed views", "segment": "a held-out stretch of the path"}


def finding(grid: Grid) -> str:
    """One sentence, about the first metric that has a gap throughout.

    It takes means over seeds and scenes, and gives a range over whatever else differs.
    """
    if not grid.cells:
        return "There is no gap to report: no two results make a pair."
    methods = [cells for cells in grid.series if cells[0].name != COPY] or grid.series
    cells = [cell for series in methods for cell in series]
    places = {EXTRAP.get(cell.split.rule.name, "a held-out sector") for cell in cells}
    extrap = places.pop() if len(places) == 1 else "the extrap arm's views"
    for column in COLUMNS:
        gaps = [complete(column.value(cell.gap.gap) for cell in series) for series in methods]
        if means := [fmean(each) for each in gaps if each] if all(gaps) else None:
            sentence = _change(column, min(means), max(means), extrap) + _scope(methods)
            return marked(sentence + ".", marks_in(cells))
    return "There is no gap to report: no metric has a value in every arm."


def _change(column: Column, least: float, most: float, extrap: str) -> str:
    least, most = round(least, column.digits), round(most, column.digits)
    if least == most == 0:
        within = column.amount(10**-column.digits)
        return f"{column.label} is the same on {extrap} as on {INTERP}, to within {within}"
    if least < 0 < most:
        change = f"from {column.amount(-least)} better to {column.amount(most)} worse"
    else:
        low, high = sorted((abs(least), abs(most)))
        start = "" if low == high else f"{low:.{column.digits}f} to "
        change = f"{start}{column.amount(high)} {'worse' if most > 0 else 'better'}"
    return f"{column.label} is {change} on {extrap} than on {INTERP}"


def _scope(methods: Sequence[Sequence[Cell]]) -> str:
    counts = {len(cells) for cells in methods}
    over = "scenes" if len(counts) > 1 else counted(max(counts), "scene")
    average = "" if counts == {1} else f", on average over {over}"
    if len(methods) == 1:
        return average
    names = {cells[0].name for cells in methods}
    return f"{average}, depending on the {'method' if len(names) == len(methods) else 'set-up'}"
