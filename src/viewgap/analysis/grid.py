"""Results arranged by scene, method and split. Every analysis is a function of this grid.

Each kind of experiment has its own field, and analyses group cells only by the cells' keys.
That is what keeps unlike scores apart.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from viewgap.analysis import contrasts, labels
from viewgap.analysis.cell import Cell
from viewgap.analysis.conditions import mixable
from viewgap.analysis.contrasts import Ablation, Choices, Runs
from viewgap.analysis.fold_sets import FoldSet, fold_sets
from viewgap.analysis.gap import Gap, Mark, marks_of
from viewgap.analysis.grouping import groups
from viewgap.analysis.likeness import conditions_by_extrap, experiment_of, independent
from viewgap.analysis.pairing import pair_up, why_alone
from viewgap.protocol.holdout import ARMS
from viewgap.results.finding import LeftOut, Missing, Stored
from viewgap.spec.errors import ViewgapError

COPY = "copy"


@dataclass(frozen=True, eq=False)
class Grid:
    cells: tuple[Cell, ...]
    """Those with a gap of their own, which a fold has not."""
    folds: tuple[FoldSet, ...]
    ablations: tuple[Ablation, ...]
    choices: tuple[Choices, ...]
    left_out: tuple[LeftOut, ...]
    mixed: tuple[str, ...]
    """The conditions that the user lets differ."""
    missing: tuple[Missing, ...]

    @cached_property
    def series(self) -> list[list[Cell]]:
        """For each variant and sector, a cell for each scene.

        A scene is there with the rule's own sector, or else with its first. No series has both.
        """
        # A scene that was run in two ways has them in its label, so it counts once in a series.
        found = [
            alike
            for cells in groups(self.cells, lambda cell: (cell.variant, cell.gap.method))
            for alike in groups(
                (scene[0] for scene in groups(cells, lambda cell: cell.gap.scene)),
                lambda cell: labels.position(cell.split),
            )
        ]
        return sorted(found, key=lambda cells: (cells[0].name == COPY, -len(cells)))

    @cached_property
    def paired(self) -> list[Cell]:
        return [*self.cells, *(cell for cells in self.folds for cell in cells)]

    @cached_property
    def alone(self) -> list[Runs]:
        """What ablations and view selection use, but for runs that are wholly in pairs."""
        paired = {pair.extrap for cell in self.cells for pair in cell.pairs}
        used = [runs for each in self.ablations for runs in each.runs]
        used += [runs for each in self.choices for runs in each.runs]
        return [runs for runs in dict.fromkeys(used) if not paired.issuperset(runs.stored)]

    @cached_property
    def marks(self) -> tuple[Mark, ...]:
        alone = marks_of(result for runs in self.alone for result in runs.results)
        return tuple(sorted({*marks_in(self.paired), *alone}))


def arrange(
    found: Sequence[Stored],
    unread: Iterable[LeftOut] = (),
    mixed: Collection[str] = (),
    missing: Iterable[Missing] = (),
) -> Grid:
    known = mixable(stored.result for stored in found)
    if unknown := sorted(set(mixed).difference(known)):
        raise ViewgapError(
            f"--mix: these results have no {unknown[0]!r}. Choose from: {', '.join(known)}."
        )
    paired, left_out = _paired(found, mixed)
    cells = [cell for cell in paired if cell.split.rule.fold is None]
    folds, partial_folds = fold_sets(cell for cell in paired if cell.split.rule.fold is not None)
    runs = contrasts.extrap_runs(found, mixed)
    ablations, choices = contrasts.ablations(runs), contrasts.choices(runs)

    kept = [*cells, *(cell for each in folds for cell in each)]
    used = {pair[arm] for cell in kept for pair in cell.pairs for arm in ARMS}
    used |= {stored for each in ablations for runs in each.runs for stored in runs.stored}
    used |= {stored for each in choices for runs in each.runs for stored in runs.stored}
    reasons = {each.folder: each.reason for each in (*left_out, *partial_folds)}
    unused = [
        LeftOut(folder=path, reason=reasons.get(path) or why_alone(stored, found, mixed))
        for stored in found
        if stored not in used and (path := str(stored.folder.path))
    ]
    return Grid(
        cells=tuple(cells),
        folds=tuple(folds),
        ablations=tuple(ablations),
        choices=tuple(choices),
        left_out=(*unread, *unused),
        mixed=tuple(sorted(set(mixed))),
        missing=tuple(missing),
    )


def gaps(grid: Grid) -> tuple[Gap, ...]:
    return tuple(cell.gap for cell in grid.cells)


def marks_in(cells: Iterable[Cell]) -> tuple[Mark, ...]:
    return tuple(sorted({mark for cell in cells for mark in cell.gap.marks}))


def _paired(found: Sequence[Stored], mixed: Collection[str]) -> tuple[list[Cell], list[LeftOut]]:
    pairs, left_out = pair_up(found, mixed)
    conditions = conditions_by_extrap(((pair.interp, pair.extrap) for pair in pairs), mixed)
    names = labels.names_of(conditions, [stored.result.split for stored in found])
    cells = []
    by_seed = sorted(pairs, key=lambda pair: pair.seed or 0)
    for alike in groups(by_seed, lambda pair: experiment_of(conditions, pair.extrap)):
        kept, repeats = independent(alike)
        left_out += repeats
        cells.append(Cell(names[kept[0].extrap], tuple(kept), conditions[kept[0].extrap]))
    return sorted(cells, key=_order), left_out


def _order(cell: Cell) -> tuple[object, ...]:
    names, split = cell.names, cell.split
    # The standard count comes first, since a scene's first cell stands for it.
    count = not labels.has_standard_count(split), split.rule.name, labels.count_of(split)
    where = labels.position(split), count, names.split
    return names.scene, where, cell.name == COPY, names.method
