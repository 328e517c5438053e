"""How far held-out views are from training views, and where the cameras stand."""

from dataclasses import dataclass

import numpy as np

from viewgap.protocol.frame import Poses
from viewgap.protocol.holdout import Holdout, Split
from viewgap.scene.model import Floats, Scene

_ROWS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Angles:
    """For each held-out view, in the order of `Holdout.test`, the least over training views."""

    position_deg: Floats
    """Between camera centres, seen from the mean of all centres. This is the paper's distance."""
    direction_deg: Floats
    """Between viewing directions."""


def held_out_angles(scene: Scene, holdout: Holdout) -> Angles:
    poses = Poses.of(scene)
    row = {name: i for i, name in enumerate(poses.names)}
    test, train = [row[name] for name in holdout.test], [row[name] for name in holdout.train]
    return Angles(
        position_deg=_nearest_deg(poses.offsets[test], poses.offsets[train]),
        direction_deg=_nearest_deg(poses.forwards[test], poses.forwards[train]),
    )


def top_view(split: Split) -> dict[str, tuple[float, float]]:
    """Camera centres about their mean as (right, up) on a map drawn from above."""
    centres = np.array(list(split.centres.values()))
    above = _unit(np.array(split.rule.axis))
    right = np.eye(3)[np.abs(above).argmin()]
    right = _unit(right - (right @ above) * above)
    # Right, up and towards the viewer are right-handed, so the map is not mirrored.
    places = (centres - centres.mean(axis=0)) @ np.stack([right, np.cross(above, right)], axis=1)
    return {name: (x, y) for name, (x, y) in zip(split.centres, places.tolist(), strict=True)}


def _unit(vectors: Floats) -> Floats:
    """A zero vector stays zero, which puts it at 90 degrees to everything."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def _nearest_deg(queries: Floats, others: Floats) -> Floats:
    queries, others = _unit(queries), _unit(others)
    cosines = [
        (queries[start : start + _ROWS_AT_ONCE] @ others.T).max(axis=1)
        for start in range(0, len(queries), _ROWS_AT_ONCE)
    ]
    return np.asarray(np.degrees(np.arccos(np.concatenate(cosines).clip(-1, 1))))
