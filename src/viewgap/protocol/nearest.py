"""Nearest neighbours, and the greedy choice of what is farthest from them."""

import numpy as np

from viewgap.protocol.frame import Rows
from viewgap.scene.model import Floats

_MOST_PAIRS = 30_000_000
"""Up to here, trying every pair is quicker than importing SciPy."""
_PAIRS_AT_ONCE = 1_000_000


def nearest(queries: Floats, others: Floats | None = None) -> tuple[Floats, Rows]:
    """Each query's distance to the nearest of `others`, and its row. None: the other queries."""
    points = queries if others is None else others
    search = _by_tree if len(queries) * len(points) > _MOST_PAIRS else _by_pairs
    rows = search(queries, points, others is None)
    return np.linalg.norm(queries - points[rows], axis=1), rows


def chord_deg(chords: Floats) -> Floats:
    """The angle between two unit vectors that are this far apart."""
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1))))


def farthest_first(candidates: Floats, taken: Floats, count: int) -> tuple[list[int], Floats]:
    """`count` rows, each the farthest from `taken` and from those before it, and how far."""
    distances = nearest(candidates, taken)[0]
    rows, reached = [], []
    for _ in range(count):
        rows.append(row := int(distances.argmax()))
        reached.append(distances[row])
        distances = np.minimum(distances, np.linalg.norm(candidates - candidates[row], axis=1))
        distances[row] = -1
    return rows, np.array(reached)


def _by_pairs(queries: Floats, points: Floats, skip_self: bool) -> Rows:
    middle = points.mean(axis=0)
    queries, points = queries - middle, points - middle
    halves, step = (points**2).sum(axis=1) / 2, max(1, _PAIRS_AT_ONCE // len(points))
    rows = []
    for start in range(0, len(queries), step):
        closeness = queries[start : start + step] @ points.T - halves
        if skip_self:
            np.fill_diagonal(closeness[:, start:], -np.inf)
        rows.append(closeness.argmax(axis=1))
    return np.concatenate(rows)


def _by_tree(queries: Floats, points: Floats, skip_self: bool) -> Rows:
    from scipy.spatial import KDTree

    # A tree cannot divide equal points, and would search them one by one.
    order = np.lexsort(points.T)
    begins = np.concatenate([[True], np.diff(points[order], axis=0).any(axis=1)])
    first = order[begins]
    tree = KDTree(points[first], leafsize=64, balanced_tree=False)
    if not skip_self:
        return np.asarray(first[tree.query(queries, workers=-1)[1]])
    rows = np.empty_like(order)
    second = tree.query(points[first], k=2, workers=-1)[1][:, 1]
    rows[first] = first[second.clip(max=len(first) - 1)]
    twins = np.flatnonzero(~begins)
    rows[order[twins]], rows[order[twins - 1]] = order[twins - 1], order[twins]
    return rows
