"""Holdouts, and the matched pair of them that has a gap."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Literal, Self

from pydantic import Field, model_validator

from viewgap.scene.names import is_safe, listing
from viewgap.spec.display import Displayed
from viewgap.spec.files import Document, Record

ArmName = Literal["interp", "extrap"]
ARMS: tuple[ArmName, ArmName] = ("interp", "extrap")
Distance = Literal["angle_deg", "direction_angle_deg", "path_distance"]


class Holdout(Displayed, Record):
    """View names to train on and view names to score. No view is both."""

    train: tuple[str, ...]
    test: tuple[str, ...]
    withheld: tuple[str, ...] = ()
    """Neither trained on nor scored: what evens out the training counts of a short fold."""

    @property
    def names(self) -> tuple[str, ...]:
        return *self.train, *self.test, *self.withheld

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        if not self.train or not self.test:
            raise ValueError("a holdout needs both training and test views")
        if shared := sorted(set(self.test).intersection(self.train)):
            raise ValueError(f"{shared[0]} is both a training and a test view")
        if len(set(self.names)) != len(self.names):
            raise ValueError("a view is listed twice")
        if unsafe := list(filterfalse(is_safe, self.names)):
            raise ValueError(f"{unsafe[0]!r} is not a path inside the photo folder")
        return self

    def _headline(self) -> str:
        return f"of {len(self.train):,} training and {len(self.test):,} test views"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        yield "Held out", listing(self.test)


class MatchedPair(Record):
    """Two holdouts of the same views that train on equally many."""

    interp: Holdout
    extrap: Holdout

    @model_validator(mode="after")
    def _matched(self) -> Self:
        a, b = self.interp, self.extrap
        if len(a.train) != len(b.train):
            raise ValueError("the two arms must hold out, and train on, equally many views")
        if set(a.names) != set(b.names):
            raise ValueError("the two arms must divide the same views")
        return self

    def __getitem__(self, arm: ArmName) -> Holdout:
        return {"interp": self.interp, "extrap": self.extrap}[arm]


class SceneIdentity(Record):
    name: str
    fingerprint: str
    """SHA-256 of the view names and camera centres."""


class Rule(Record):
    """How the extrap arm was chosen."""

    name: str
    """A rule's name, or "holdout" for the user's own list."""
    axis: tuple[float, float, float]
    """The axis that azimuths are measured about, in COLMAP's frame, signed to point up."""
    start: int | None = None
    """The rank, in the rule's order, of the first view that extrap holds out."""
    sector: tuple[int, int] | None = None
    """(i, n) for sector i, from 0, of n evenly spaced ones. None for the seeded sector."""
    fold: int | None = None
    """Which of the eight folds, from 0."""

    @property
    def leading(self) -> Distance:
        """The distance from training that this rule sets out to widen."""
        others: dict[str, Distance] = {"heading": "direction_angle_deg", "segment": "path_distance"}
        return others.get(self.name, "angle_deg")


class Split(Displayed, Document):
    """Both arms of one scene, with what is needed to recognise that scene and to draw it."""

    format: Literal["viewgap.split"] = "viewgap.split"
    scene: SceneIdentity
    rule: Rule
    arms: MatchedPair
    centres: dict[str, tuple[float, float, float]]
    """Each view's camera centre in COLMAP's frame."""
    excluded: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The capture's views that were left out before it was split. Stored only if there are any."""

    @model_validator(mode="after")
    def _one_centre_per_view(self) -> Self:
        if self.centres.keys() != set(self.arms.interp.names):
            raise ValueError("the centres and the arms must name the same views")
        if not self.centres.keys().isdisjoint(self.excluded):
            raise ValueError("an excluded view cannot be in an arm")
        return self

    @model_validator(mode="after")
    def _only_folds_withhold(self) -> Self:
        most = 0 if self.rule.fold is None else 1
        if any(len(self.arms[arm].withheld) > most for arm in ARMS):
            raise ValueError("only a fold may withhold a view, and only one in each arm")
        return self

    def _headline(self) -> str:
        held = f"{len(self.arms.extrap.test):,} of {len(self.centres):,} views held out"
        return f"of {self.scene.name!r} by the rule {self.rule.name}: {held}"

    def _rows(self) -> Iterator[tuple[object, ...]]:
        yield "Arm", "Training views", "Held out"
        for arm in ARMS:
            yield arm, len(self.arms[arm].train), listing(self.arms[arm].test)
