"""How far held-out views are from training views, and where the cameras stand."""

from dataclasses import dataclass

import numpy as np

from viewgap.protocol.frame import Poses, Rows, unit
from viewgap.protocol.holdout import Distance, Holdout, Split
from viewgap.protocol.nearest import chord_deg, nearest
from viewgap.scene.model import Floats, Scene


@dataclass(frozen=True, eq=False)
class Angles:
    """For each held-out view, in the order of `Holdout.test`, the least over training views."""

    position_deg: Floats
    """Between camera centres, seen from the mean of all centres. This is the paper's distance."""
    direction_deg: Floats
    """Between viewing directions."""
    path_distance: Floats
    """Along the path through all views in order of capture, in COLMAP's units."""

    def __getitem__(self, distance: Distance) -> Floats:
        return {
            "angle_deg": self.position_deg,
            "direction_angle_deg": self.direction_deg,
            "path_distance": self.path_distance,
        }[distance]


def held_out_angles(scene: Scene, holdout: Holdout) -> Angles:
    poses = Poses.of(scene)
    test, train = poses.rows(holdout.test), poses.rows(holdout.train)
    return Angles(
        position_deg=nearest_deg(sightlines(poses), test, train),
        direction_deg=nearest_deg(poses.forwards, test, train),
        path_distance=_along(poses.travelled[test], np.sort(poses.travelled[train])),
    )


def sightlines(poses: Poses) -> Floats:
    """Unit vectors from the mean centre to each camera; zero for a camera at that centre."""
    apart = np.linalg.norm(poses.offsets, axis=1, keepdims=True) > poses.rounding
    return unit(poses.offsets * apart)


def nearest_deg(directions: Floats, test: Rows, train: Rows) -> Floats:
    """A zero vector is at 90 degrees to every direction, and at 0 to another zero."""
    lifted = on_sphere(directions)
    return chord_deg(nearest(lifted[test], lifted[train])[0])


def on_sphere(directions: Floats) -> Floats:
    """Unit vectors with a fourth coordinate, which zero vectors have to themselves."""
    return np.column_stack([directions, ~directions.any(axis=1)])


def top_view(split: Split) -> dict[str, tuple[float, float]]:
    """Camera centres about their mean as (right, up) on a map drawn from above."""
    centres = np.array(list(split.centres.values()))
    above = unit(np.array(split.rule.axis))
    right = np.eye(3)[np.abs(above).argmin()]
    right = unit(right - (right @ above) * above)
    # Right, up and towards the viewer are right-handed, so the map is not mirrored.
    places = (centres - centres.mean(axis=0)) @ np.stack([right, np.cross(above, right)], axis=1)
    return {name: (x, y) for name, (x, y) in zip(split.centres, places.tolist(), strict=True)}


def _along(places: Floats, stops: Floats) -> Floats:
    stops = np.concatenate([[-np.inf], stops, [np.inf]])
    after = np.searchsorted(stops, places)
    return np.asarray(np.minimum(stops[after] - places, places - stops[after - 1]))
