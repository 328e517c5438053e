"""Repeats of one experiment, and the keys that say which experiments may be compared."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from viewgap.analysis import labels
from viewgap.analysis.conditions import PER_SCENE, SCORING, Conditions
from viewgap.analysis.gap import Gap, marks_of, mean_of, score_gap
from viewgap.analysis.labels import Names
from viewgap.analysis.pairing import Pair
from viewgap.protocol.holdout import ARMS, Arm, Split
from viewgap.results.records import Result


@dataclass(frozen=True, eq=False)
class Cell:
    """One variant of a method on one split of a scene, with a pair of models for each seed."""

    names: Names
    pairs: tuple[Pair, ...]
    conditions: Conditions

    def results(self, arm: Arm) -> list[Result]:
        return [pair[arm].result for pair in self.pairs]

    def only(self, pairs: Sequence[Pair]) -> Self:
        return replace(self, pairs=tuple(pairs))

    @cached_property
    def gap(self) -> Gap:
        interp, extrap = (mean_of([result.mean for result in self.results(arm)]) for arm in ARMS)
        return Gap(
            **self.names._asdict(),
            marks=marks_of(result for arm in ARMS for result in self.results(arm)),
            seeds=tuple(pair.seed for pair in self.pairs),
            interp=interp,
            extrap=extrap,
            gap=score_gap(interp, extrap),
        )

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
        """Equal where only the sector, or the fold, differs."""
        # The rule's own sector would be an odd one among evenly spaced ones.
        return self._model, labels.family(self.split), labels.position(self.split)[1:]

    @cached_property
    def sweep(self) -> Hashable:
        """Equal where only the held-out count differs."""
        return self._model, self.split.rule.name, labels.position(self.split)

    @cached_property
    def variant(self) -> Hashable:
        """Equal where only the scene or the sector differs."""
        return self.name, labels.family(self.split), besides(self.conditions, PER_SCENE)

    @property
    def _model(self) -> Hashable:
        return self.split.scene.fingerprint, self.name, besides(self.conditions, ["pixels"])


def besides(conditions: Conditions, keys: Collection[str]) -> Hashable:
    return frozenset(item for item in conditions.items() if item[0] not in keys)
