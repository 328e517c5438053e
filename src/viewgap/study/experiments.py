"""The experiments. Each says which models it needs of a scene, and knows nothing of sharing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field

from viewgap.datasets.standard import tell_benchmark
from viewgap.protocol.folds import fold_splits
from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.sectors import sector_splits
from viewgap.protocol.selection import add_at_random, add_by_coverage, fixed_set
from viewgap.protocol.split import make_split
from viewgap.results.records import Selection
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError
from viewgap.study.role import Role
from viewgap.study.tables import Count, Seeds, Some, Table


@dataclass(frozen=True, eq=False)
class Site:
    """A scene, with the user's way of splitting it."""

    scene: Scene
    rule: str
    holdout: Path | None
    count: int | None

    @cached_property
    def split(self) -> Split:
        """The one that `run` would make."""
        if self.holdout is None:
            split = make_split(self.scene, self.rule, count=self.count)
        else:
            split = make_split(self.scene, holdout=self.holdout)
        tell_benchmark(split)
        return split


class Experiment(Table):
    """`scenes` and `methods` narrow it to some of the study's, by name."""

    scenes: Some[str] | None = None
    methods: Some[str] | None = None
    seeds: Seeds | None = None

    def roles(self, site: Site) -> Iterable[Role]:
        raise NotImplementedError

    def variants(self, method: str) -> Iterable[str]:
        return [method]

    def reads(self, site: Site) -> set[str]:
        """Which of a scene's `holdout`, `rule` and `count` bear on its roles."""
        return {"holdout"} if site.holdout else {"rule", "count"}


class Pair(Experiment):
    def roles(self, site: Site) -> Iterable[Role]:
        return _both_arms([site.split])


class Sectors(Experiment):
    number: Count = 8

    def roles(self, site: Site) -> Iterable[Role]:
        return _both_arms(sector_splits(site.scene, self.number, site.rule, site.count))

    def reads(self, site: Site) -> set[str]:
        return {"rule", "count"}


class Folds(Experiment):
    def roles(self, site: Site) -> Iterable[Role]:
        return _both_arms(fold_splits(site.scene, site.rule))

    def reads(self, site: Site) -> set[str]:
        return {"rule"}


class Counts(Experiment):
    held_out: Some[Count]

    def roles(self, site: Site) -> Iterable[Role]:
        return _both_arms(make_split(site.scene, site.rule, count=k) for k in self.held_out)

    def reads(self, site: Site) -> set[str]:
        return {"rule"}


class Ablation(Experiment):
    """The paper's Table 16: the extrap arm, plain and with each regulariser."""

    regularisers: Some[str] | None = None

    def roles(self, site: Site) -> Iterable[Role]:
        return [Role(site.split, "extrap")]

    def variants(self, method: str) -> Iterable[str]:
        from viewgap.methods.gaussian.recipes import RECIPES
        from viewgap.methods.gaussian.regularisers import REGULARISERS

        if method.partition("+")[0] not in RECIPES:
            raise ViewgapError(
                f"{method} takes no regularisers. Give the ablation its own `methods`, "
                f"from: {', '.join(RECIPES)}."
            )
        return [method, *(f"{method}+{name}" for name in self.regularisers or REGULARISERS)]


class ViewSelection(Experiment):
    """The paper's Table 7, with the plain extrap arm as its baseline."""

    added: Some[Count] = (1, 3, 5, 8)
    repeats: Count = Field(default=5, le=1000)
    scored_on: Some[Literal["remaining", "fixed"]] = ("remaining", "fixed")

    def roles(self, site: Site) -> Iterator[Role]:
        yield Role(site.split, "extrap")
        for scored_on in self.scored_on:
            fixed = fixed_set(site.scene, site.split) if scored_on == "fixed" else ()
            for count in self.added:
                yield from self._choices(site, count, fixed)

    def _choices(self, site: Site, count: int, fixed: tuple[str, ...]) -> Iterator[Role]:
        base = site.split.arms.extrap
        covering = add_by_coverage(site.scene, base, count, fixed, site.split.rule.leading)
        # Scenes count as independent, so they must not draw the same places in their sectors.
        first = int(site.split.scene.fingerprint[:7], 16)
        drawn = [add_at_random(base, count, first + i, fixed) for i in range(self.repeats)]
        for i, holdout in enumerate([covering, *drawn]):
            choice = Selection(
                strategy="random" if i else "coverage",
                repeat=max(i - 1, 0),
                added=tuple(sorted(set(base.test) - set(holdout.test))),
                fixed=fixed,
            )
            yield Role(site.split, "extrap", choice)


class Experiments(Table):
    """A new experiment is one more field."""

    pair: Pair | None = None
    sectors: Sectors | None = None
    folds: Folds | None = None
    counts: Counts | None = None
    ablation: Ablation | None = None
    selection: ViewSelection | None = None

    def chosen(self) -> dict[str, Experiment]:
        return {name: value for name, value in self if value is not None} or {"pair": Pair()}


def require_known(asked: Iterable[str] | None, known: Iterable[str], what: str) -> None:
    names = list(dict.fromkeys(known))
    if unknown := [name for name in asked or () if name not in names]:
        raise ViewgapError(
            f"the study has no {what} {unknown[0]!r}. Choose from: {', '.join(names)}."
        )


def _both_arms(splits: Iterable[Split]) -> list[Role]:
    return [Role(split, arm) for split in splits for arm in ARMS]
