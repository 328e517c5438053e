"""Results arranged by scene, method and split. Every analysis is a function of this grid.

Analyses group cells only by the keys here, which is what keeps unlike scores apart.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from viewgap.analysis import labels
from viewgap.analysis.conditions import (
    PER_SCENE,
    SCORING,
    Conditions,
    mixable,
)
from viewgap.analysis.gap import Gap, Mark, marks_of, mean_of, score_gap
from viewgap.analysis.likeness import cell_of, independent, pair_conditions
from viewgap.analysis.pairing import Pair, groups, pair_up
from viewgap.protocol.holdout import ARMS, Arm, Split
from viewgap.results.finding import LeftOut, Missing, Stored
from viewgap.results.records import Result
from viewgap.spec.errors import ViewgapError

COPY = "copy"


@dataclass(frozen=True, eq=False)
class Cell:
    """One variant of a method on one split of a scene, with a pair of models for each seed."""

    gap: Gap
    pairs: tuple[Pair, ...]
    conditions: Conditions

    def results(self, arm: Arm) -> list[Result]:
        return [pair[arm].result for pair in self.pairs]

    @property
    def split(self) -> Split:
        return self.pairs[0].extrap.result.split

    @property
    def name(self) -> str:
        return self.pairs[0].extrap.result.method.name

    @cached_property
    def task(self) -> Hashable:
        """Equal where methods may be compared: one split, the same photos, scored one way."""
        return labels.split_key(self.split), tuple(self.conditions.get(key) for key in SCORING)

    @cached_property
    def setup(self) -> Hashable:
        """Equal where only the sector differs."""
        alike = frozenset(item for item in self.conditions.items() if item[0] != "pixels")
        # The rule's own sector would be an odd one among evenly spaced ones.
        sectors = labels.family(self.split), labels.position(self.split)[1:]
        return self.split.scene.fingerprint, self.name, sectors, alike

    @cached_property
    def variant(self) -> Hashable:
        """Equal where only the scene or the sector differs."""
        alike = frozenset(item for item in self.conditions.items() if item[0] not in PER_SCENE)
        return self.name, labels.family(self.split), alike


@dataclass(frozen=True, eq=False)
class Grid:
    cells: tuple[Cell, ...]
    left_out: tuple[LeftOut, ...]
    mixed: tuple[str, ...]
    """The conditions that the user lets differ."""
    missing: tuple[Missing, ...]

    @cached_property
    def series(self) -> list[list[Cell]]:
        """For each variant, a cell for each scene: the rule's own sector, else the first."""
        # A scene that was run in two ways has them in its label, so it counts once in a series.
        found = [
            [scene[0] for scene in groups(cells, lambda cell: cell.gap.scene)]
            for cells in groups(self.cells, lambda cell: (cell.variant, cell.gap.method))
        ]
        return sorted(found, key=lambda cells: (cells[0].name == COPY, -len(cells)))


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
    pairs, unpaired = pair_up(found, mixed)
    conditions = pair_conditions(pairs, mixed)
    splits = [pair.extrap.result.split for pair in pairs]
    scenes, sectors = labels.scene_labels(splits), labels.split_labels(splits)
    methods = labels.method_labels(conditions)

    cells, left_out = [], [*unread, *unpaired]
    for alike in groups(
        sorted(pairs, key=lambda pair: pair.seed or 0), partial(cell_of, conditions)
    ):
        kept, repeats = independent(alike)
        left_out += repeats
        split = kept[0].extrap.result.split
        interp, extrap = (mean_of([pair[arm].result.mean for pair in kept]) for arm in ARMS)
        gap = Gap(
            scene=scenes[split.scene.fingerprint],
            method=methods[kept[0]],
            split=sectors[labels.split_key(split)],
            marks=marks_of(pair[arm].result for pair in kept for arm in ARMS),
            seeds=tuple(pair.seed for pair in kept),
            interp=interp,
            extrap=extrap,
            gap=score_gap(interp, extrap),
        )
        cells.append(Cell(gap, tuple(kept), conditions[kept[0]]))
    return Grid(
        tuple(sorted(cells, key=_order)), tuple(left_out), tuple(sorted(set(mixed))), tuple(missing)
    )


def gaps(grid: Grid) -> tuple[Gap, ...]:
    return tuple(cell.gap for cell in grid.cells)


def marks_in(cells: Iterable[Cell]) -> tuple[Mark, ...]:
    return tuple(sorted({mark for cell in cells for mark in cell.gap.marks}))


def _order(cell: Cell) -> tuple[str, tuple[int, ...], str, bool, str]:
    gap = cell.gap
    return gap.scene, labels.position(cell.split), gap.split, cell.name == COPY, gap.method
