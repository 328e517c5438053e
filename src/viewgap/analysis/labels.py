"""Names for scenes, splits and methods that differ wherever the things differ."""

from collections.abc import Callable, Hashable, Iterable
from itertools import product

from viewgap.analysis.conditions import PER_SCENE, SCORING, Conditions
from viewgap.analysis.pairing import Pair, groups
from viewgap.protocol.holdout import Split
from viewgap.protocol.rules import standard_count

SplitKey = tuple[str, tuple[str, ...], tuple[str, ...], str, tuple[int, ...]]


def split_key(split: Split) -> SplitKey:
    arms, rule = split.arms, split.rule
    return split.scene.fingerprint, arms.interp.test, arms.extrap.test, rule.name, position(split)


def scene_labels(splits: Iterable[Split]) -> dict[str, str]:
    """By fingerprint. Two scenes of one name get its first digits too."""
    names = {split.scene.fingerprint: split.scene.name for split in splits}
    return {
        key: names[key] if len(alike) == 1 else f"{names[key]} ({key[:6]})"
        for alike in groups(names, names.get)
        for key in alike
    }


def family(split: Split) -> str:
    """The rule, and the count unless it is the standard one: what sectors have in common."""
    views = len(split.centres)
    count = views - len(split.arms.extrap.train)
    if split.rule.fold is not None:
        return f"{split.rule.name}, folds"
    return split.rule.name + ("" if count == standard_count(views) else f", K={count}")


def position(split: Split) -> tuple[int, ...]:
    """Which of its family's sectors this is. Empty for the rule's own."""
    rule = split.rule
    return rule.sector or (() if rule.fold is None else (rule.fold,))


def split_labels(splits: Iterable[Split]) -> dict[SplitKey, str]:
    def label(split: Split) -> str:
        rule = split.rule
        if rule.fold is not None:
            return f"{rule.name}, fold {rule.fold}"
        return family(split) + (", sector {} of {}".format(*rule.sector) if rule.sector else "")

    names = {split_key(split): label(split) for split in splits}
    return {
        key: names[key] if len(alike) == 1 else f"{names[key]} #{number}"
        for alike in groups(sorted(names), lambda key: (key[0], names[key]))
        for number, key in enumerate(alike, 1)
    }


def method_labels(conditions: dict[Pair, Conditions]) -> dict[Pair, str]:
    """A method's name, with just enough conditions to tell it from the others."""
    keys = list(dict.fromkeys(key for each in conditions.values() for key in each))
    everywhere = [key for key in keys if key not in PER_SCENE and key not in SCORING]
    local = [key for key in keys if key in PER_SCENE and key not in SCORING]
    # Among which pairs which conditions must show if they differ.
    scopes: list[tuple[Callable[[Pair], Hashable], list[str]]] = [
        (lambda _: None, ["profile"]),
        (lambda pair: conditions[pair].get("profile"), ["lpips"]),
        (lambda _: None, ["photos"]),
        (lambda pair: conditions[pair].get("photos"), ["max_size", "lens", "background"]),
        (_name, everywhere),
        (lambda pair: (_place(pair)[0], conditions[pair].get("photos")), ["images"]),
        (lambda pair: (_place(pair)[0], _name(pair)), local),
        (lambda pair: (_place(pair), _scoring(conditions[pair])), ["pixels"]),
    ]
    shown: dict[Pair, Conditions] = {pair: {} for pair in conditions}
    for scope, candidates in scopes:
        for pairs, key in product(groups(conditions, scope), candidates):
            alike = [pairs] if key in SCORING else groups(pairs, lambda p: tuple(shown[p].items()))
            if any(len({conditions[pair].get(key) for pair in group}) > 1 for group in alike):
                for pair in (pair for pair in pairs if key in conditions[pair]):
                    shown[pair][key] = conditions[pair][key]

    def label(pair: Pair) -> str:
        told = ", ".join(f"{key}={value}" for key, value in shown[pair].items())
        return f"{_name(pair)} ({told})" if told else _name(pair)

    return {pair: label(pair) for pair in conditions}


def _name(pair: Pair) -> str:
    return pair.extrap.result.method.name


def _place(pair: Pair) -> SplitKey:
    return split_key(pair.extrap.result.split)


def _scoring(conditions: Conditions) -> tuple[str | None, ...]:
    return tuple(conditions.get(key) for key in SCORING if key != "pixels")
