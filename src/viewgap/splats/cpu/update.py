"""Stage 7: add up each Gaussian's pairs in tile order, find its gradient, and take Adam's step."""

from typing import NamedTuple

from viewgap.splats.cpu import layout
from viewgap.splats.cpu.adam import Adam, descend
from viewgap.splats.cpu.binning import groups_of
from viewgap.splats.cpu.jit import inline, kernel
from viewgap.splats.cpu.layout import BOX_FIELDS, Model, Pairs, Projector, Splats
from viewgap.splats.cpu.project_backward import FALL, STARTS, project_backward
from viewgap.splats.cpu.simd.lanes import spread, to_bits
from viewgap.splats.cpu.simd.memory import (
    load,
    load_within,
    stack_floats,
    store,
    store_within,
    transpose,
)
from viewgap.splats.cpu.simd.primitives import WIDTH, Lanes, Mask, Memory
from viewgap.splats.cpu.simd.team import claim


class Screen(NamedTuple):
    """Views of `ScreenGradients`."""

    norm: Memory
    absolute: Memory
    """Empty if it is not wanted."""
    views: Memory


@kernel
def collect(queue: Memory, splats: Splats, pairs: Pairs, pair_sums: Memory, sums: Memory) -> None:
    """Adds a band's rows to those of their Gaussians."""
    for chunk in claim(queue, 0, len(splats.counts), 1):
        if pairs.first_tile == 0:
            for group in groups_of(splats, chunk):
                for lane in range(WIDTH):
                    store(sums, WIDTH * (WIDTH * group + lane), 0.0)
        for tile in range(pairs.first_tile, pairs.end_tile):
            for pair in range(pairs.starts[chunk, tile], pairs.starts[chunk + 1, tile]):
                at = WIDTH * pairs.owners[pair]
                if at >= 0:
                    store(sums, at, load(sums, at) + load(pair_sums, WIDTH * pair))


@kernel
def update(
    queue: Memory,
    model: Model,
    view: Projector,
    splats: Splats,
    sums: Memory,
    screen: Screen,
    adam: Adam,
    learn: bool,
) -> None:
    """Unless it is to `learn`, it only writes the gradient, over `adam.first`."""
    fields, work, gradient = stack_floats(), stack_floats(), stack_floats()
    for chunk in claim(queue, 0, len(splats.counts), 1):
        for group in groups_of(splats, chunk):
            first = WIDTH * group
            _add(
                screen.views, first, load(splats.boxes, BOX_FIELDS * first + WIDTH * layout.IN_VIEW)
            )
            drew = _load_sums(sums, first, fields)
            if to_bits(drew):
                norm = project_backward(model, view, first, fields, drew, work, gradient)
                _add(screen.norm, first, norm)
                if screen.absolute.size:
                    _add(screen.absolute, first, load(fields, WIDTH * layout.ABSOLUTE) * (FALL / 2))
            _deliver(model, first, gradient, to_bits(drew) != 0, adam, learn)


@inline
def _add(array: Memory, at: int, values: Lanes) -> None:
    store_within(array, at, load_within(array, at) + values)


@inline
def _load_sums(sums: Memory, first: int, fields: Memory) -> Mask:
    """Returns the Gaussians that have any."""
    for lane in range(WIDTH):
        store(fields, WIDTH * lane, load(sums, WIDTH * (first + lane)))
    transpose(fields, 0)
    size = spread(0.0)
    for field in range(layout.ABSOLUTE):
        size += abs(load(fields, WIDTH * field))
    return size > 0.0


@inline
def _deliver(
    model: Model, first: int, gradient: Memory, any: bool, adam: Adam, learn: bool
) -> None:
    widths = (3, 3, 4, 1, 3, model.rest_width)
    for which in range(len(widths)):
        start = first * widths[which]
        for offset in range(0, WIDTH * widths[which], WIDTH):
            values = load(gradient, STARTS[which] + offset) if any else spread(0.0)
            if learn:
                descend(model.parameters, adam, which, start + offset, values)
            else:
                store_within(adam.first[which], start + offset, values)
