"""Generated captures of each kind. Up is -y."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from tests.scene.builders import look_at, scene_of
from viewgap.scene.model import View


def capture(centres, forwards, names=None):
    views = []
    for i, (centre, forward) in enumerate(zip(centres, forwards, strict=True)):
        camera = look_at(-np.asarray(forward, float))
        camera = replace(camera, translation=-camera.rotation @ centre)
        views.append(View(names[i] if names else f"{i:05}.png", camera))
    return scene_of(views)


def bearings(degrees, y=0.0):
    angles = np.radians(degrees)
    return np.stack([np.sin(angles), np.full(len(angles), y), np.cos(angles)], axis=1)


def ring(degrees, names=None):
    """Round the origin, 4 from its axis and 1 above it."""
    centres = 4 * bearings(degrees, -0.25)
    return capture(centres, -centres, names)


def cloud(count, seed=0):
    """Round the origin, at uneven azimuths, heights and distances, in no order."""
    rng = np.random.default_rng(seed)
    centres = bearings(rng.uniform(0, 360, count)) * rng.uniform(3, 5, (count, 1))
    centres[:, 1] = rng.uniform(-2, -0.5, count)
    return capture(centres, rng.normal(0, 0.1, (count, 3)) - centres)


def panorama(degrees, jitter=0.0, arm=0.0):
    """Looking outward from (1, 2, 3)."""
    forwards = bearings(degrees)
    shake = np.random.default_rng(0).normal(0, jitter, forwards.shape)
    return capture(shake + arm * forwards + (1, 2, 3), forwards)


def street(places, names=None, sway=0.0):
    """Driving along z."""
    shake = np.random.default_rng(0).normal(0, sway, (len(places), 3))
    return capture(np.outer(places, (0, 0, 1.0)) + shake, shake / 10 + (0, 0, 1), names)


def moved(scene, seed):
    """After a random rotation, shift and scaling of the world."""
    rng = np.random.default_rng(seed)
    turn, shift = Rotation.from_quat(rng.normal(size=4)).as_matrix(), rng.normal(0, 50, 3)
    scale, views = 10 ** rng.uniform(-2, 2), []
    for view in scene.views:
        rotation = view.camera.rotation @ turn.T
        translation = -rotation @ (scale * turn @ view.camera.centre + shift)
        camera = replace(view.camera, rotation=rotation, translation=translation)
        views.append(replace(view, camera=camera))
    return scene_of(views)


def numbers(names):
    return [int(name.partition(".")[0]) for name in names]
