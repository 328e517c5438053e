"""Stage 2: list each tile's pairs. Every chunk has its own places, so threads never collide."""

import numpy as np

from viewgap.splats.cpu import layout
from viewgap.splats.cpu.jit import inline, kernel
from viewgap.splats.cpu.layout import BOX_FIELDS, Pairs, Splats
from viewgap.splats.cpu.simd.lanes import lowest_bit, to_bits
from viewgap.splats.cpu.simd.memory import load
from viewgap.splats.cpu.simd.primitives import WIDTH, Memory
from viewgap.splats.cpu.simd.team import claim


@inline
def groups_of(splats: Splats, chunk: int) -> range:
    first = chunk * splats.chunk_groups
    return range(first, min(first + splats.chunk_groups, len(splats.boxes)))


@inline
def count_pairs(splats: Splats, chunk: int) -> None:
    counts = splats.counts
    for tile in range(counts.shape[1]):
        counts[chunk, tile] = 0
    for group in groups_of(splats, chunk):
        lanes = _reaching(splats.boxes, group)
        while lanes:
            left, right, top, bottom = _box(splats.boxes, group, lowest_bit(lanes))
            lanes &= lanes - 1
            for row in range(top, bottom):
                tile = row * splats.tiles_across + left
                while tile < row * splats.tiles_across + right:
                    counts[chunk, tile] += 1
                    tile += 1


@kernel
def place(counts: Memory, first_tile: int, limit: int, starts: Memory) -> tuple[int, int]:
    """Lay out as many tiles as hold `limit` pairs. Returns the tile past them, and their pairs."""
    chunks, tiles = counts.shape
    total = 0
    for tile in range(first_tile, tiles):
        end = total
        for chunk in range(chunks):
            starts[chunk, tile] = end
            end += counts[chunk, tile]
        if end > limit and tile > first_tile:
            return tile, total
        starts[chunks, tile] = total = end
    return tiles, total


@kernel
def fill(queue: Memory, splats: Splats, pairs: Pairs, cursors: Memory) -> None:
    """`cursors` begins as a copy of `pairs.starts`."""
    depths = splats.boxes.view(np.int32)
    for chunk in claim(queue, 0, len(splats.counts), 1):
        for group in groups_of(splats, chunk):
            lanes = _reaching(splats.boxes, group)
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                left, right, top, bottom = _box(splats.boxes, group, lane)
                # Positive floats sort as their bits do.
                key = np.int64(depths[group, layout.DEPTH, lane]) << 32
                for row in range(top, bottom):
                    start = row * splats.tiles_across
                    end = min(start + right, pairs.end_tile)
                    for tile in range(max(start + left, pairs.first_tile), end):
                        pair = cursors[chunk, tile]
                        cursors[chunk, tile] = pair + 1
                        pairs.owners[pair] = WIDTH * group + lane
                        pairs.keys[pair] = key | pair


@inline
def _reaching(boxes: Memory, group: int) -> int:
    return int(to_bits(load(boxes, WIDTH * (BOX_FIELDS * group + layout.RIGHT)) > 0.0))


@inline
def _box(boxes: Memory, group: int, lane: int) -> tuple[int, int, int, int]:
    left, right = boxes[group, layout.LEFT, lane], boxes[group, layout.RIGHT, lane]
    top, bottom = boxes[group, layout.TOP, lane], boxes[group, layout.BOTTOM, lane]
    return int(left), int(right), int(top), int(bottom)
