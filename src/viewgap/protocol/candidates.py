"""Poses that the capture could have had: one of its own cameras, moved or turned a little way."""

from dataclasses import dataclass

import numpy as np

from viewgap.protocol.frame import Poses, Rows, level, unit
from viewgap.protocol.layout import Layout, subject_of
from viewgap.protocol.nearest import nearest
from viewgap.scene.model import Floats

_STEP_DEG = 1
_LEVELS = np.linspace(0.05, 0.95, 7)
"""Quantiles of the capture's own elevations. The ends are left out, for the sake of stray poses."""
_MOST_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Candidates:
    """In COLMAP's frame."""

    centres: Floats
    forwards: Floats
    ups: Floats


def candidates_for(poses: Poses, layout: Layout) -> Candidates:
    return {"orbit": _round_the_subject, "outward": _looking_out, "path": _between}[layout](poses)


def _round_the_subject(poses: Poses) -> Candidates:
    subject, up = subject_of(poses), poses.up
    arms = poses.centres - subject
    directions, like = _all_round(unit(arms), up)
    places = directions * np.linalg.norm(arms[like], axis=1, keepdims=True)
    heights = (places @ up).clip(*np.quantile(arms @ up, _LEVELS[[0, -1]]))
    places = level(places, up) + heights[:, None] * up
    return _upright(subject + places, unit(-places), poses, like)


def _looking_out(poses: Poses) -> Candidates:
    up = poses.up
    forwards, like = _all_round(poses.forwards, up)
    # The photographer turns on the spot, and the camera swings round at arm's length.
    headings = unit(level(poses.forwards, up))
    swings = headings - headings.mean(axis=0)
    arm = (poses.offsets * swings).sum() / max((swings**2).sum(), 1e-9)
    centres = poses.centres[like] + arm * (unit(level(forwards, up)) - headings[like])
    return _upright(centres, forwards, poses, like)


def _between(poses: Poses) -> Candidates:
    steps = np.diff(poses.centres[poses.path], axis=0)
    longest = np.argsort(-np.linalg.norm(steps, axis=1), kind="stable")[:_MOST_STEPS]
    shares = np.arange(1, 16) / 16
    step, share = np.repeat(longest, len(shares)), np.tile(shares, len(longest))
    like = poses.path[step + (share > 0.5)]
    centres = poses.centres[poses.path[step]] + share[:, None] * steps[step]
    return Candidates(centres, poses.forwards[like], poses.ups[like])


def _all_round(directions: Floats, up: Floats) -> tuple[Floats, Rows]:
    """Unit vectors at every bearing and at the elevations of `directions`, with each's nearest."""
    flat = level(directions, up)
    reach = np.linalg.norm(flat, axis=1)
    ahead = unit(flat[np.argmax(reach >= reach.max() / 2)])
    sines = np.unique(np.quantile(directions @ up, _LEVELS).clip(-1, 1).round(6))[:, None, None]
    bearings = np.radians(np.arange(0, 360, _STEP_DEG))[:, None]
    ring = np.cos(bearings) * ahead + np.sin(bearings) * np.cross(up, ahead)
    grid = (np.sqrt(1 - sines**2) * ring + sines * up).reshape(-1, 3)
    return grid, nearest(grid, directions)[1]


def _upright(centres: Floats, forwards: Floats, poses: Poses, like: Rows) -> Candidates:
    # A camera that looks straight down has no level way up, and keeps that of its neighbour.
    steep = np.abs(forwards @ poses.up)[:, None] > 0.999
    ups = np.where(steep, poses.ups[like], poses.up)
    ups = ups - (ups * forwards).sum(axis=1, keepdims=True) * forwards
    return Candidates(centres, forwards, unit(ups))
