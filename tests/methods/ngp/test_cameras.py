"""The model's frame, and rays through pixels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from viewgap.datasets.demo.capture import orbit
from viewgap.methods.ngp.frame import Frame
from viewgap.methods.ngp.rays import Rig, harmonics
from viewgap.spec.errors import ViewgapError


@pytest.mark.parametrize("turn", [(0, 0, 0), (np.pi, 0, 0), (0.4, -2, 1)])
def test_any_world_is_stood_upright_centred_and_scaled(turn):
    rotation, shift = Rotation.from_rotvec(turn).as_matrix(), np.array([4e6, -30, 7])
    cameras = []
    for camera in orbit():
        turned = camera.rotation @ rotation.T
        translation = 25 * camera.translation - turned @ shift
        cameras.append(replace(camera, rotation=turned, translation=translation))
    frame = Frame.around(cameras)
    placed = [frame.place(camera) for camera in cameras]
    assert np.median([np.linalg.norm(camera.centre) for camera in placed]) == pytest.approx(1)
    up = np.mean([camera.up for camera in placed], axis=0)
    assert up / np.linalg.norm(up) == pytest.approx([0, -1, 0], abs=1e-6)
    assert max(np.linalg.norm(camera.translation[:2]) for camera in placed) < 0.02


def test_cameras_in_one_place_are_refused():
    spot = np.array([1.0, 2, 3])
    with pytest.raises(ViewgapError, match="stand in one place"):
        Frame.around([replace(c, translation=-c.rotation @ spot) for c in orbit()])


def test_rays_project_onto_the_centres_of_their_pixels():
    cameras = [replace(orbit()[3].resized(5, 3), cx=1.0), orbit()[20].resized(2, 7)]
    rays = Rig(cameras, torch.device("cpu")).rays(torch.arange(29), torch.zeros(29))
    assert rays.directions.norm(dim=1) == pytest.approx(1)
    points = (rays.origins + 2 * rays.directions).split([15, 14])
    for camera, own in zip(cameras, points, strict=True):
        x, y, z = (own.numpy() @ camera.rotation.T + camera.translation).T
        rows, columns = np.mgrid[: camera.height, : camera.width].reshape(2, -1) + 0.5
        assert (z > 0).all()
        assert camera.fx * x / z + camera.cx == pytest.approx(columns, abs=1e-4)
        assert camera.fy * y / z + camera.cy == pytest.approx(rows, abs=1e-4)


def test_the_harmonics_are_orthonormal():
    heights, weights = np.polynomial.legendre.leggauss(4)
    z, azimuth = (a.ravel() for a in np.meshgrid(heights, np.arange(8) * np.pi / 4))
    ring = np.sqrt(1 - z**2)
    directions = np.stack([ring * np.cos(azimuth), ring * np.sin(azimuth), z], axis=1)
    terms = harmonics(torch.from_numpy(directions)).numpy()
    assert terms.T * np.tile(weights, 8) * np.pi / 4 @ terms == pytest.approx(np.eye(16))
