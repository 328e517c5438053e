"""Which photos see each pixel's surface, from one model's depth. Any camera can be asked about.

Depth is a camera's z, in its own units. Everything here is unchanged by moving, turning or
scaling the world, since only one camera's pose relative to another's is used.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import max_pool2d, normalize, pad

from viewgap.scene.model import Camera, Mask
from viewgap.splats.backend import Rendering

SLACK = 0.03
"""A point this share of the depth behind what a photo sees is still on the same surface."""
REACH = 2
"""A normal comes from the pixels this far to each side."""
EDGE_ON = 0.3
"""A normal with a lower cosine to its ray may come of an outline, and is not used."""
FEW = 2
"""Where more photos than this see a point, a doubt about its depth changes nothing."""
POINTS_AT_ONCE = {"cpu": 2**18, "cuda": 2**24}
"""Pixels times photos. A processor wants them in its cache, and a card wants few launches."""


@dataclass(frozen=True, eq=False)
class DepthView:
    """A camera, and two opinions of its depth. They differ where the surface is not clear."""

    camera: Camera
    median: Tensor
    blended: Tensor
    """Both are (H, W), and 0 where there is no surface."""
    mask: Mask | None = None
    """A photo sees nothing outside it."""

    @classmethod
    def of(cls, camera: Camera, rendering: Rendering, mask: Mask | None = None) -> Self:
        assert rendering.median_depth is not None
        assert rendering.depth is not None
        return cls(camera, rendering.median_depth, rendering.depth, mask)

    def every(self, stride: int) -> "DepthView":
        """One pixel in this many each way, from the first."""
        camera, some = self.camera, np.s_[::stride, ::stride]
        median = self.median[some]
        cx, cy = ((centre - 0.5) / stride + 0.5 for centre in (camera.cx, camera.cy))
        lens = (camera.fx / stride, camera.fy / stride, cx, cy)
        sparse = Camera(median.shape[1], len(median), *lens, camera.rotation, camera.translation)
        mask = None if self.mask is None else self.mask[some]
        return DepthView(sparse, median, self.blended[some], mask)


@dataclass(frozen=True, eq=False)
class Visibility:
    """Each is (H, W)."""

    count: NDArray[np.int32]
    """How many of the photos see the pixel's surface."""
    nearest_deg: NDArray[np.float32]
    """The least angle, at the surface, between the camera and one of those. NaN if none."""
    unknown: Mask
    """Where the depth cannot settle whether any photo sees it. There the count is a guess."""
    framed: Mask
    """Where the surface is in a photo's frame, hidden or not. A poor depth hardly moves this."""


class TrainingViews:
    """The photos that a model is trained on, ready to be asked what they see."""

    def __init__(self, photos: Sequence[DepthView]) -> None:
        self._cameras = [photo.camera for photo in photos]
        # Photos may differ in size, so their pixels lie end to end. Each photo's first is outside.
        self._limits = torch.cat([_limits(photo) for photo in photos], dim=1)
        self._starts = np.cumsum([0, *(1 + photo.median.numel() for photo in photos)])[:-1]

    def visibility(self, view: DepthView) -> Visibility:
        median, blended = (points_of(view.camera, depth) for depth in (view.median, view.blended))
        counts = torch.zeros(4, median.shape[1], dtype=torch.int32, device=median.device)
        cosines = torch.full_like(median[0], -2)
        rays, normals = median / median.norm(dim=0), _normals(median, view.camera)
        normals *= (rays * normals).sum(0) > EDGE_ON
        for batch in self._batches(view.camera, median):
            z, pixel = batch.project(median)
            cosine = batch.cosines(median, rays)
            # The slack would let a photo see through what is thin. Normals are rough, so they
            # decide only for photos on the far side.
            behind = (cosine < 0) & (batch.cosines(median, normals) < 0)
            z.masked_fill_(behind, torch.inf)
            seen = z < (limits := self._limits[0, pixel])
            counts[3] += (limits > 0).any(0)
            counts[0] += seen.sum(0)
            counts[1] += (z < self._limits[1, pixel]).sum(0)
            cosines = torch.maximum(cosines, cosine.masked_fill_(~seen, -2).amax(0))
            z, pixel = batch.project(blended)
            counts[2] += ((z < self._limits[2, pixel]) & ~behind).sum(0)
        count, lenient, by_blend, framed = counts.reshape(4, *view.median.shape).numpy(force=True)
        doubted = np.where(count == 0, lenient + by_blend > 0, (count <= FEW) & (by_blend == 0))
        angles = np.degrees(np.arccos(cosines.clamp(-1, 1).numpy(force=True))).reshape(count.shape)
        empty = (view.median <= 0).numpy(force=True)
        count[empty] = 0
        angles = np.where(count > 0, angles, np.float32("nan"))
        return Visibility(count, angles, doubted | empty, framed > 0)

    def angles_deg(self, view: DepthView) -> NDArray[np.float32]:
        """(photos, H x W) at each pixel's surface, from its camera. NaN where a photo is blind."""
        points, parts = points_of(view.camera, view.median), []
        for batch in self._batches(view.camera, points):
            z, pixel = batch.project(points)
            cosines = batch.cosines(points, points / points.norm(dim=0))
            parts.append(cosines.masked_fill(z >= self._limits[1, pixel], torch.nan))
        return torch.cat(parts).clamp(-1, 1).acos().rad2deg().numpy(force=True)

    def _batches(self, camera: Camera, points: Tensor) -> Iterator["Projector"]:
        size = max(1, POINTS_AT_ONCE[points.device.type] // points.shape[1])
        photos = zip(self._cameras, self._starts.tolist(), strict=True)
        while some := list(islice(photos, size)):
            yield Projector(camera, some, points.device)


class Projector:
    """Some photos' cameras, in the frame of the camera that is asked about."""

    def __init__(
        self, camera: Camera, photos: Sequence[tuple[Camera, int]], device: torch.device
    ) -> None:
        def tensor(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(np.array(values), dtype=dtype, device=device)[..., None]

        # In float64 up to here, for a scene that lies far from its origin.
        cameras = [each for each, _ in photos]
        lenses = np.array([[[c.fx, 0, c.cx], [0, c.fy, c.cy], [0, 0, 1]] for c in cameras])
        turns = np.array([each.rotation for each in cameras]) @ camera.rotation.T
        centres = np.array([each.centre - camera.centre for each in cameras]) @ camera.rotation.T
        self._matrices = tensor(lenses @ turns)[..., 0]
        self._shifts, self._centres = (
            tensor(-(lenses @ turns @ centres[..., None])[..., 0]),
            tensor(centres),
        )
        self._widths = tensor([each.width for each in cameras], torch.int64)
        self._heights = tensor([each.height for each in cameras], torch.int64)
        self._starts = tensor([start for _, start in photos], torch.int64)

    def places(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each point's x, y and depth in each photo, and whether it is in the frame."""
        x, y, z = (self._matrices @ points + self._shifts).unbind(1)
        x, y = x / z, y / z
        return x, y, z, (z > 0) & (x >= 0) & (x < self._widths) & (y >= 0) & (y < self._heights)

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's depth in each photo, and the index of its pixel there."""
        x, y, z, inside = self.places(points)
        return z, self._starts + (1 + y.long() * self._widths + x.long()) * inside

    def cosines(self, points: Tensor, rays: Tensor) -> Tensor:
        """Of the angle at each point between its unit vector and each photo's ray."""
        x, y, z = (points - self._centres).unbind(1)
        return (x * rays[0] + y * rays[1] + z * rays[2]) * (x * x + y * y + z * z).rsqrt()


def _limits(photo: DepthView) -> Tensor:
    """How far a pixel sees: by its median depth, by its neighbours' farthest, and by its blend.

    A surface at a grazing angle changes depth within a pixel, and so seems to hide itself.
    """
    median, blended = (
        d.masked_fill(photo.median <= 0, torch.inf) for d in (photo.median, photo.blended)
    )
    farthest = max_pool2d(median[None], 3, stride=1, padding=1)[0]
    limits = torch.stack([median, farthest, blended]) * (1 + SLACK)
    if photo.mask is not None:
        limits[:, torch.from_numpy(~photo.mask).to(limits.device)] = -torch.inf
    return torch.cat([limits.new_full((3, 1), -torch.inf), limits.flatten(1)], dim=1)


def points_of(camera: Camera, depth: Tensor) -> Tensor:
    """(3, H x W), in the camera's own frame."""
    x = (torch.arange(camera.width, device=depth.device) + 0.5 - camera.cx) / camera.fx
    y = (torch.arange(camera.height, device=depth.device) + 0.5 - camera.cy) / camera.fy
    return torch.stack([x * depth, y[:, None] * depth, depth]).flatten(1)


def _normals(points: Tensor, camera: Camera) -> Tensor:
    """(3, H x W) unit vectors into the surface."""
    grid = pad(points.view(3, *camera.shape), (REACH,) * 4, "replicate")
    inner, span = slice(REACH, -REACH), 2 * REACH
    right = grid[:, inner, span:] - grid[:, inner, :-span]
    down = grid[:, span:, inner] - grid[:, :-span, inner]
    return normalize(torch.cross(right, down, dim=0), dim=0, eps=1e-30).flatten(1)
