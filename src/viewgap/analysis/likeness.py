"""Which pairs of results are repeats of one experiment, so that they may be averaged."""

import hashlib
import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import partial
from itertools import product

from viewgap.analysis import labels
from viewgap.analysis.conditions import NETWORKS, PHOTOS, Conditions, conditions_of
from viewgap.analysis.pairing import Pair, groups
from viewgap.protocol.holdout import ARMS
from viewgap.results.finding import LeftOut, Stored


def pair_conditions(pairs: Sequence[Pair], mixed: Collection[str]) -> dict[Pair, Conditions]:
    found = {
        pair: conditions_of(pair.interp.result, mixed) | conditions_of(pair.extrap.result, mixed)
        for pair in pairs
    }
    _forget_sole_networks(found.values())
    if set(PHOTOS).isdisjoint(mixed):
        for pair, conditions in found.items():
            photos = (pair[arm].result.photos for arm in ARMS)
            if both := "".join(each.sha256 for each in photos if each):
                conditions["pixels"] = hashlib.sha256(both.encode()).hexdigest()[:8]
    if "folder" not in mixed:
        _keep_unnamed_apart(found)
    return found


def extrap_conditions(
    extraps: Sequence[Stored], mixed: Collection[str]
) -> dict[Stored, Conditions]:
    found = {stored: conditions_of(stored.result, mixed) for stored in extraps}
    _forget_sole_networks(found.values())
    for stored, conditions in found.items():
        if set(PHOTOS).isdisjoint(mixed) and stored.result.photos:
            conditions["pixels"] = stored.result.photos.sha256[:8]
    return found


def cell_of(conditions: dict[Pair, Conditions], pair: Pair) -> Hashable:
    result = pair.extrap.result
    return labels.split_key(result.split), result.method.name, frozenset(conditions[pair].items())


def _forget_sole_networks(found: Iterable[Conditions]) -> None:
    """A result without LPIPS, say, is like the others unless those disagree on the network."""
    for alike, key in product(groups(found, lambda each: each.get("profile")), NETWORKS):
        if len({conditions[key] for conditions in alike if key in conditions}) == 1:
            for conditions in alike:
                conditions.pop(key, None)


def _keep_unnamed_apart(conditions: dict[Pair, Conditions]) -> None:
    """Outside models that the user gave no name may be two methods as well as two seeds."""
    for alike in groups(conditions, partial(cell_of, conditions)):
        method = alike[0].extrap.result.method
        unnamed = method.source and method.name in ("external", method.source.trainer)
        if unnamed and len({pair.extrap.result.mean.to_json() for pair in alike}) > 1:
            paths = {pair: pair.extrap.folder.path.absolute() for pair in alike}
            shared = os.path.commonpath(list(paths.values()))
            for pair in (pair for pair in alike if pair.seed is None):
                own = paths[pair].relative_to(shared).as_posix()
                conditions[pair]["folder"] = own.removesuffix("/extrap")


def independent(pairs: Sequence[Pair]) -> tuple[list[Pair], list[LeftOut]]:
    """One pair for each seed. A seed or a model that counted twice would shrink the spread."""

    def same(a: Pair, b: Pair) -> bool:
        if a.seed is not None or b.seed is not None:
            return a.seed == b.seed
        return any(a[arm].result.views == b[arm].result.views for arm in ARMS)

    kept: list[Pair] = []
    repeats = []
    for pair in pairs:
        if first := next((other for other in kept if same(other, pair)), None):
            reason = f"Its pair repeats the seed or a model of {first.extrap.folder.path}."
            repeats += [LeftOut(folder=str(pair[arm].folder.path), reason=reason) for arm in ARMS]
        else:
            kept.append(pair)
    return kept, repeats
