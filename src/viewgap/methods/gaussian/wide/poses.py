"""Virtual cameras, for the places where no training camera stands.

The distance between two poses joins that of their centres, in subject depths, with that of their
unit viewing directions.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from viewgap.hooks import Camera, Run
from viewgap.methods.gaussian.start import sampled
from viewgap.scene.model import Floats

# A few stray points must not count as the nearest surface.
NEAREST_SHARE = 0.01
CANDIDATES_EACH = 8
OVERSHOOT = 0.25
"""How far a path runs on past its two cameras, as a share of its length."""
JITTER = 0.08
"""In radians, and in subject depths."""
FAR = 0.5
"""Any distance from the training cameras over this counts as this."""


def clearance(cameras: Sequence[Camera], run: Run) -> Floats:
    """The distance from each camera to the nearest surface."""
    points = sampled(run.points)
    rank = 1 + int(NEAREST_SHARE * len(points))
    return np.asarray(KDTree(points).query([c.centre for c in cameras], [rank])[0][:, 0])


def virtual_cameras(run: Run, count: int) -> list[Camera]:
    """On the paths between pairs of training cameras, and the likelier the farther from any."""
    rng, total = run.random("virtual cameras"), CANDIDATES_EACH * count
    first, second = rng.integers(len(run.cameras), size=(2, total))
    turns = Rotation.from_matrix([camera.rotation.T for camera in run.cameras])
    centres = np.array([camera.centre for camera in run.cameras])
    shares = rng.uniform(-OVERSHOOT, 1 + OVERSHOOT, total)
    turns, centres = screwed(turns[first], centres[first], turns[second], centres[second], shares)
    on_path = np.hstack([centres / run.subject_depth, turns.apply([0, 0, 1])])
    turns = turns * Rotation.from_rotvec(rng.normal(0, JITTER, (total, 3)))
    centres += rng.normal(0, JITTER * run.subject_depth, (total, 3))
    cameras = [
        replace(run.cameras[index], rotation=rotation, translation=-rotation @ centre)
        for index, rotation, centre in zip(first, turns.inv().as_matrix(), centres, strict=True)
    ]
    novelty, _ = KDTree(coordinates(run.cameras, run)).query(on_path)
    # A camera that is nearer to a surface than any photo was may well be inside it.
    is_free = clearance(cameras, run) > clearance(run.cameras, run).min() / 2
    weights = np.minimum(novelty, FAR) * is_free + 1e-9
    chosen = rng.choice(total, count, replace=False, p=weights / weights.sum())
    return [cameras[index] for index in chosen]


def screwed(
    turn: Rotation, centre: Floats, last_turn: Rotation, last_centre: Floats, shares: Floats
) -> tuple[Rotation, Floats]:
    """Poses at these shares of the screw motions from one pose to another.

    That is an arc round the subject that both cameras face, and a line if they are parallel.
    """
    spin = (last_turn * turn.inv()).as_rotvec()
    angle = np.linalg.norm(spin, axis=1, keepdims=True)
    axis, chord, t = spin / np.maximum(angle, 1e-12), last_centre - centre, shares[:, None]
    along = axis * (axis * chord).sum(1, keepdims=True)
    # A chord of part of an arc is shorter by sin(t a / 2) / sin(a / 2), and turned back.
    shorter = t * np.sinc(t * angle / (2 * np.pi)) / np.sinc(angle / (2 * np.pi))
    across = shorter * Rotation.from_rotvec((t - 1) / 2 * spin).apply(chord - along)
    return Rotation.from_rotvec(t * spin) * turn, centre + t * along + across


def coordinates(cameras: Sequence[Camera], run: Run) -> Floats:
    return np.array([[*camera.centre / run.subject_depth, *camera.forward] for camera in cameras])
