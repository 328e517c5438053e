"""Which starting points an arm could have had without its held-out photos."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from viewgap.protocol.holdout import Holdout
from viewgap.scene.model import Points, Scene, Tracks
from viewgap.spec.errors import ViewgapError

PointsPolicy = Literal["all", "train-only"]


def supported(points: Points, train_names: Iterable[str]) -> NDArray[np.bool_] | None:
    """Which points two or more distinct training views observe. None without tracks."""
    tracks, train = points.tracks, set(train_names)
    if tracks is None or not len(tracks.points):
        return None
    kept = np.array([name in train for name in tracks.names])[tracks.views]
    observed, views = tracks.points[kept], tracks.views[kept]
    # A point has two distinct views if any of its views differs from some one of them.
    witness = np.zeros(len(points.positions), np.int64)
    witness[observed] = views
    return np.bincount(observed[views != witness[observed]], minlength=len(witness)) > 0


def starting_points(scene: Scene, holdout: Holdout, policy: str) -> Points | None:
    """The points that training on `holdout` starts from, under a `PointsPolicy`."""
    if policy == "all":
        return scene.points
    if policy != "train-only":
        raise ViewgapError(f"--points cannot be {policy!r}. Choose all or train-only.")
    points = scene.points
    keep = None if points is None else supported(points, holdout.train)
    if points is None or points.tracks is None or keep is None:
        raise ViewgapError(
            f"--points train-only: {scene.source} does not say which photos observe which points. "
            "Give the COLMAP model that holds the tracks, or use --points all."
        )
    if not keep.any():
        raise ViewgapError(
            f"--points train-only: no point of {scene.source} is observed by two training photos. "
            "Hold out fewer views, or use --points all."
        )
    tracks = _tracks_within(points.tracks, keep, set(holdout.train))
    return Points(points.positions[keep], points.colours[keep], tracks)


def _tracks_within(tracks: Tracks, keep: NDArray[np.bool_], train: set[str]) -> Tracks:
    rows = keep[tracks.points] & np.array([name in train for name in tracks.names])[tracks.views]
    renumbered = np.cumsum(keep) - 1
    return Tracks(tracks.names, renumbered[tracks.points[rows]], tracks.views[rows])
