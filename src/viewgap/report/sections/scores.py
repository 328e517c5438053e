"""The main table."""

from collections.abc import Sequence

from viewgap.analysis.gap import Gap
from viewgap.analysis.grid import Grid
from viewgap.report.formats import COLUMNS, footnotes
from viewgap.report.table import Field, Section, subject_table
from viewgap.results.records import Scores


def gaps(found: Sequence[Gap], grid: Grid) -> Section:
    fields = [Field("Seeds", "d", quiet=all(len(gap.seeds) == 1 for gap in found))]
    for column in COLUMNS:
        style = f"z.{column.digits}f"
        fields += [Field(arm, style, column.heading) for arm in ("interp", "extrap")]
        fields.append(Field("gap", "+" + style, column.heading, strong=True))
    rows = (
        (gap, [len(gap.seeds), *(c.value(s) for c in COLUMNS for s in _arms(gap))]) for gap in found
    )
    notes = [
        "A positive gap means that extrap is worse. Scores are means over views, then over seeds.",
        "No interval is given over views: neighbouring photos are not independent.",
        *_caveats(grid),
        *footnotes(*(gap.gap for gap in found)),
    ]
    return Section("Scores", "", [subject_table("gaps", "The gap", fields, rows, notes)])


def _arms(gap: Gap) -> tuple[Scores, Scores, Scores]:
    return gap.interp, gap.extrap, gap.gap


def _caveats(grid: Grid) -> list[str]:
    notes = []
    one = {
        "seed": all(len(cell.pairs) == 1 for cell in grid.cells),
        "sector": len({cell.setup for cell in grid.cells}) == len(grid.cells),
    }
    if any(len(cell.pairs) > 1 and None in cell.gap.seeds for cell in grid.cells):
        notes.append("Models that share a name and record no seed are taken for seeds of it.")
    lacking = [name for name, only in one.items() if only]
    if not lacking:
        return notes
    over = " or ".join(f"{name}s" for name in lacking)
    return [
        *notes,
        f"With one {' and one '.join(lacking)}, the spread over {over} is not measured.",
    ]
