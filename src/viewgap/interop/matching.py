"""Which of a scene's views a trainer's cameras are: by pose first, since names get changed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from viewgap.interop.layouts import RANK, slug
from viewgap.protocol.frame import Poses
from viewgap.protocol.holdout import Split
from viewgap.scene.model import Floats, Scene, View

_TOLERANCE = 1e-3
"""As a share of the cameras' radius, and in radians: above rounding, below a new run of SfM."""


@dataclass(frozen=True, eq=False)
class Places:
    """Where each view is, in COLMAP's frame."""

    names: tuple[str, ...]
    centres: Floats
    forwards: Floats | None
    """A split file alone does not hold them."""
    from_scene: Floats
    """From the scene's own frame, in which it is exported."""

    @classmethod
    def of(cls, scene: Scene | None, split: Split) -> Self:
        if scene is None:
            centres = np.array(list(split.centres.values()))
            return cls(tuple(split.centres), centres, None, np.eye(4))
        poses = Poses.of(scene)
        return cls(poses.names, poses.centres, poses.forwards, scene.world_to_colmap)


def identify(views: Sequence[View], places: Places) -> list[str | None]:
    """The name of each view in `places`, or None where no single one has its pose."""
    centres = np.array([view.camera.centre for view in views])
    forwards = np.array([view.camera.forward for view in views])
    namesakes = _namesakes(views, places.names)
    best: list[str | None] = [None] * len(views)
    for frame in (places.from_scene, np.eye(4), _fitted(centres, namesakes, places)):
        if frame is None or None not in best:
            continue
        moved = centres @ frame[:3, :3].T + frame[:3, 3]
        turned = forwards @ frame[:3, :3].T / np.linalg.norm(frame[:3, 0])
        found = [
            _only(near, named, places.names)
            for near, named in zip(_near(moved, turned, places), namesakes, strict=True)
        ]
        best = min(best, found, key=lambda names: names.count(None))
    return best


def _namesakes(views: Sequence[View], names: Sequence[str]) -> list[set[int]]:
    """For each view, the names that an export or a trainer could have turned into its own."""
    rows = defaultdict(set)
    for row, name in enumerate(names):
        for spelling in (name, name.rpartition("/")[2].partition(".")[0]):
            rows[slug(spelling)].add(row)
    return [rows[slug(view.name)] or rows[slug(RANK.sub("", view.name))] for view in views]


def _near(centres: Floats, forwards: Floats, places: Places) -> list[list[int]]:
    from scipy.spatial import KDTree

    radius = np.sqrt(places.centres.var(axis=0).sum()) + 1e-6 * np.abs(places.centres).max() or 1
    known, asked = places.centres / radius, centres / radius
    if places.forwards is not None:
        known, asked = np.hstack([known, places.forwards]), np.hstack([asked, forwards])
    return list(KDTree(known).query_ball_point(asked, _TOLERANCE))


def _only(near: list[int], named: set[int], names: Sequence[str]) -> str | None:
    rows = near if len(near) == 1 else [row for row in near if row in named]
    return names[rows[0]] if len(rows) == 1 else None


def _fitted(centres: Floats, namesakes: list[set[int]], places: Places) -> Floats | None:
    """The similarity that best takes cameras onto their namesakes (Umeyama, 1991)."""
    pairs = [(i, min(rows)) for i, rows in enumerate(namesakes) if len(rows) == 1]
    if len(pairs) < 4:
        return None
    old, new = centres[[i for i, _ in pairs]], places.centres[[row for _, row in pairs]]
    offsets = old - old.mean(axis=0)
    left, sizes, right = np.linalg.svd((new - new.mean(axis=0)).T @ offsets)
    if not sizes[0]:
        return None
    signs = np.array([1, 1, np.linalg.det(left @ right)])
    frame = np.eye(4)
    frame[:3, :3] = (left * signs) @ right * (sizes @ signs) / (offsets**2).sum()
    frame[:3, 3] = new.mean(axis=0) - frame[:3, :3] @ old.mean(axis=0)
    return frame
