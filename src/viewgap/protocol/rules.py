"""The rules that choose held-out views. Each gives positions in the sorted list of N views."""

import logging
from collections.abc import Callable, Sequence
from math import ceil

import numpy as np

from viewgap.protocol.frame import Poses
from viewgap.protocol.holdout import Rule
from viewgap.spec.errors import ViewgapError

log = logging.getLogger(__name__)

PERIOD = 8
_PAPER_SEED = 42
_MAX_TILT_DEG = 60
_Y = 1


def standard_count(views: int) -> int:
    return ceil(views / PERIOD)


def evenly_spread(views: int, count: int) -> Sequence[int]:
    """The interp arm."""
    if count == standard_count(views):
        return range(0, views, PERIOD)
    return [i * views // count for i in range(count)]


def vertical_axis(poses: Poses) -> tuple[float, float, float]:
    """The y axis, unless the cameras' mean up is far from it; signed so that it points up."""
    up = poses.ups.mean(axis=0)
    tilted = abs(up[_Y]) < np.cos(np.radians(_MAX_TILT_DEG)) * np.linalg.norm(up)
    index = int(np.abs(up).argmax()) if tilted else _Y
    sign = 1.0 if up[index] > 0 else -1.0
    x, y, z = (sign if i == index else 0.0 for i in range(3))
    return x, y, z


def paper(poses: Poses, count: int) -> tuple[Sequence[int], Rule]:
    """`count` views in a row by azimuth, from a start that depends on N alone."""
    axis = vertical_axis(poses)
    about = int(np.abs(axis).argmax())
    if about != _Y:
        log.warning(
            "The cameras' mean up is over %d degrees from the y axis, so azimuth is measured "
            "about %s.",
            *(_MAX_TILT_DEG, "xyz"[about]),
        )
    # About y this is atan2(x, z); about z, atan2(y, x); about x, atan2(z, y).
    sine, cosine = poses.offsets[:, (about + 2) % 3], poses.offsets[:, (about + 1) % 3]
    if np.hypot(sine, cosine).max() <= 1e-9 * np.abs(poses.centres).max():
        raise ViewgapError(
            "seen from above, all cameras are at one spot, so they have no sector. "
            "List the views to hold out with --holdout."
        )
    order = np.argsort(np.arctan2(sine, cosine), kind="stable")
    start = int(np.random.RandomState(_PAPER_SEED).randint(len(order)))
    return np.roll(order, -start)[:count].tolist(), Rule(name="paper", axis=axis, start=start)


RULES: dict[str, Callable[[Poses, int], tuple[Sequence[int], Rule]]] = {"paper": paper}
"""The extrap arm's rules, by name."""
