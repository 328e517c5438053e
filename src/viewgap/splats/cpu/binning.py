"""Stage 2: list each tile's pairs. Every chunk has its own places, so threads never collide."""

import numpy as np

from viewgap.splats.cpu import layout
from viewgap.splats.cpu.jit import inline, kernel
from viewgap.splats.cpu.layout import BOX_FIELDS, Pairs, Splats
from viewgap.splats.cpu.simd.lanes import lowest_bit, to_bits
from viewgap.splats.cpu.simd.memory import load, prefetch
from viewgap.splats.cpu.simd.primitives import WIDTH, Memory
from viewgap.splats.cpu.simd.team import claim


@inline
def groups_of(splats: Splats, chunk: int) -> range:
    first = chunk * splats.chunk_groups
    return range(first, min(first + splats.chunk_groups, len(splats.boxes)))


@inline
def count_pairs(splats: Splats, chunk: int) -> None:
    """Marks each box's corners and then sums, so a huge splat costs no more than a small one."""
    counts, across = splats.counts[chunk], splats.counts.shape[2]
    for i in range(counts.size):
        counts.flat[i] = 0
    for group in groups_of(splats, chunk):
        lanes = reaching(splats.boxes, group)
        while lanes:
            left, right, top, bottom = _box(splats.boxes, group, lowest_bit(lanes))
            lanes &= lanes - 1
            counts[np.uint64(top), np.uint64(left)] += 1
            counts[np.uint64(top), np.uint64(right)] -= 1
            counts[np.uint64(bottom), np.uint64(left)] -= 1
            counts[np.uint64(bottom), np.uint64(right)] += 1
    for row in range(len(counts) - 1):
        along = 0
        for column in range(across):
            along += counts[row, column]
            counts[row, column] = along + (counts[row - 1, column] if row else 0)


@kernel
def place(counts: Memory, first_tile: int, limit: int, starts: Memory) -> tuple[int, int]:
    """Lay out as many tiles as hold `limit` pairs. Returns the tile past them, and their pairs."""
    chunks, tiles = len(counts), starts.shape[1]
    total = 0
    for tile in range(first_tile, tiles):
        row, column = divmod(tile, counts.shape[2] - 1)
        end = total
        for chunk in range(chunks):
            starts[chunk, tile] = end
            end += counts[chunk, row, column]
        if end > limit and tile > first_tile:
            return tile, total
        starts[chunks, tile] = total = end
    return tiles, total


@kernel
def fill(queue: Memory, splats: Splats, pairs: Pairs, cursors: Memory) -> None:
    """`cursors` begins as a copy of `pairs.starts`."""
    for chunk in claim(queue, 0, len(splats.counts), 1):
        for tile in range(pairs.first_tile, pairs.end_tile):
            prefetch(pairs.keys, cursors[chunk, tile])
            prefetch(pairs.owners, cursors[chunk, tile])
        for group in groups_of(splats, chunk):
            for field in range(BOX_FIELDS):
                prefetch(splats.boxes, WIDTH * (BOX_FIELDS * (group + 4) + field))
            lanes = reaching(splats.boxes, group)
            while lanes:
                _list_splat(splats, pairs, group, lowest_bit(lanes), cursors[chunk])
                lanes &= lanes - 1


@inline
def _list_splat(splats: Splats, pairs: Pairs, group: int, lane: int, cursors: Memory) -> None:
    left, right, top, bottom = _box(splats.boxes, group, lane)
    # Positive floats sort as their bits do.
    key = np.int64(np.float32(splats.boxes[group, layout.DEPTH, lane]).view(np.int32)) << 32
    across = splats.counts.shape[2] - 1
    # One loop over the box mispredicts less often than two.
    tile, row_end = top * across + left, top * across + right
    for _ in range((right - left) * (bottom - top)):
        if pairs.first_tile <= tile < pairs.end_tile:
            pair = np.uint32(cursors[np.uint64(tile)])
            cursors[np.uint64(tile)] = pair + 1
            pairs.owners[pair], pairs.keys[pair] = WIDTH * group + lane, key | pair
            prefetch(pairs.keys, pair + 8)
        wraps = tile + 1 == row_end
        tile += 1 + wraps * (across - right + left)
        row_end += wraps * across


@inline
def reaching(boxes: Memory, group: int) -> int:
    return int(to_bits(load(boxes, WIDTH * (BOX_FIELDS * group + layout.RIGHT)) > 0.0))


@inline
def _box(boxes: Memory, group: int, lane: int) -> tuple[int, int, int, int]:
    left, right = boxes[group, layout.LEFT, lane], boxes[group, layout.RIGHT, lane]
    top, bottom = boxes[group, layout.TOP, lane], boxes[group, layout.BOTTOM, lane]
    return int(left), int(right), int(top), int(bottom)
