"""When a split's extrap arm is a poor test of extrapolation, and which rule would do better."""

from functools import lru_cache

import numpy as np

from viewgap.protocol.angles import nearest_deg, sightlines
from viewgap.protocol.frame import Poses, Rows
from viewgap.protocol.holdout import ARMS, Split
from viewgap.protocol.layout import Layout, layout_of, share_a_centre
from viewgap.protocol.nearest import nearest
from viewgap.protocol.rules import RULES, evenly_spread
from viewgap.spec.errors import ViewgapError

LEAST_COUNT = 3
"""Of two views in a row, each still has a trained neighbour, whatever the rule."""
_LEAST_RATIO = 1.3
"""Three views in a row on an even ring are 4/3 as far from training as every 8th."""
_LEAST_ANGLE_DEG = 2
_EMPTY_ARC_DEG = 30
_RIG_SIZE = 0.25
"""The most that a rig's cameras are apart, as a share of the capture's radius."""
_SUITED: dict[Layout, tuple[str, ...]] = {
    "orbit": ("upright", "segment", "heading"),
    "outward": ("heading", "segment", "upright"),
    "path": ("segment",),
}


def concerns(poses: Poses, split: Split) -> list[str]:
    """Each is a warning that ends with what to do."""
    return _concerns(poses, split.rule.name, split.arms.extrap.test) + _siblings(poses, split)


def _siblings(poses: Poses, split: Split) -> list[str]:
    """A rig names each frame alike in every camera's folder. So do Blender scenes, far apart."""
    found = []
    for arm in ARMS:
        holdout = split.arms[arm]
        frames = {name.rpartition("/")[2]: name for name in holdout.train if "/" in name}
        pairs = [(n, twin) for n in holdout.test if (twin := frames.get(n.rpartition("/")[2]))]
        if not pairs:
            continue
        held, trained = (poses.centres[poses.rows(names)] for names in zip(*pairs, strict=True))
        if np.median(np.linalg.norm(held - trained, axis=1)) < _RIG_SIZE * poses.radius:
            found.append(
                f"{len(pairs):,} of the {arm} arm's {len(holdout.test):,} held-out views have a "
                f"rig sibling in training, as {pairs[0][0]!r} has {pairs[0][1]!r}. If the cameras "
                "overlap, that raises its scores; then keep one camera's views."
            )
    return found


@lru_cache(1)  # Coverage asks again for what making the split has just logged.
def _concerns(poses: Poses, rule: str, names: tuple[str, ...]) -> list[str]:
    test = poses.rows(names)
    if len(test) < LEAST_COUNT:
        return []
    if rule not in ("heading", "holdout") and share_a_centre(poses):
        return [
            "The cameras seem to share one centre, so a sector of positions holds out no part of "
            "the scene. Use --rule heading."
        ]
    faults = _faults(poses, rule, test)
    if not faults:
        return []
    better = next((r for r in _SUITED[layout_of(poses)] if _suits(poses, r, len(test))), None)
    fix = f"Use --rule {better}." if better else "Try another --count, or your own --holdout."
    return [f"{fault} {fix}" for fault in faults]


def _suits(poses: Poses, rule: str, count: int) -> bool:
    try:
        lineup = RULES[rule](poses)
    except ViewgapError:
        return False
    return not _faults(poses, rule, lineup.take(lineup.seeded_start(count), count))


def _faults(poses: Poses, rule: str, test: Rows) -> list[str]:
    faults = []
    spread = np.array(evenly_spread(len(poses.names), len(test)))
    # The user's own list may be far from training in either sense.
    senses = ("paper", "heading", "segment") if rule == "holdout" else (rule,)
    means = [(s, _separation(poses, s, test), _separation(poses, s, spread)) for s in senses]
    if all(
        far <= max(_LEAST_RATIO * near, 0 if sense == "segment" else _LEAST_ANGLE_DEG)
        for sense, far, near in means
    ):
        _, far, near = means[0]
        unit = " units" if rule == "segment" else "°"
        faults.append(
            f"The extrap views are hardly farther from training than the interp views "
            f"({far:.2f}{unit} against {near:.2f}{unit}), so the gap will say little."
        )
    if (arc := _widest_step_deg(poses, rule, test)) > max(_EMPTY_ARC_DEG, 3 * 360 / len(poses.ups)):
        faults.append(f"The sector spans an empty arc of {arc:.0f}°, so it is two separate groups.")
    return faults


def _separation(poses: Poses, rule: str, test: Rows) -> float:
    train = np.delete(np.arange(len(poses.names)), test)
    if rule == "segment":
        # In a straight line, since the path may pass the same place twice.
        return float(nearest(poses.offsets[test], poses.offsets[train])[0].mean())
    directions = poses.forwards if rule == "heading" else sightlines(poses)
    return float(nearest_deg(directions, test, train).mean())


def _widest_step_deg(poses: Poses, rule: str, test: Rows) -> float:
    """Between two held-out views that are next to each other in the rule's order."""
    if rule not in RULES or (lineup := RULES[rule](poses)).turns_deg is None:
        return 0
    held = np.isin(lineup.rows, test)
    steps = np.diff(lineup.turns_deg, append=lineup.turns_deg[0] + 360)
    return float(steps[held & np.roll(held, -1)].max(initial=0))
