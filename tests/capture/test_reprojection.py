"""Photos of a flat wall, for which a homography gives every other view exactly."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from viewgap.capture.check.reprojection import Reprojector, lesson_of
from viewgap.evaluation.visibility import DepthView
from viewgap.scene.model import Camera

DEPTH = np.full((30, 40), 4, np.float32)
WALL = cv2.resize(np.random.default_rng(0).random((6, 12, 3), np.float32), (120, 30))


def camera_at(x, origin=0.0):
    """A step of 0.1 shifts the wall by one pixel."""
    return Camera(40, 30, 40, 40, 20, 15, np.eye(3), -np.array([origin + x, origin, origin]))


def seen_from(x):
    return WALL[:, round(40 + 10 * x) :][:, :40]


def lesson_at(x, error=0.0, mask=None):
    return lesson_of(np.uint8(255 * seen_from(x) + 0.5), mask, seen_from(x) + np.float32(error))


def reprojector(places, lessons, origin=0.0):
    depth = torch.from_numpy(DEPTH)
    return Reprojector([DepthView(camera_at(x, origin), depth, depth) for x in places], lessons)


@pytest.mark.parametrize("origin", [0.0, 1e7])
def test_photos_give_the_wall_as_far_as_they_frame_it(origin):
    found = reprojector([1, 2], [lesson_at(1), lesson_at(2)], origin)(camera_at(0, origin), DEPTH)
    assert (found.reached == (np.arange(40) >= 10)).all()
    assert found.colour[:, 10:] == pytest.approx(seen_from(0)[:, 10:], abs=0.003)


def test_the_residual_is_that_of_the_nearer_photo_unless_it_is_masked():
    mask = np.broadcast_to(np.arange(40) < 20, (30, 40))
    lessons = [lesson_at(0, 0.2, mask), lesson_at(1, 0.1)]
    residual = reprojector([0, 1], lessons)(camera_at(0), DEPTH).residual
    assert residual[:, :20] == pytest.approx(0.2**2, rel=0.03)
    assert residual[:, 20:] == pytest.approx(0.1**2, rel=0.05)


def test_a_photo_hardly_counts_where_something_hides_the_wall_from_it():
    wall = torch.from_numpy(DEPTH)
    views = [DepthView(camera_at(x), wall, wall) for x in (-0.5, 0.5)]
    views[0] = replace(views[0], median=wall / 2)
    lessons = [np.full((30, 40, 4), 255, np.uint8), lesson_at(0.5)]
    colour = Reprojector(views, lessons)(camera_at(0), DEPTH).colour
    assert colour[:, 5:] == pytest.approx(seen_from(0)[:, 5:], abs=0.03)


def test_detail_too_fine_for_the_render_counts_as_error():
    stripes = np.broadcast_to(np.uint8([102, 153] * 4)[None, :, None], (8, 8, 3))
    lesson = lesson_of(stripes, None, np.full((4, 4, 3), 0.5, np.float32))
    assert lesson / 255 == pytest.approx(
        np.broadcast_to([0.5, 0.5, 0.5, 0.1], (4, 4, 4)), abs=0.003
    )
