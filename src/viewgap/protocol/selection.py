"""View selection (the paper's Section 6): moving a few held-out views into training.

Each choice is scored on the views that remain, which differ between choices. With
`reserved=fixed_set(...)` no choice draws from that set, so all can be compared on it too.
"""

from collections.abc import Collection, Iterable

import numpy as np

from viewgap.protocol.angles import on_sphere, sightlines
from viewgap.protocol.frame import Poses
from viewgap.protocol.holdout import Distance, Holdout, Split
from viewgap.protocol.nearest import farthest_first
from viewgap.protocol.rules import RULES
from viewgap.scene.model import Scene
from viewgap.spec.errors import ViewgapError


def add_by_coverage(
    scene: Scene,
    holdout: Holdout,
    count: int,
    reserved: Collection[str] = (),
    distance: Distance = "angle_deg",
) -> Holdout:
    """Greedily, the view farthest from any that is trained on, by the rule's leading distance."""
    pool, poses = _pool(holdout, count, reserved), Poses.of(scene)
    points = {
        "angle_deg": on_sphere(sightlines(poses)),
        "direction_angle_deg": poses.forwards,
        "path_distance": poses.travelled[:, None],
    }[distance]
    chosen, _ = farthest_first(points[poses.rows(pool)], points[poses.rows(holdout.train)], count)
    return _with_training(holdout, (pool[i] for i in chosen))


def add_at_random(
    holdout: Holdout, count: int, seed: int, reserved: Collection[str] = ()
) -> Holdout:
    """As by coverage, a larger count with the same seed adds to a smaller one's views."""
    pool = _pool(holdout, count, reserved)
    chosen = np.random.RandomState(seed).permutation(len(pool))[:count]
    return _with_training(holdout, (pool[i] for i in chosen))


def fixed_set(scene: Scene, split: Split) -> tuple[str, ...]:
    """Every third extrap view along the sector, from its second; in name order for a list.

    That samples the sector from edge to edge, and leaves two thirds of it to choose from.
    """
    along = list(split.arms.extrap.test)
    if split.rule.name in RULES:
        poses = Poses.of(scene)
        rows = RULES[split.rule.name](poses).take(split.rule.start or 0, len(poses.names))
        rank = {poses.names[row]: i for i, row in enumerate(rows)}
        along.sort(key=rank.__getitem__)
    return tuple(sorted(along[1::3]))


def _pool(holdout: Holdout, count: int, reserved: Collection[str]) -> list[str]:
    pool = sorted(set(holdout.test) - set(reserved))
    most = min(len(pool), len(holdout.test) - 1)
    if not 1 <= count <= most:
        raise ViewgapError(
            f"Cannot add {count} of the {len(holdout.test)} held-out views, since some must be "
            f"left to score. Add from 1 to {most}, or hold out more with --count."
        )
    return pool


def _with_training(holdout: Holdout, names: Iterable[str]) -> Holdout:
    added = set(names)
    return Holdout(
        train=tuple(sorted({*holdout.train, *added})),
        test=tuple(name for name in holdout.test if name not in added),
        withheld=holdout.withheld,
    )
