"""Results that differ only by seed, and the keys that say which of those may be compared."""

import hashlib
import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from viewgap.analysis import labels
from viewgap.analysis.gap import COPY, Gap, Mark, arm_means, marks_of, mean_of
from viewgap.analysis.labels import Names
from viewgap.analysis.pairing import Pair
from viewgap.analysis.statistics import groups
from viewgap.metrics.table import NETWORKS
from viewgap.protocol.holdout import ARMS, ArmName, Split
from viewgap.results.identity import (
    MAY_BE_UNKNOWN,
    PER_SCENE,
    PHOTOS,
    SCORING,
    Identity,
    besides,
    result_identity,
)
from viewgap.results.records import Result, Scores
from viewgap.results.search import LeftOut, Stored
from viewgap.spec.files import Record


@dataclass(frozen=True, eq=False)
class Replicates:
    """One variant of a method on one split of a scene, with a model of each arm for each seed."""

    names: Names
    identity: Identity
    extrap: tuple[Stored, ...]
    interp: tuple[Stored, ...] = ()
    """Empty where extrap results are compared only with each other."""

    @property
    def pairs(self) -> list[Pair]:
        return [Pair(*arms) for arms in zip(self.interp, self.extrap, strict=True)]

    def only(self, pairs: Sequence[Pair]) -> Self:
        interp, extrap = (tuple(pair[arm] for pair in pairs) for arm in ARMS)
        return replace(self, interp=interp, extrap=extrap)

    def results(self, arm: ArmName = "extrap") -> list[Result]:
        return [stored.result for stored in (self.interp if arm == "interp" else self.extrap)]

    def mean(self, arm: ArmName = "extrap") -> Scores:
        return mean_of([result.mean for result in self.results(arm)])

    @cached_property
    def marks(self) -> tuple[Mark, ...]:
        return marks_of(stored.result for stored in (*self.interp, *self.extrap))

    @cached_property
    def gap(self) -> Gap:
        means = arm_means(*([result.mean for result in self.results(arm)] for arm in ARMS))
        seeds = tuple(result.method.seed for result in self.results())
        return Gap(**self.names._asdict(), **means, marks=self.marks, seeds=seeds)

    @property
    def first(self) -> Result:
        return self.extrap[0].result

    @property
    def split(self) -> Split:
        return self.first.split

    @property
    def name(self) -> str:
        return self.first.method.name

    @property
    def steps(self) -> set[int]:
        """What its models trained for, where that is recorded. Only `--mix` makes it several."""
        methods = [stored.result.method for stored in (*self.interp, *self.extrap)]
        counts = (
            m.training.steps if m.training else m.settings.get("stop_at") or m.settings.get("steps")
            for m in methods
        )
        return {n for n in counts if isinstance(n, int) and n and self.name != COPY}

    @cached_property
    def task(self) -> Hashable:
        """Equal where methods may be compared: one split, the same photos, scored one way."""
        return labels.split_key(self.split), tuple(self.identity.get(key) for key in SCORING)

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
        kind = self.name, self.names.method, labels.family(self.split)
        return kind, besides(self.identity, PER_SCENE)

    @property
    def _model(self) -> Hashable:
        return self.split.scene.fingerprint, self.name, besides(self.identity, ["pixels"])


class Subject(Record):
    """What a finding is about."""

    scene: str | None
    """None for a finding over several scenes."""
    scenes: tuple[str, ...]
    """Those that it covers."""
    method: str
    split: str
    marks: tuple[Mark, ...]


def about(cells: Replicates | Sequence[Replicates]) -> dict[str, Any]:
    """The fields of `Subject`. The first cell names the method."""
    cells = [cells] if isinstance(cells, Replicates) else cells
    names, scenes = cells[0].names, tuple(dict.fromkeys(cell.names.scene for cell in cells))
    one_split = len({cell.names.split for cell in cells}) == 1
    return {
        "scene": names.scene if len(scenes) == 1 else None,
        "scenes": scenes,
        "method": names.method,
        "split": names.split if one_split else labels.family(cells[0].split),
        "marks": marks_in(cells),
    }


def each_and_all(cells: Sequence[Replicates]) -> list[Sequence[Replicates]]:
    """What a table has rows for: each scene, and then all of them if there are several."""
    return [*([cell] for cell in cells), *([cells] if len(cells) > 1 else [])]


def marks_in(cells: Iterable[Replicates]) -> tuple[Mark, ...]:
    return tuple(sorted({mark for cell in cells for mark in cell.marks}))


def replicates_of(
    runs: Iterable[tuple[Stored, ...]], splits: Iterable[Split], mixed: Collection[str]
) -> tuple[list[Replicates], list[LeftOut]]:
    """A run is an extrap result, after its interp result if it needs one.

    A seed or a model that counted twice would shrink the spread, so repeats are left out.
    """
    runs = sorted(runs, key=lambda run: run[-1].result.method.seed or 0)
    identities = _identities(runs, mixed)
    names, found, left_out = labels.names_of(identities, splits), [], []
    for alike in groups(runs, lambda run: _experiment(identities, run[-1])):
        kept: list[tuple[Stored, ...]] = []
        for run in alike:
            if first := next((other for other in kept if any(map(_repeats, other, run))), None):
                reason = f"Its pair repeats the seed or a model of {first[-1].folder.path}."
                left_out += [LeftOut(folder=str(each.folder.path), reason=reason) for each in run]
            else:
                kept.append(run)
        *interp, extrap = zip(*kept, strict=True)
        found.append(Replicates(names[extrap[0]], identities[extrap[0]], extrap, *interp))
    return found, left_out


def _identities(runs: Iterable[Sequence[Stored]], mixed: Collection[str]) -> dict[Stored, Identity]:
    found: dict[Stored, Identity] = {}
    for arms in runs:
        identity = {k: v for arm in arms for k, v in result_identity(arm.result, mixed).items()}
        pixels = "".join(arm.result.photos.sha256 for arm in arms if arm.result.photos)
        if pixels and set(PHOTOS).isdisjoint(mixed):
            identity["pixels"] = hashlib.sha256(pixels.encode()).hexdigest()[:8]
        found[arms[-1]] = identity
    _forget_undisputed(found)
    if "folder" not in mixed:
        _keep_unnamed_apart(found)
    return found


def _experiment(identities: dict[Stored, Identity], extrap: Stored) -> Hashable:
    """Equal where only the seed differs."""
    result = extrap.result
    place = labels.split_key(result.split), result.selection
    return place, result.method.name, frozenset(identities[extrap].items())


def _forget_undisputed(identities: dict[Stored, Identity]) -> None:
    """A result without LPIPS, say, is like the others unless those disagree on the network."""

    def rivals(key: str, stored: Stored) -> Hashable:
        identity, result = identities[stored], stored.result
        scene, method = result.split.scene.fingerprint, result.method.name.partition("+")[0]
        if key in NETWORKS:
            return identity.get("profile")
        if key == "capture":
            return scene, identity.get("images")
        return method, scene if key in PER_SCENE else None

    for key in MAY_BE_UNKNOWN:
        for alike in groups(identities, partial(rivals, key)):
            if len({identities[stored].get(key) for stored in alike} - {None}) == 1:
                for stored in alike:
                    identities[stored].pop(key, None)


def _keep_unnamed_apart(identities: dict[Stored, Identity]) -> None:
    """Outside models that the user gave no name may be two methods as well as two seeds."""
    for alike in groups(identities, partial(_experiment, identities)):
        method = alike[0].result.method
        unnamed = method.source and method.name in ("external", method.source.trainer)
        if unnamed and len({extrap.result.mean.to_json() for extrap in alike}) > 1:
            paths = {extrap: extrap.folder.path.absolute() for extrap in alike}
            # Not commonpath, which refuses paths on different drives.
            parts = [path.parts for path in paths.values()]
            shared = len(os.path.commonprefix(parts))  # noqa: RUF071
            for extrap in (each for each in alike if each.result.method.seed is None):
                own = Path(*paths[extrap].parts[shared:]).as_posix()
                identities[extrap]["folder"] = own.removesuffix("/extrap")


def _repeats(first: Stored, second: Stored) -> bool:
    """Whether two results of one experiment are of one seed or of one model."""
    a, b = first.result, second.result
    if a.method.seed is not None and a.method.seed == b.method.seed:
        return True
    # The seed that `eval` was given is only a label, so there the scores must differ too.
    return any(r.method.source or r.method.seed is None for r in (a, b)) and a.views == b.views
