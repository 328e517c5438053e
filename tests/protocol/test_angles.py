import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.protocol.test_split import turned
from tests.scene.builders import look_at, orbit, scene_of
from viewgap.protocol.angles import held_out_angles, top_view
from viewgap.protocol.holdout import Holdout
from viewgap.protocol.split import make_split
from viewgap.scene.model import View


def test_angles_on_a_ring():
    steps = np.radians(np.arange(12) * 30)
    views = [View(f"{i:02}", look_at((np.sin(a), -1, np.cos(a)))) for i, a in enumerate(steps)]
    scene = scene_of(views)
    angles = held_out_angles(scene, Holdout(train=scene.names[3:], test=("01", "00", "02")))
    np.testing.assert_allclose(angles.position_deg, [60, 30, 30])
    # The cameras look 45 degrees down, so their directions are closer than their azimuths.
    expected = np.degrees(np.arccos((np.cos(np.radians([60, 30, 30])) + 1) / 2))
    np.testing.assert_allclose(angles.direction_deg, expected)


@pytest.mark.parametrize("euler", [(0, 0, 0), (180, 0, 0), (90, 0, 0), (-90, 0, 0), (0, 0, 90)])
def test_the_top_view_is_what_a_camera_overhead_sees(euler):
    views = orbit()
    rotation = Rotation.from_euler("xyz", euler, degrees=True).as_matrix()
    places = np.array(list(top_view(make_split(scene_of(turned(views, rotation)))).values()))
    overhead = look_at((0, -9, 0), up=(0, 0, 1))
    seen = np.array([overhead.rotation @ view.camera.centre for view in views])[:, :2] * (1, -1)
    turn = np.linalg.lstsq(seen - seen.mean(axis=0), places)[0]
    np.testing.assert_allclose((seen - seen.mean(axis=0)) @ turn, places, atol=1e-9)
    assert np.linalg.det(turn) == pytest.approx(1)
