"""Which results are repeats of one experiment, so that they may be averaged."""

import hashlib
import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial
from itertools import product

from viewgap.analysis import labels
from viewgap.analysis.conditions import NETWORKS, PHOTOS, Conditions, conditions_of
from viewgap.analysis.grouping import groups
from viewgap.analysis.pairing import Pair
from viewgap.protocol.holdout import ARMS
from viewgap.results.finding import LeftOut, Stored
from viewgap.results.records import Result


def conditions_by_extrap(
    runs: Iterable[Sequence[Stored]], mixed: Collection[str]
) -> dict[Stored, Conditions]:
    """A run is an extrap result, after its interp result if it needs one."""
    found: dict[Stored, Conditions] = {}
    for arms in runs:
        conditions = {k: v for arm in arms for k, v in conditions_of(arm.result, mixed).items()}
        pixels = "".join(arm.result.photos.sha256 for arm in arms if arm.result.photos)
        if pixels and set(PHOTOS).isdisjoint(mixed):
            conditions["pixels"] = hashlib.sha256(pixels.encode()).hexdigest()[:8]
        found[arms[-1]] = conditions
    _forget_sole_networks(found.values())
    if "folder" not in mixed:
        _keep_unnamed_apart(found)
    return found


def experiment_of(conditions: dict[Stored, Conditions], extrap: Stored) -> Hashable:
    """Equal where only the seed differs."""
    result = extrap.result
    place = labels.split_key(result.split), result.selection
    return place, result.method.name, frozenset(conditions[extrap].items())


def _forget_sole_networks(found: Iterable[Conditions]) -> None:
    """A result without LPIPS, say, is like the others unless those disagree on the network."""
    for alike, key in product(groups(found, lambda each: each.get("profile")), NETWORKS):
        if len({conditions[key] for conditions in alike if key in conditions}) == 1:
            for conditions in alike:
                conditions.pop(key, None)


def _keep_unnamed_apart(conditions: dict[Stored, Conditions]) -> None:
    """Outside models that the user gave no name may be two methods as well as two seeds."""
    for alike in groups(conditions, partial(experiment_of, conditions)):
        method = alike[0].result.method
        unnamed = method.source and method.name in ("external", method.source.trainer)
        if unnamed and len({extrap.result.mean.to_json() for extrap in alike}) > 1:
            paths = {extrap: extrap.folder.path.absolute() for extrap in alike}
            shared = os.path.commonpath(list(paths.values()))
            for extrap in (each for each in alike if each.result.method.seed is None):
                own = paths[extrap].relative_to(shared).as_posix()
                conditions[extrap]["folder"] = own.removesuffix("/extrap")


def repeats(a: Result, b: Result) -> bool:
    """Whether two results of one experiment are of one seed or of one model."""
    if a.method.seed is not None and a.method.seed == b.method.seed:
        return True
    # The seed that `eval` was given is only a label, so there the scores must differ too.
    return any(r.method.source or r.method.seed is None for r in (a, b)) and a.views == b.views


def independent(pairs: Sequence[Pair]) -> tuple[list[Pair], list[LeftOut]]:
    """One pair for each seed. A seed or a model that counted twice would shrink the spread."""

    def same(a: Pair, b: Pair) -> bool:
        return any(repeats(a[arm].result, b[arm].result) for arm in ARMS)

    kept: list[Pair] = []
    left_out = []
    for pair in pairs:
        if first := next((other for other in kept if same(other, pair)), None):
            reason = f"Its pair repeats the seed or a model of {first.extrap.folder.path}."
            left_out += [LeftOut(folder=str(pair[arm].folder.path), reason=reason) for arm in ARMS]
        else:
            kept.append(pair)
    return kept, left_out
