"""A far shell of Gaussians, so that what no photo saw is a likely colour rather than black."""

import numpy as np
import torch
from scipy.special import softmax
from torch.nn.functional import adaptive_avg_pool2d

from viewgap.hooks import Gaussians, Points, Run, gaussians_at
from viewgap.scene.model import Floats

COUNT = 400
OPACITY = 0.9
WIDTH = 0.6
"""As a share of the distance to the neighbours."""
CELLS = 8
"""Along each side of a photo."""
SHARPNESS = 30
"""A cell that is turned away by an angle a counts for exp(SHARPNESS (cos a - 1))."""


def middle(run: Run) -> Floats:
    return np.asarray(np.mean([camera.centre for camera in run.cameras], 0))


def radius(run: Run) -> float:
    """Well beyond the cameras, and all of the points but strays."""
    reach = np.quantile(np.linalg.norm(run.points.positions - middle(run), axis=1), 0.98)
    return 3 * max(float(reach), run.extent)


def shell(run: Run) -> Gaussians:
    """Each is coloured like the parts of the photos that look most nearly its way."""
    # Fibonacci's spiral spreads them evenly.
    z, turn = 1 - (2 * np.arange(COUNT) + 1) / COUNT, np.pi * (3 - 5**0.5) * np.arange(COUNT)
    directions = np.stack(
        [np.cos(turn) * np.sqrt(1 - z**2), np.sin(turn) * np.sqrt(1 - z**2), z], 1
    )
    rays, colours = map(
        np.concatenate, zip(*(_cells(run, i) for i in range(len(run.cameras))), strict=True)
    )
    mixed = softmax(SHARPNESS * directions @ rays.T, axis=1) @ colours
    points = Points(middle(run) + radius(run) * directions, mixed.round().astype(np.uint8))
    return gaussians_at(points, OPACITY, WIDTH, run.sh_degree)


def unframed(shell: Gaussians, run: Run) -> Gaussians:
    """The part of the shell that lies outside every photo's frame."""
    places, is_outside = shell.means.numpy(force=True), np.ones(len(shell), bool)
    for camera in run.cameras:
        x, y, z = (places @ camera.rotation.T + camera.translation).T
        reach = np.maximum(abs(x) * camera.fx / camera.width, abs(y) * camera.fy / camera.height)
        is_outside &= reach >= z / 2
    return shell.map(lambda values: values[torch.from_numpy(is_outside)])


def _cells(run: Run, index: int) -> tuple[Floats, Floats]:
    """The direction and mean colour of each cell of a photo that is not wholly masked."""
    camera, (photo, mask) = run.cameras[index], run.photos.with_mask(index)
    counted = torch.ones_like(photo[..., 0]) if mask is None else mask
    planes = torch.cat([photo * counted[..., None], counted[..., None]], 2).permute(2, 0, 1)
    cells = adaptive_avg_pool2d(planes.double(), CELLS).flatten(1).T.cpu().numpy()
    v, u = (np.indices((CELLS, CELLS)).reshape(2, -1) + 0.5) / CELLS
    x, y = (u * camera.width - camera.cx) / camera.fx, (v * camera.height - camera.cy) / camera.fy
    rays = np.stack([x, y, np.ones_like(x)], 1) @ camera.rotation
    seen = cells[:, 3] > 0
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    return rays[seen], cells[seen, :3] / cells[seen, 3:]
