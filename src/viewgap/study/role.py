"""A part that a model plays in an experiment."""

from dataclasses import dataclass
from functools import cached_property

from viewgap.analysis.labels import split_labels
from viewgap.protocol.holdout import Arm, Holdout, Split
from viewgap.results.records import Selection, holdout_of
from viewgap.study.describe import sha256_of


@dataclass(frozen=True, eq=False)
class Role:
    """One arm of one split. Roles that train on the same views share a job."""

    split: Split
    arm: Arm
    selection: Selection | None = None

    @cached_property
    def holdout(self) -> Holdout:
        return holdout_of(self.split, self.arm, self.selection)

    @cached_property
    def train_sha256(self) -> str:
        return sha256_of(self.holdout.train)

    @cached_property
    def name(self) -> str:
        """Of its result's folder. One interp result serves every split that has its holdout."""
        split = self.split
        parts: list[object] = [split.scene.model_dump(), self.holdout.test, self.holdout.withheld]
        if self.arm == "extrap":
            choice = self.selection and self.selection.model_dump()
            parts += [split.rule.model_dump(exclude={"axis"}), choice]
        return f"{self.arm}-{sha256_of(parts)[:10]}"

    @cached_property
    def label(self) -> str:
        if choice := self.selection:
            how = "by coverage" if choice.strategy == "coverage" else f"at random #{choice.repeat}"
            return f"extrap +{len(choice.added)} {how}" + (", fixed set" if choice.fixed else "")
        (where,) = split_labels([self.split]).values()
        return f"{self.arm} ({where})"
