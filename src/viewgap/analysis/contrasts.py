"""Extrap results that are compared with each other, and so need no interp arm."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from viewgap.analysis import labels
from viewgap.analysis.cell import besides
from viewgap.analysis.conditions import PER_SCENE, Conditions
from viewgap.analysis.gap import mean_of
from viewgap.analysis.grouping import groups
from viewgap.analysis.labels import Names
from viewgap.analysis.likeness import conditions_by_extrap, experiment_of, repeats
from viewgap.results.finding import Stored
from viewgap.results.records import Result, Scores


@dataclass(frozen=True, eq=False)
class Runs:
    """One variant of a method on one extrap holdout, with a model for each seed."""

    names: Names
    stored: tuple[Stored, ...]
    conditions: Conditions

    @property
    def results(self) -> list[Result]:
        return [each.result for each in self.stored]

    @property
    def first(self) -> Result:
        return self.stored[0].result

    @cached_property
    def mean(self) -> Scores:
        return mean_of([result.mean for result in self.results])

    @cached_property
    def variant(self) -> Hashable:
        """Equal where only the scene differs."""
        split = self.first.split
        where = labels.family(split), labels.position(split)
        return self.names.method, where, besides(self.conditions, PER_SCENE)


@dataclass(frozen=True, eq=False)
class Ablation:
    regularised: Runs
    plain: Runs

    @property
    def runs(self) -> tuple[Runs, ...]:
        return self.regularised, self.plain


@dataclass(frozen=True, eq=False)
class Choices:
    """Ways to add equally many views, drawn from the same ones."""

    coverage: Runs
    random: tuple[Runs, ...]
    before: Runs | None
    """With no view added."""

    @property
    def runs(self) -> tuple[Runs, ...]:
        return self.coverage, *self.random, *([self.before] if self.before else [])


def extrap_runs(found: Sequence[Stored], mixed: Collection[str]) -> list[Runs]:
    extraps = [s for s in found if s.result.arm == "extrap" and s.result.split.rule.fold is None]
    conditions = conditions_by_extrap(([stored] for stored in extraps), mixed)
    names = labels.names_of(conditions, [stored.result.split for stored in found])
    by_seed = sorted(extraps, key=lambda stored: stored.result.method.seed or 0)
    runs = []
    for alike in groups(by_seed, partial(experiment_of, conditions)):
        kept: list[Stored] = []
        for stored in alike:
            if not any(repeats(other.result, stored.result) for other in kept):
                kept.append(stored)
        runs.append(Runs(names[kept[0]], tuple(kept), conditions[kept[0]]))
    return sorted(runs, key=lambda each: each.names)


def ablations(runs: Sequence[Runs]) -> list[Ablation]:
    """Each "a+b" with the "a" that differs from it in nothing but b's own settings."""

    def plain(of: Runs) -> Hashable:
        name, *added = of.first.method.name.split("+")
        own = [key for key in of.conditions if key.partition(".")[0] in added]
        return labels.split_key(of.first.split), name, besides(of.conditions, own)

    whole = [each for each in runs if each.first.selection is None]
    bases = {plain(each): each for each in whole if "+" not in each.first.method.name}
    return [
        Ablation(each, base) for each in whole if (base := bases.get(plain(each), each)) is not each
    ]


def choices(runs: Sequence[Runs]) -> list[Choices]:
    def start(of: Runs) -> Hashable:
        # Each choice is scored on its own photos, so their checksums differ.
        return of.names, besides(of.conditions, ["pixels"])

    def budget(of: Runs) -> Hashable:
        selection = of.first.selection
        return selection and (start(of), len(selection.added), frozenset(selection.fixed))

    def by(strategy: str, among: Iterable[Runs]) -> list[Runs]:
        made = [(each.first.selection, each) for each in among]
        ours = [(s.repeat, each) for s, each in made if s and s.strategy == strategy]
        return [each for _, each in sorted(ours, key=lambda item: item[0])]

    before = {start(each): each for each in runs if each.first.selection is None}
    found = []
    for alike in groups(runs, budget):
        coverage, random = by("coverage", alike), by("random", alike)
        if coverage and random:
            found.append(Choices(coverage[0], tuple(random), before.get(start(coverage[0]))))
    return found
