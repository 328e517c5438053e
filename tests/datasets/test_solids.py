import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from viewgap.datasets.demo.solids import OPENING, Shape, cast, row

CENTRE, HALF, TURN = (0.2, -0.1, 0.3), (0.6, 0.9, 0.4), 0.7


def inside(shape, points):
    own = Rotation.from_euler("y", TURN).inv().apply(points - CENTRE)
    x, y, z = (own / HALF).T
    box = np.abs([x, y, z]).max(axis=0) < 1
    above_spring = np.maximum(own[:, 1] - (HALF[1] - HALF[0]), 0)
    return {
        Shape.ELLIPSOID: x**2 + y**2 + z**2 < 1,
        Shape.CYLINDER: box & (x**2 + z**2 < 1),
        Shape.BOX: box,
        Shape.ARCH: box & (np.hypot(own[:, 0], above_spring) > OPENING * HALF[0]),
    }[shape]


@pytest.mark.parametrize("shape", Shape)
def test_rays_stop_where_small_steps_first_enter_the_solid(shape):
    random = np.random.default_rng(0)
    origins = random.uniform(-1.3, 1.3, (300, 3))
    origins = origins[~inside(shape, origins)]
    directions = random.normal(CENTRE, 0.4, origins.shape) - origins
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    solids = np.array([row(shape, CENTRE, HALF, TURN)])
    met, distances, normals = cast(solids, origins, directions)

    # Each ray steps just past its claimed distance too, since it may only clip a corner.
    phases = (np.where(met < 0, 0, distances) + 1e-6) % 1e-3
    steps = np.arange(0, 4, 1e-3) + phases[:, None]
    along = origins[:, None] + steps[..., None] * directions[:, None]
    entered = inside(shape, along.reshape(-1, 3)).reshape(len(origins), -1)
    hit = entered.any(axis=1)
    assert 0.3 < hit.mean() < 0.95
    np.testing.assert_array_equal(met, np.where(hit, 0, -1))
    np.testing.assert_allclose(distances[hit], steps[hit, entered[hit].argmax(axis=1)], atol=2e-6)

    # A normal points outwards, at right angles to the way the point moves as the ray shifts.
    origins, directions, normals = origins[hit], directions[hit], normals[hit]
    points = origins + distances[hit, None] * directions
    assert not inside(shape, points + 1e-6 * normals).any()
    assert inside(shape, points - 1e-6 * normals).all()
    shifted = origins + random.normal(0, 1e-7, origins.shape)
    moved = shifted + cast(solids, shifted, directions)[1][:, None] * directions - points
    np.testing.assert_allclose((moved * normals).sum(axis=1), 0, atol=1e-10)


def test_the_nearest_solid_hides_the_rest():
    solids = np.array([row(Shape.BOX, (0, 0, z), (1, 1, 1), 0) for z in (9, 5, -4, 12)], float)
    met, distances, _ = cast(solids, np.zeros((1, 3)), np.array([[0.0, 0.0, 1.0]]))
    assert (met[0], distances[0]) == (1, 4)
