"""The buffers that lie between the stages, and the launches that fill them."""

from collections.abc import Sequence
from itertools import chain
from math import ceil, prod

import torch
from torch import Tensor

from viewgap.kernels.device import Argument, Device, Pointers
from viewgap.scene.model import Camera
from viewgap.spec.errors import ViewgapError
from viewgap.spec.rendering import TILE
from viewgap.splats.backend import Rendering, ScreenGradients
from viewgap.splats.blended import Blended, mean_depth
from viewgap.splats.cuda import constants as c
from viewgap.splats.cuda.backlog import NO_BACKLOG, Backlog
from viewgap.splats.cuda.schedule import Schedule
from viewgap.splats.cuda.stages import STAGES, WITH_DEPTH, load_kernel
from viewgap.splats.drawing import Activated, DrawingGradients
from viewgap.splats.gaussians import Gaussians

MAX_GAUSSIANS = 2**c.INDEX_BITS


class Rasteriser:
    """Draws one set of Gaussians from any of some cameras, with room for `capacity` pairs.

    A pair is a Gaussian and a tile under its bounds. Launches allocate nothing and read nothing
    back, so they can be recorded in a graph. Those that take `depth`, or a gradient's `size`, run
    the kernels' variants for any loss.
    """

    def __init__(
        self,
        device: Device,
        schedule: Schedule,
        gaussians: Gaussians | Activated,
        cameras: Sequence[Camera],
        capacity: int,
        depth: bool,
    ) -> None:
        self._count = len(gaussians.means)
        if self._count > MAX_GAUSSIANS:
            raise ViewgapError(
                f"The cuda back end takes at most {MAX_GAUSSIANS:,} Gaussians, and this model has "
                f"{self._count:,}. Use --backend gsplat, or train on smaller photos."
            )
        self._device, self._control = device, schedule.control
        self._sh_degree, self._capacity = gaussians.sh_degree, capacity
        self._activated, self._tensors = isinstance(gaussians, Activated), _pointers(gaussians)
        self._filter_3d = None if isinstance(gaussians, Activated) else gaussians.filter_3d
        self._groups = ceil(self._count / c.WARP)
        self._tiles = max(ceil(v.width / TILE) * ceil(v.height / TILE) for v in cameras)
        pixels = max(camera.width * camera.height for camera in cameras)

        def empty(count: int, dtype: torch.dtype = torch.int32) -> Tensor:
            return torch.empty(count, dtype=dtype, device=device.torch_device)

        self._splats = empty(self._count * c.SPLAT_FLOATS)
        self._seen_groups = empty(self._groups)
        self._tile_counts = empty(self._tiles * c.COUNT_STRIDE).zero_()
        self._tile_starts, self._tile_order = empty(self._tiles + 1), empty(self._tiles)
        self._chunks = empty(self._tiles + capacity // c.CHUNK, torch.int64)
        self._chunk_count = empty(1)
        self._keys = empty(capacity, torch.int64)
        self._lists = empty(capacity * c.PATCHES)
        # Binning and sorting are over before the lists are written, so they borrow that room.
        self._pairs, self._spare = self._lists.view(torch.int64)[: 2 * capacity].chunk(2)
        self.colour = empty(3 * pixels, torch.float32)
        self._transmittance, self._ends = empty(pixels, torch.float32), empty(pixels)
        self._depth_sum = empty(pixels, torch.float32) if depth else None
        self._median_depth = empty(pixels, torch.float32) if depth else None

    def key(self, *others: Tensor) -> tuple[object, ...]:
        """All that its launches depend on, for `Device.repeat`."""
        values = (*vars(self).values(), *self._tensors, *others)
        plain = (value for value in values if not isinstance(value, tuple | Device))
        return tuple(value.data_ptr() if isinstance(value, Tensor) else value for value in plain)

    def load_kernels(self, depth: bool) -> None:
        """All that a training step may launch."""
        for name in chain(*STAGES.values()):
            for variant in {False, depth and name in WITH_DEPTH}:
                load_kernel(self._device, name, self._sh_degree, variant, self._activated)

    def project(self, centres: Tensor | None = None, radii: Tensor | None = None) -> None:
        """Activated Gaussians need (N, 2) `centres` and `radii` to fill."""
        outputs = (self._splats, self._seen_groups, self._pairs, self._capacity, (centres, radii))
        self._by_group("project", self._tensors, *outputs, warps=c.PROJECT_WARPS)

    def shade(self, backlog: Backlog | None = None, diffuse: bool = False) -> None:
        """Colour the groups in view, after they have taken the steps that were waiting."""
        if backlog is None:
            # Without moments, which nothing then reads.
            blocks, model = self._groups, (self._tensors * 3, NO_BACKLOG)
        else:
            blocks = self._blocks(c.SHADE_BLOCKS_PER_PROCESSOR)
            model = (backlog.optimised, backlog.pointers)
        seen = (self._seen_groups, self._capacity, diffuse, self._splats)
        self._launch("shade", blocks, c.WARP, *model, self._count, *seen)

    def claim(self) -> None:
        """From here on it is known whether the step has halted."""
        inputs = (self._splats, self._pairs, self._spare, self._capacity)
        self._by_pair("claim", *inputs, self._tile_counts)

    def sort(self) -> None:
        chunks = (self._chunks, self._chunk_count)
        tiles = (self._tile_counts, self._tile_starts, self._tile_order)
        self._launch("plan", 1, c.PLAN_THREADS, *tiles, *chunks)
        self._by_pair("scatter", self._pairs, self._spare, self._tile_starts, self._keys)
        grid = (len(self._chunks), c.SORT_THREADS)
        lists = (*chunks, self._tile_starts, self._keys, self._spare)
        self._launch("sort_chunks", *grid, *lists)
        run = c.CHUNK
        while run < self._count:
            self._launch("merge_runs", *grid, *lists, run)
            run *= c.FAN_IN

    def blend(self, depth: bool = False) -> None:
        inputs = (self._splats, self._keys, self._tile_order, self._tile_starts, self._lists)
        images = (self.colour, self._transmittance, self._ends, self._depth_sum, self._median_depth)
        self._by_patch("blend", c.BLEND_WARPS, *inputs, *images, depth=depth)

    def blended(self, shape: tuple[int, int]) -> Blended:
        """The next blend overwrites the colour and the depth."""
        depth_sum = None if self._depth_sum is None else image_of(self._depth_sum, *shape)
        alpha = 1 - image_of(self._transmittance, *shape)
        return Blended(image_of(self.colour, *shape, 3), alpha, depth_sum)

    def rendering(self, camera: Camera) -> Rendering:
        colour, alpha, depth_sum = self.blended(camera.shape)
        if alpha is None or depth_sum is None or self._median_depth is None:
            return Rendering(colour, alpha)
        median = image_of(self._median_depth, *camera.shape)
        return Rendering(colour, alpha, mean_depth(depth_sum, alpha), median)

    def new_sums(self, any_loss: bool) -> Tensor:
        """Zeros for `blend_backward`. Those for any loss have room for the photo's too."""
        width = c.SUM_COUNT_WITH_DEPTH if any_loss else c.SUM_COUNT
        return self._control.new_zeros(self._count, width)

    def blend_backward(
        self, by: Blended, absolute: bool, sums: Tensor, size: Tensor | None = None
    ) -> None:
        """Without a `size`, `by` must be the gradient of the photo's loss."""
        by_colour, *others = (image if image is None else image.contiguous() for image in by)
        inputs = (self._splats, self._tile_order, self._tile_starts, self._lists)
        images = (self._transmittance, self._ends, by_colour)
        arguments = (*inputs, *images, absolute, sums, (*others, size))
        self._by_patch("blend_backward", c.BACKWARD_WARPS, *arguments, depth=size is not None)

    def settle(self, backlog: Backlog, finished: bool = False) -> None:
        """Bring every group up to date."""
        model = (backlog.optimised, backlog.pointers, self._count)
        self._launch("settle", self._blocks(c.SHADE_BLOCKS), c.WARP, *model, finished)

    def anticipate(self, backlog: Backlog, per_processor: int) -> None:
        model = (backlog.optimised, backlog.pointers, self._count)
        blocks = self._blocks(per_processor)
        self._launch("anticipate", blocks, c.WARP, *model, self._seen_groups, c.MAX_LAG)

    def coast(self, backlog: Backlog, per_processor: int = c.COAST_BLOCKS_PER_PROCESSOR) -> None:
        model = (backlog.optimised, backlog.pointers, self._count)
        blocks = self._blocks(per_processor)
        self._launch("coast", blocks, c.WARP, *model, self._seen_groups)

    def update(
        self, backlog: Backlog, screen: ScreenGradients | None, sums: Tensor, size: Tensor | None
    ) -> None:
        inputs = (self._drawn(sums, size), _screen(screen), backlog.pointers)
        self._by_group("update", backlog.optimised, *inputs, depth=size is not None)

    def carry_gradients(self, backlog: Backlog, sums: Tensor) -> None:
        """Keep a virtual view's gradients for its step."""
        inputs = (self._drawn(sums, None), _screen(None), backlog.carried, backlog.arrears)
        self._by_group("write_gradients", self._tensors, *inputs)

    def add_noise(self) -> None:
        grid = (ceil(self._count / c.FLAT_THREADS), c.FLAT_THREADS)
        self._launch("add_noise", *grid, self._tensors, self._count)

    def write_gradients(
        self, screen: ScreenGradients | None, sums: Tensor, size: Tensor | None, out: Gaussians
    ) -> None:
        inputs = (self._drawn(sums, size), _screen(screen), _pointers(out), None)
        self._by_group("write_gradients", self._tensors, *inputs, depth=size is not None)

    def write_activated_gradients(self, sums: Tensor, size: Tensor, out: DrawingGradients) -> None:
        inputs = (self._tensors, self._seen_groups, self._splats, sums, size)
        outputs = (_pointers(out.gaussians), out.centres, out.absolute)
        self._by_group("activated_gradients", *inputs, *outputs, depth=True)

    def _drawn(self, sums: Tensor, size: Tensor | None) -> Pointers:
        return (self._seen_groups, self._splats, sums, size)

    def _blocks(self, per_processor: int) -> int:
        """For a kernel whose warps share the groups out among themselves."""
        return min(per_processor * self._device.processors, self._groups)

    def _by_group(
        self, name: str, tensors: Pointers, *rest: Argument, depth: bool = False, warps: int = 0
    ) -> None:
        warps = warps or c.GROUP_WARPS
        grid = (ceil(self._groups / warps), warps * c.WARP)
        self._launch(name, *grid, tensors, self._filter_3d, self._count, *rest, depth=depth)

    def _by_pair(self, name: str, *arguments: Argument) -> None:
        self._launch(name, ceil(self._capacity / c.FLAT_THREADS), c.FLAT_THREADS, *arguments)

    def _by_patch(self, name: str, warps: int, *arguments: Argument, depth: bool) -> None:
        grid = (self._tiles * c.PATCHES // warps, warps * c.WARP)
        self._launch(name, *grid, *arguments, depth=depth)

    def _launch(
        self, name: str, blocks: int, threads: int, *arguments: Argument, depth: bool = False
    ) -> None:
        kernel = load_kernel(self._device, name, self._sh_degree, depth, self._activated)
        kernel(blocks, threads, self._control, *arguments)


def image_of(buffer: Tensor, *shape: int) -> Tensor:
    """The start of a flat buffer, which may have room for a larger camera's image."""
    return buffer[: prod(shape)].view(shape)


def _pointers(gaussians: Gaussians | Activated) -> Pointers:
    return (*gaussians, None) if isinstance(gaussians, Activated) else (*gaussians.parameters(),)


def _screen(screen: ScreenGradients | None) -> Pointers:
    return (None,) * 3 if screen is None else (screen.norm, screen.absolute, screen.views)
