"""More starting points, from plane-sweep stereo between the training photos (Collins 1996).

Every photo is shrunk to one grid of (H, W) cells, on which x and y run from -1 to 1. A camera is
then a matrix that takes a point's offset from its centre to depth times (x, y, 1).
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, grid_sample, pad

from viewgap.hooks import Camera, Points, Run
from viewgap.methods.gaussian.start import sampled
from viewgap.scene.model import Floats

LONG_SIDE = 192
PLANES = 96
WINDOW = 5
NEIGHBOURS = 4
BASELINE = 0.15
"""The best distance to a neighbour, in subject depths."""
LEAST_MATCH = 0.5
"""Of the normalised cross-correlation."""
FLAT = 2e-6
"""A window with less variance than this is too plain to match."""
TOLERANCE = 0.015
"""Two depths agree if they differ by less than this share."""
LEAST_AGREEING = 3
POINTS_A_CELL = 4
"""The most points in all, for each cell of the grid."""


class _Photo(NamedTuple):
    colour: Tensor
    """(3, H, W) from 0 to 1."""
    counts: Tensor
    """(H, W) whether a cell has no masked pixel."""
    matrix: Tensor
    inverse: Tensor
    centre: Tensor

    def rays(self) -> Tensor:
        """(H, W, 3) the offset of each cell's point at depth 1."""
        y, x = ((torch.arange(n).to(self.matrix) + 0.5) * 2 / n - 1 for n in self.counts.shape)
        return (
            torch.stack(torch.broadcast_tensors(x, y[:, None], x.new_ones(())), 2) @ self.inverse.T
        )


def stereo_points(run: Run, views: int) -> Points:
    """Those on which several of the depth maps of this many photos agree."""
    chosen = np.linspace(0, len(run.cameras) - 1, min(views, len(run.cameras))).round().astype(int)
    neighbours = _neighbours(run, chosen)
    shape = np.array(run.cameras[0].shape)
    # At half size or less, so that a window holds more than noise.
    grid = np.maximum(1, shape * min(0.5, LONG_SIDE / shape.max())).round().astype(int).tolist()
    shrunk = {i: _shrunk(run, i, grid) for i in np.union1d(chosen, neighbours).tolist()}
    photos = [shrunk[i] for i in chosen]
    depths = torch.stack(
        [
            _depth_map(shrunk[i], [shrunk[j] for j in others], _nearest(run.cameras[i], run))
            for i, others in zip(chosen, neighbours, strict=True)
        ]
    )
    places = [
        p.centre + p.rays() * depth[..., None] for p, depth in zip(photos, depths, strict=True)
    ]
    agreeing = torch.stack([_agreeing(points, photos, depths) for points in places]) * (depths > 0)
    # A surface is found once by each photo that agrees on it, so its points are thinned as much.
    chances = torch.where(agreeing < LEAST_AGREEING, 0, 1 / agreeing).cpu().numpy().astype(float)
    chances *= min(1, POINTS_A_CELL * np.prod(grid) / max(chances.sum(), 1))
    kept = run.random("stereo").random(chances.shape) < chances
    colours = (255 * torch.stack([photo.colour for photo in photos])).round().byte()
    return Points(
        torch.stack(places).cpu().numpy()[kept].astype(float),
        colours.permute(0, 2, 3, 1).cpu().numpy()[kept],
    )


def _neighbours(run: Run, chosen: np.ndarray) -> np.ndarray:
    """For each chosen photo, those that look the same way from about `BASELINE` away."""
    centres = np.array([camera.centre for camera in run.cameras])
    forwards = np.array([camera.forward for camera in run.cameras])
    apart = np.linalg.norm(centres[chosen, None] - centres, axis=2) / run.subject_depth
    cost = abs(np.log(apart / BASELINE + 1e-12)) + 4 * (1 - forwards[chosen] @ forwards.T)
    return np.argsort(cost, kind="stable")[:, : min(NEIGHBOURS, len(centres) - 1)]


def _matrix(camera: Camera) -> Floats:
    grid = camera.resized(2, 2)
    intrinsics = [[grid.fx, 0, grid.cx - 1], [0, grid.fy, grid.cy - 1], [0, 0, 1]]
    return np.asarray(np.array(intrinsics) @ grid.rotation)


def _shrunk(run: Run, index: int, grid: list[int]) -> _Photo:
    camera, (photo, mask) = run.cameras[index], run.photos.with_mask(index)
    counted = torch.ones_like(photo[..., 0]) if mask is None else mask
    planes = torch.cat([photo * counted[..., None] / 255, 1.0 - counted[..., None].float()], 2)
    cells = adaptive_avg_pool2d(planes.permute(2, 0, 1).to(run.device), (grid[0], grid[1]))
    geometry = _matrix(camera), np.linalg.inv(_matrix(camera)), camera.centre
    return _Photo(cells[:3], cells[3] == 0, *map(cells.new_tensor, geometry))


def _nearest(camera: Camera, run: Run) -> float:
    """The depth at which to start the sweep: well before the nearest points in view."""
    points = (sampled(run.points) - camera.centre) @ _matrix(camera).T
    depths = points[(abs(points[:, :2]) < points[:, 2:]).all(1), 2]
    return 0.6 * float(np.quantile(depths, 0.02)) if len(depths) > 10 else run.subject_depth / 3


def _depth_map(photo: _Photo, neighbours: list[_Photo], nearest: float) -> Tensor:
    """(H, W), and 0 where nothing matches."""
    inverse_depths = torch.linspace(0.02, 1, PLANES).to(photo.matrix) / nearest
    matches = torch.stack([_matches(photo, other, inverse_depths) for other in neighbours])
    # A surface may be hidden from half of the neighbours.
    scores = _mean_around(matches.topk((len(neighbours) + 1) // 2, 0).values.mean(0))
    best, plane = scores.max(0)
    plane = plane.clamp(1, PLANES - 2)
    before, at, after = (scores.gather(0, plane[None] + step)[0] for step in (-1, 0, 1))
    # The top of the parabola through the three lies between planes.
    shift = ((before - after) / (2 * (before - 2 * at + after).clamp(max=-1e-9))).clamp(-0.5, 0.5)
    inverse = inverse_depths[plane] + shift * (inverse_depths[1] - inverse_depths[0])
    return ((best > LEAST_MATCH) & photo.counts) / inverse


def _matches(photo: _Photo, other: _Photo, inverse_depths: Tensor) -> Tensor:
    """(PLANES, H, W) each window's correlation with where it falls in the other photo."""
    shifts = inverse_depths[:, None] * (other.matrix @ (photo.centre - other.centre))
    cells = _cells(photo.rays() @ other.matrix.T + shifts[:, None, None])
    own, grey = photo.colour.mean(0, keepdim=True) - 0.5, other.colour.mean(0) - 0.5
    seen = grid_sample(grey.expand(PLANES, 1, -1, -1), cells, "bilinear", "border", False)[:, 0]
    own_mean, seen_mean = _mean_around(own), _mean_around(seen)
    variances = (_mean_around(own * own) - own_mean**2 + FLAT) * (
        _mean_around(seen * seen) - seen_mean**2 + FLAT
    )
    covariance = _mean_around(own * seen) - own_mean * seen_mean
    return covariance / variances.clamp(min=FLAT**2).sqrt() * (cells.abs().amax(3) < 1)


def _agreeing(points: Tensor, photos: list[_Photo], depths: Tensor) -> Tensor:
    """(H, W) how many of the depth maps pass through each point."""
    offsets = points.flatten(0, 1) - torch.stack([photo.centre for photo in photos])[:, None]
    seen = (offsets @ torch.stack([photo.matrix.T for photo in photos])).view(-1, *points.shape)
    found = grid_sample(depths[:, None], _cells(seen), "nearest", align_corners=False)[:, 0]
    return ((found - seen[..., 2]).abs() < TOLERANCE * found).sum(0)


def _cells(projected: Tensor) -> Tensor:
    """A point behind the camera lands outside the grid."""
    return (projected[..., :2] / projected[..., 2:].clamp(min=1e-9)).clamp(-2, 2)


def _mean_around(images: Tensor) -> Tensor:
    # Sums of shifted rows, then of columns, are much faster on a CPU than pooling.
    height, width = images.shape[1:]
    padded = pad(images, (WINDOW // 2,) * 4, "replicate")
    rows = reduce(torch.add, (padded[:, i : i + height] for i in range(WINDOW)))
    return reduce(torch.add, (rows[:, :, i : i + width] for i in range(WINDOW))) / WINDOW**2
