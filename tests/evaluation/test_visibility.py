"""Visibility from depth, against rays cast in the demo's world."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.evaluation.traced import agreement, exact_depth, exact_visibility
from viewgap.datasets.demo.capture import FACING, orbit
from viewgap.datasets.demo.courtyard import courtyard
from viewgap.evaluation import visibility
from viewgap.evaluation.visibility import DepthView, TrainingViews
from viewgap.scene.model import Camera
from viewgap.scene.working_frame import WorkingFrame


@pytest.fixture(scope="module")
def porch():
    """The world, a view into a porch, and the photos outside its sector."""
    world, cameras = courtyard(FACING), orbit()
    others = [*cameras[:5], *cameras[11:]]
    others[20] = others[20].resized(144, 96)
    return world, exact_depth(world, cameras[8]), [exact_depth(world, c) for c in others]


def wall(x=0.0, depth=4.0):
    """A camera at `x` that faces a wall, of which it sees a width of 4."""
    camera = Camera(40, 30, 40, 40, 20, 15, np.eye(3), np.array([-x, 0, 0]))
    return DepthView(camera, torch.full((30, 40), depth), torch.full((30, 40), depth))


def test_counts_and_angles_are_those_of_cast_rays(porch):
    world, view, photos = porch
    found = TrainingViews(photos).visibility(view)
    count, angle = exact_visibility(world, view.camera, [photo.camera for photo in photos])
    right, iou = agreement(found.count == 0, found.unknown, count == 0)
    assert (count == 0).mean() > 0.03
    assert found.unknown.mean() < 0.05
    assert right > 0.97
    assert iou > 0.7
    # The slack also lets in photos that only just miss the surface, so a count can run high.
    assert (found.count < count - 2).mean() < 0.01
    assert (found.count > count + 4).mean() < 0.07
    assert (abs(found.nearest_deg - angle)[count > 0] < 0.1).mean() > 0.95


def test_units_origin_and_batches_change_nothing(porch, monkeypatch):
    _, view, photos = porch
    frame = WorkingFrame(origin=(4e6, -3e5, 100), scale=1024)

    def moved(of):
        return DepthView(frame.camera(of.camera), 1024 * of.median, 1024 * of.blended)

    before = TrainingViews(photos).visibility(view)
    monkeypatch.setitem(visibility.POINTS_AT_ONCE, "cpu", 1)
    after = TrainingViews([moved(photo) for photo in photos]).visibility(moved(view))
    assert (before.count != after.count).mean() < 1e-3


def test_a_photo_sees_only_what_is_in_its_frame_and_its_mask():
    found = TrainingViews([wall(x=1)]).visibility(wall())
    assert (found.count == (np.arange(40) >= 10)).all()
    assert not found.unknown.any()
    assert found.nearest_deg[15, 20] == pytest.approx(14.1, abs=0.1)
    lower = np.broadcast_to(np.arange(30)[:, None] >= 20, (30, 40))
    found = TrainingViews([replace(wall(), mask=lower)]).visibility(wall())
    assert (found.count == lower).all()


def test_a_nearer_surface_hides_a_point():
    found = TrainingViews([wall(depth=2.0)]).visibility(wall())
    assert not found.count.any()
    assert not found.unknown.any()
    assert np.isnan(found.nearest_deg).all()


def test_a_photo_does_not_see_the_back_of_a_thin_wall():
    front = wall()
    turned = replace(
        front.camera, rotation=np.diag([-1.0, 1, -1]), translation=np.array([0, 0, 8.01])
    )
    found = TrainingViews([replace(front, camera=turned)]).visibility(front)
    assert not found.count.any()
    assert not found.unknown.any()


def test_a_pixel_without_a_surface_is_unknown():
    assert TrainingViews([wall()]).visibility(wall(depth=0.0)).unknown.all()


def test_a_sparse_view_has_the_counts_and_angles_of_the_pixels_that_it_keeps(porch):
    _, view, photos = porch
    # What those on the far side see depends on normals, and so on the pixels in between.
    training, some = TrainingViews(photos[:10]), np.s_[::5, ::5]
    whole, sparse = training.visibility(view), training.visibility(view.every(5))
    assert (whole.count[some] != sparse.count).mean() < 0.01
    (angles,) = TrainingViews([wall(x=1)]).angles_deg(wall()).reshape(1, 30, 40)
    assert np.isnan(angles[:, :10]).all()
    assert angles[15, 20] == pytest.approx(14.1, abs=0.1)
