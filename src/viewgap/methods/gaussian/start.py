"""The scene's extent, and the Gaussians that training starts from."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree

from viewgap.scene.model import ROUNDING, Camera, Floats, Points
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import MAX_SH_DEGREE
from viewgap.splats.gaussians import SH_DC, Gaussians
from viewgap.splats.morton import morton_order

NEIGHBOURS = 3
RANDOM_POINTS = 100_000
SAMPLED_POINTS, SAMPLED_CAMERAS = 5_000, 50
# In extents. An orbit's subject lies at about 1, and its surroundings beyond.
RANDOM_DEPTHS = (0.4, 2.5)


def scene_extent(cameras: Sequence[Camera]) -> float:
    """The recipe's unit of length, from the training cameras alone."""
    centres = np.array([camera.centre for camera in cameras])
    middle = centres.mean(0)
    extent = 1.1 * float(np.linalg.norm(centres - middle, axis=1).max())
    offset = float(np.linalg.norm(middle))
    if extent <= ROUNDING * offset:
        raise ViewgapError(
            "The training cameras all stand at one point, so 3DGS has no depth to learn. "
            "Use a capture in which the camera moves."
        )
    return extent


def sampled(points: Points) -> Floats:
    """The positions of a few thousand, which are enough to tell where the surfaces are."""
    return points.positions[:: len(points.positions) // SAMPLED_POINTS + 1]


def subject_depth(cameras: Sequence[Camera], points: Points) -> float:
    """The median depth of the points in the middle half of the photos, from a sample of each."""
    positions, depths = sampled(points), []
    for camera in cameras[:: len(cameras) // SAMPLED_CAMERAS + 1]:
        x, y, z = (positions @ camera.rotation.T + camera.translation).T
        reach = np.maximum(abs(x) * camera.fx / camera.width, abs(y) * camera.fy / camera.height)
        depths += z[reach < z / 4].tolist()
    return float(np.median(depths)) if depths else scene_extent(cameras)


def random_points(cameras: Sequence[Camera], extent: float, rng: np.random.Generator) -> Points:
    """Grey points scattered through what the cameras see, at most one for each pixel of a photo."""
    total = min(RANDOM_POINTS, cameras[0].width * cameras[0].height)
    each = -(-total // len(cameras))
    clouds = []
    for camera in cameras:
        x = (rng.uniform(0, camera.width, each) - camera.cx) / camera.fx
        y = (rng.uniform(0, camera.height, each) - camera.cy) / camera.fy
        depths = extent * rng.uniform(*RANDOM_DEPTHS, (each, 1))
        clouds.append(camera.centre + np.stack([x, y, np.ones(each)], 1) * depths @ camera.rotation)
    positions = np.concatenate(clouds)
    return Points(positions, np.full(positions.shape, 128, np.uint8))


def gaussians_at(
    points: Points, opacity: float = 0.1, scale: float = 1.0, sh_degree: int = MAX_SH_DEGREE
) -> Gaussians:
    """A faint ball at each point, `scale` times as wide as the distance to its neighbours."""
    if (count := len(points.positions)) <= NEIGHBOURS:
        raise ViewgapError(f"`points` must hold over {NEIGHBOURS} points, and holds {count}.")
    distances, _ = KDTree(points.positions).query(points.positions, NEIGHBOURS + 1, workers=-1)
    scales = scale * np.sqrt(np.maximum((distances[:, 1:] ** 2).mean(1), 1e-7))
    gaussians = Gaussians(
        means=torch.tensor(points.positions).float(),
        log_scales=torch.tensor(np.log(scales)).float()[:, None].repeat(1, 3),
        quats=torch.tensor([1.0, 0, 0, 0]).repeat(count, 1),
        opacity_logits=torch.full((count,), opacity).logit(),
        sh_dc=(torch.tensor(points.colours) / 255 - 0.5) / SH_DC,
        sh_rest=torch.zeros(count, (sh_degree + 1) ** 2 - 1, 3),
    )
    order = morton_order(gaussians.means)
    return gaussians.map(lambda values: values[order])
