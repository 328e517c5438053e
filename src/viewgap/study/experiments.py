"""The experiments. Each says which models it needs of a scene, and knows nothing of sharing."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import Field

from viewgap.protocol.folds import fold_splits
from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.points import starting_points
from viewgap.protocol.sectors import SECTORS, sector_splits
from viewgap.protocol.selection import add_at_random, add_by_coverage, fixed_set
from viewgap.protocol.split import make_split
from viewgap.results.arm import Arm, Selection
from viewgap.spec.errors import ViewgapError
from viewgap.study.scene import StudyScene
from viewgap.study.tables import Count, Seeds, Some, TomlTable


class Experiment(TomlTable):
    """`scenes` and `methods` narrow it to some of the study's, by name."""

    scenes: Some[str] | None = None
    methods: Some[str] | None = None
    seeds: Seeds | None = None

    def arms(self, of: StudyScene) -> Iterable[Arm]:
        raise NotImplementedError

    def checked_arms(self, of: StudyScene) -> list[Arm]:
        """Raises unless each has points to start from."""
        arms = list(self.arms(of))
        for arm in arms:
            starting_points(of.scene, arm.holdout, of.points)
        return arms

    def additions(self, method: str) -> Iterable[str]:
        """What it puts after the method's name, for each variant that it trains."""
        return [""]

    def reads(self, of: StudyScene) -> set[str]:
        """Which of a scene's `holdout`, `rule` and `count` bear on its arms."""
        return {"holdout"} if of.holdout else {"rule", "count"}


class Pair(Experiment):
    def arms(self, of: StudyScene) -> Iterable[Arm]:
        return _both_arms([of.split])


class Sectors(Experiment):
    number: Count = SECTORS

    def arms(self, of: StudyScene) -> Iterable[Arm]:
        return _both_arms(sector_splits(of.scene, self.number, of.rule, of.count))

    def reads(self, of: StudyScene) -> set[str]:
        return {"rule", "count"}


class Folds(Experiment):
    def arms(self, of: StudyScene) -> Iterable[Arm]:
        return _both_arms(fold_splits(of.scene, of.rule))

    def reads(self, of: StudyScene) -> set[str]:
        return {"rule"}


class Counts(Experiment):
    held_out: Some[Count]

    def arms(self, of: StudyScene) -> Iterable[Arm]:
        return _both_arms(make_split(of.scene, of.rule, count=k) for k in self.held_out)

    def reads(self, of: StudyScene) -> set[str]:
        return {"rule"}


class Ablation(Experiment):
    """The paper's Table 16: the extrap arm, plain and with each regulariser."""

    regularisers: tuple[str, ...] | None = None
    """An empty list compares the study's methods alone."""
    sectors: Some[Annotated[int, Field(strict=True, ge=0, lt=SECTORS)]] | None = None
    """Some of the eight in place of the paper's, which is then left for confirming a choice."""

    def arms(self, of: StudyScene) -> Iterable[Arm]:
        if self.sectors is None:
            return [Arm(of.split, "extrap")]
        splits = sector_splits(of.scene, SECTORS, of.rule, of.count, only=self.sectors)
        return [Arm(split, "extrap") for split in splits]

    def reads(self, of: StudyScene) -> set[str]:
        return {"rule", "count"} if self.sectors else super().reads(of)

    def additions(self, method: str) -> Iterable[str]:
        from viewgap.methods.gaussian.regularisers import REGULARISERS
        from viewgap.methods.registry import recipes

        if method.partition("+")[0] not in recipes():
            raise ViewgapError(
                f"{method} takes no regularisers. Give the ablation its own `methods`, "
                f"from: {', '.join(recipes())}."
            )
        added = REGULARISERS if self.regularisers is None else self.regularisers
        return ["", *(f"+{name}" for name in added)]


class ViewSelection(Experiment):
    """The paper's Table 7, with the plain extrap arm as its baseline."""

    added: Some[Count] = (1, 3, 5, 8)
    repeats: Count = Field(default=5, le=1000)
    scored_on: Some[Literal["remaining", "fixed"]] = ("remaining", "fixed")

    def arms(self, of: StudyScene) -> Iterator[Arm]:
        yield Arm(of.split, "extrap")
        for scored_on in self.scored_on:
            fixed = fixed_set(of.scene, of.split) if scored_on == "fixed" else ()
            for count in self.added:
                yield from self._choices(of, count, fixed)

    def _choices(self, of: StudyScene, count: int, fixed: tuple[str, ...]) -> Iterator[Arm]:
        base = of.split.arms.extrap
        covering = add_by_coverage(of.scene, base, count, fixed, of.split.rule.leading)
        # Scenes count as independent, so they must not draw the same places in their sectors.
        first = int(of.split.scene.fingerprint[:7], 16)
        drawn = [add_at_random(base, count, first + i, fixed) for i in range(self.repeats)]
        for i, holdout in enumerate([covering, *drawn]):
            choice = Selection(
                strategy="random" if i else "coverage",
                repeat=max(i - 1, 0),
                added=tuple(sorted(set(base.test) - set(holdout.test))),
                fixed=fixed,
            )
            yield Arm(of.split, "extrap", choice)


class Experiments(TomlTable):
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


def _both_arms(splits: Iterable[Split]) -> list[Arm]:
    return [Arm(split, arm) for split in splits for arm in ARMS]
