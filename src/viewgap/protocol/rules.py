"""The rules that choose held-out views. Each lines up the N views; extrap takes K in a row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from viewgap.protocol.frame import Poses, Rows, azimuths_deg, level, turns_deg
from viewgap.scene.model import Floats
from viewgap.spec.errors import ViewgapError

PERIOD = 8
MAX_TILT_DEG = 60
_PAPER_SEED = 42
_Y = 1
_TIE_DEG = 1e-4

Axis = tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Lineup:
    """All views in a rule's order. A view's place in it is its rank."""

    rows: Rows
    axis: Axis
    turns_deg: Floats | None = None
    """By rank, how far round each view is, from 0 to 360. None if the line does not close."""

    def seeded_start(self, count: int) -> int:
        starts = len(self.rows) - (count - 1 if self.turns_deg is None else 0)
        return int(np.random.RandomState(_PAPER_SEED).randint(starts))

    def take(self, start: int, count: int) -> Rows:
        return np.roll(self.rows, -start)[:count]


def standard_count(views: int) -> int:
    return ceil(views / PERIOD)


def evenly_spread(views: int, count: int) -> Sequence[int]:
    """The interp arm."""
    if count == standard_count(views):
        return range(0, views, PERIOD)
    return [i * views // count for i in range(count)]


def vertical_axis(poses: Poses) -> Axis:
    """The y axis, unless the cameras' mean up is far from it; signed so that it points up."""
    up = poses.ups.mean(axis=0)
    tilted = abs(up[_Y]) < np.cos(np.radians(MAX_TILT_DEG)) * np.linalg.norm(up)
    index = int(np.abs(up).argmax()) if tilted else _Y
    sign = 1.0 if up[index] > 0 else -1.0
    x, y, z = (sign if i == index else 0.0 for i in range(3))
    return x, y, z


def paper(poses: Poses) -> Lineup:
    """By azimuth about an axis of COLMAP's frame."""
    axis = vertical_axis(poses)
    _require_spread(poses, np.array(axis))
    azimuths = azimuths_deg(poses.centres, axis)
    rows = np.argsort(azimuths, kind="stable")
    return Lineup(rows, axis, azimuths[rows] + 180)


def upright(poses: Poses) -> Lineup:
    """By azimuth about the estimated up."""
    _require_spread(poses, poses.up)
    return _round_from_first_view(poses.offsets, poses.up)


def heading(poses: Poses) -> Lineup:
    """By viewing direction about the estimated up."""
    if np.ptp(level(poses.forwards, poses.up), axis=0).max() < 1e-9:
        raise ViewgapError("all cameras face one way, so no heading differs. Use --rule segment.")
    return _round_from_first_view(poses.forwards, poses.up)


def segment(poses: Poses) -> Lineup:
    """Along the path."""
    if poses.radius <= poses.rounding:
        raise ViewgapError("all cameras are at one spot, so they have no path. Use --rule heading.")
    return Lineup(poses.path, _recorded(poses.up))


RULES: dict[str, Callable[[Poses], Lineup]] = {
    "paper": paper,
    "upright": upright,
    "heading": heading,
    "segment": segment,
}
"""The extrap arm's rules, by name."""


def _require_spread(poses: Poses, axis: Floats) -> None:
    if np.linalg.norm(level(poses.offsets, axis), axis=1).max() <= poses.rounding:
        raise ViewgapError(
            "seen from above, all cameras are at one spot, so they have no sector. "
            "Use --rule heading, or list the views to hold out with --holdout."
        )


def _round_from_first_view(vectors: Floats, up: Floats) -> Lineup:
    """Nothing here depends on the frame: the zero is a view, and names break near ties."""
    reach = np.linalg.norm(level(vectors, up), axis=1)
    off_axis = reach > 1e-6 * reach.max()
    turns = turns_deg(vectors[off_axis.argmax()], vectors, up) * off_axis
    turns = (turns + _TIE_DEG) % 360 - _TIE_DEG
    rows = np.argsort(turns)
    tie = np.cumsum(np.diff(turns[rows], prepend=0) > _TIE_DEG)
    return Lineup(rows[np.lexsort((rows, tie))], _recorded(up), turns[rows].clip(min=0))


def _recorded(axis: Floats) -> Axis:
    # Rounded, so that the last bits of arithmetic on another machine do not change the split.
    x, y, z = (axis.round(6) + 0.0).tolist()
    return x, y, z
