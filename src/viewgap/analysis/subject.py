"""What a finding is about."""

from collections.abc import Sequence
from typing import TypedDict

from viewgap.analysis.cell import Cell
from viewgap.analysis.contrasts import Runs
from viewgap.analysis.gap import Mark, marks_of
from viewgap.analysis.grid import marks_in
from viewgap.analysis.labels import family
from viewgap.spec.files import Record


class Subject(Record):
    scene: str | None
    """None for a finding over several scenes."""
    scenes: tuple[str, ...]
    """Those that it covers."""
    method: str
    split: str
    marks: tuple[Mark, ...]


class _Fields(TypedDict):
    scene: str | None
    scenes: tuple[str, ...]
    method: str
    split: str
    marks: tuple[Mark, ...]


def about(cells: Cell | Sequence[Cell]) -> _Fields:
    """The fields of `Subject`, for one cell or for several of one method."""
    cells = [cells] if isinstance(cells, Cell) else cells
    gap, scenes = cells[0].gap, tuple(dict.fromkeys(cell.gap.scene for cell in cells))
    return _Fields(
        scene=gap.scene if len(scenes) == 1 else None,
        scenes=scenes,
        method=gap.method,
        split=gap.split if len({cell.gap.split for cell in cells}) == 1 else family(cells[0].split),
        marks=marks_in(cells),
    )


def about_runs(runs: Sequence[Runs]) -> _Fields:
    """The same for extrap results alone. The first names the method."""
    names, scenes = runs[0].names, tuple(dict.fromkeys(each.names.scene for each in runs))
    return _Fields(
        scene=names.scene if len(scenes) == 1 else None,
        scenes=scenes,
        method=names.method,
        split=names.split,
        marks=marks_of(result for each in runs for result in each.results),
    )
