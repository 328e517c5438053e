"""Methods side by side on the same scenes: the main table, and what the headline is about."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from viewgap.analysis.folds import fold_series
from viewgap.analysis.gap import COPY, arm_means
from viewgap.analysis.grid import Grid
from viewgap.analysis.labels import family, has_standard_count, position
from viewgap.analysis.replicates import Replicates, Subject, about
from viewgap.analysis.statistics import groups
from viewgap.metrics.table import Metric
from viewgap.protocol.holdout import ArmName
from viewgap.results.identity import PER_SCENE, SCORING, Identity
from viewgap.results.records import Scores

Experiment = Literal["sector", "folds", "sectors"]
"""The rule's own sector, every photo once, or the mean of evenly spaced sectors."""


class MainRow(Subject):
    experiment: Experiment
    seeds: int | None
    """How many the scores are the mean of. None if its scenes or sectors differ in that."""
    interp: Scores
    extrap: Scores
    gap: Scores


@dataclass(frozen=True, eq=False)
class Entry:
    """One method on one scene, or its mean over several."""

    cells: Sequence[Replicates]
    row: MainRow

    @property
    def is_copy(self) -> bool:
        return self.cells[0].name == COPY

    @cached_property
    def place(self) -> Hashable:
        """Equal where methods may be compared."""
        return frozenset(cell.task for cell in self.cells)

    @property
    def scoring(self) -> Identity:
        """What scenes must share to be averaged."""
        identity = self.cells[0].identity
        return {key: identity[key] for key in SCORING if key in identity and key not in PER_SCENE}

    @property
    def precedence(self) -> tuple[bool, int]:
        kind = get_args(Experiment).index(self.row.experiment)
        return not has_standard_count(self.cells[0].split), kind


@dataclass(frozen=True, eq=False)
class Comparison:
    """Entries of one experiment, whose scenes were split by one rule and scored one way."""

    entries: Sequence[Entry]

    @cached_property
    def methods(self) -> list[dict[Hashable, Entry]]:
        """Each one's entries by place."""
        alike = groups(self.entries, lambda entry: entry.cells[0].variant)
        alike.sort(key=lambda each: (each[0].is_copy, each[0].row.method))
        return [{entry.place: entry for entry in each} for each in alike]

    @cached_property
    def covered(self) -> list[Hashable]:
        """The places that means are over: those that let the most entries be compared."""
        firsts = contenders([next(iter(each.values())) for each in self.methods])
        rivals = [each for each in self.methods if next(iter(each.values())) in firsts]
        options = [[place for place in rivals[0] if all(place in each for each in rivals)]]
        options += [list(each) for each in rivals]

        def size(places: Sequence[Hashable]) -> tuple[int, int]:
            methods = sum(each.keys() >= set(places) for each in rivals)
            return methods * len(places), methods

        return max(options, key=size)

    @cached_property
    def means(self) -> list[Entry]:
        """For each method that has every covered place."""
        whole = (each for each in self.methods if each.keys() >= set(self.covered))
        return [_mean([each[place] for place in self.covered]) for each in whole]

    @property
    def blocks(self) -> list[list[Entry]]:
        """The methods on each scene, and then their means if those are over several."""
        scenes = groups(self.entries, lambda entry: entry.place)
        return [*scenes, self.means] if len(self.covered) > 1 else scenes


def contenders(entries: Sequence[Entry]) -> list[Entry]:
    """Copying a photo is a control, and counts as a method only when it is alone."""
    return [entry for entry in entries if not entry.is_copy] or list(entries)


def best(entries: Sequence[Entry], arm: ArmName, metric: Metric) -> list[Entry]:
    """Those that score best to the digits that are shown. Empty unless several have a score."""
    sign = 1 if metric.higher_is_better else -1
    scores = {entry: getattr(entry.row, arm)[metric] for entry in contenders(entries)}
    known = {e: sign * round(s, metric.digits) for e, s in scores.items() if s is not None}
    return [e for e in known if known[e] == max(known.values())] if len(known) > 1 else []


def comparisons(entries: Sequence[Entry]) -> list[Comparison]:
    """Those of the experiment that takes precedence, the one with the most to compare first."""
    if not entries:
        return []
    first = min(entry.precedence for entry in contenders(entries))

    def kind(entry: Entry) -> Hashable:
        split = entry.cells[0].split
        return family(split), position(split)[1:], frozenset(entry.scoring.items())

    def size(of: Comparison) -> tuple[bool, int, bool]:
        rivals = contenders(of.means)
        is_paper = rivals[0].cells[0].split.rule.name == "paper"
        return not rivals[0].is_copy, len(rivals) * len(of.covered), is_paper

    alike = groups((entry for entry in entries if entry.precedence == first), kind)
    return sorted(map(Comparison, alike), key=size, reverse=True)


def entries_of(grid: Grid) -> list[Entry]:
    return sorted(_entries(grid), key=lambda e: (e.row.scene, e.is_copy, e.row.method))


def main_rows(grid: Grid) -> tuple[MainRow, ...]:
    found = comparisons(entries_of(grid))
    return tuple(entry.row for each in found for block in each.blocks for entry in block)


def _entries(grid: Grid) -> Iterator[Entry]:
    for cell in (cell for series in grid.series for cell in series if not position(cell.split)):
        yield _entry("sector", [cell], [cell.gap.interp], [cell.gap.extrap])
    alike = groups(grid.folds, lambda cells: cells[0].variant)
    for sets, rows in zip(alike, fold_series(grid), strict=True):
        for folds, row in zip(sets, rows, strict=False):
            yield _entry("folds", folds, [row.interp], [row.extrap])
    spaced = (cell for cell in grid.cells if cell.split.rule.sector)
    for cells in groups(spaced, lambda c: (c.variant, position(c.split)[1:], c.gap.scene)):
        gaps = [cell.gap for cell in cells]
        yield _entry("sectors", cells, [gap.interp for gap in gaps], [gap.extrap for gap in gaps])


def _mean(entries: Sequence[Entry]) -> Entry:
    if len(entries) == 1:
        return entries[0]
    cells, rows = [cell for entry in entries for cell in entry.cells], [e.row for e in entries]
    return _entry(rows[0].experiment, cells, [r.interp for r in rows], [r.extrap for r in rows])


def _entry(
    experiment: Experiment,
    cells: Sequence[Replicates],
    interps: Sequence[Scores],
    extraps: Sequence[Scores],
) -> Entry:
    counts = {len(cell.pairs) for cell in cells}
    seeds = counts.pop() if len(counts) == 1 else None
    row = MainRow(**about(cells), **arm_means(interps, extraps), experiment=experiment, seeds=seeds)
    return Entry(cells, row)
