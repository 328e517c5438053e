"""Textures, as functions of position. Their edges are a little soft, like a photo's."""

import numpy as np

from viewgap.datasets.demo.solids import Vector
from viewgap.datasets.demo.tracer import GAMMA, Paint
from viewgap.scene.model import Floats

Pattern = Floats
"""One value per point, (N,). It is read as a choice between two paints: below or above 0."""


def colour(code: str) -> Floats:
    """A colour written as in CSS, in linear light."""
    return (np.frombuffer(bytes.fromhex(code[1:]), np.uint8) / 255) ** GAMMA


def blend(below: Floats, above: Floats, pattern: Pattern) -> Floats:
    """`below` where the pattern is -1 or less, and `above` where it is 1 or more."""
    share = (np.clip(pattern, -1, 1)[:, None] + 1) / 2
    return np.asarray(below + (above - below) * share)


def noise(points: Floats, frequency: float) -> Pattern:
    """Smooth blotches within -1 and 1: waves that bend one another."""
    x, y, z = (frequency * points.T).astype(np.float32)
    waves = np.sin(x + 1.7 * np.sin(0.9 * y + 0.6 * z)) + np.sin(y + 1.3 * np.sin(1.1 * z - x))
    return np.asarray((waves + np.sin(z + 1.5 * np.sin(0.8 * x + 0.7 * y))) / 3, np.float64)


def mottled(dark: str, light: str, frequency: float) -> Paint:
    return lambda p: blend(colour(dark), colour(light), 1.5 * noise(p, frequency))


def striped(a: str, b: str, waves: Vector) -> Paint:
    """Flat bands. `waves` is in radians per unit along each axis."""
    return lambda p: blend(colour(a), colour(b), 4 * np.sin((p * waves).sum(axis=1)))


def segmented(a: str, b: str, count: int) -> Paint:
    """Like a beach ball."""
    return lambda p: blend(colour(a), colour(b), 4 * np.sin(count * np.arctan2(p[:, 0], p[:, 2])))


def sunburst(a: str, b: str, count: int) -> Paint:
    """Rays from the middle of a wall."""
    return lambda p: blend(colour(a), colour(b), 3 * np.sin(count * np.arctan2(p[:, 0], p[:, 1])))


def paving(p: Floats) -> Floats:
    """A star of stone, a chequered ring, and then a lawn."""
    radius, azimuth = np.hypot(p[:, 0], p[:, 2]), np.arctan2(p[:, 0], p[:, 2])
    chequer = np.sin(16 * azimuth) * np.sin(12 * np.log(radius + 0.1))
    tiles = blend(colour("#cf8f6b"), colour("#ecdcc0"), 6 * chequer)
    tiles = blend(colour("#3d7f95"), tiles, 40 * (np.abs(radius - 2.25) - 0.09))
    lawn = blend(colour("#5d8f43"), colour("#86ad52"), 1.4 * noise(p, 2.5))
    return blend(tiles, lawn, 30 * (radius - 3.9))


def landscape(p: Floats) -> Floats:
    """Two ranges of hills under clouds."""
    height, azimuth = p[:, 1], np.arctan2(p[:, 0], p[:, 2])
    view = blend(colour("#cfe6f2"), colour("#5ba3e3"), height / 1.6 - 1.7)
    view = blend(view, colour("#ffffff"), 4 * noise(p * (1, 3, 1), 0.7) - 2)
    far = 2.0 + 0.45 * np.sin(5 * azimuth) + 0.2 * np.sin(13 * azimuth + 1)
    near = 0.9 + 0.35 * np.sin(7 * azimuth + 2) + 0.12 * np.sin(17 * azimuth)
    view = blend(colour("#8aa9c6"), view, 16 * (height - far))
    return blend(mottled("#5c8c68", "#7aa574", 1.5)(p), view, 16 * (height - near))
