"""Stage 3: sort each tile's pairs from front to back. Equal depths keep the Gaussians' order."""

import numpy as np

from viewgap.splats.cpu.jit import inline
from viewgap.splats.cpu.simd.memory import stack_ints
from viewgap.splats.cpu.simd.primitives import Memory

_FEW = 32


@inline
def sort_keys(keys: Memory, spare: Memory, start: int, end: int) -> None:
    """A radix sort by the upper half of each key, a byte at a time."""
    if end - start <= _FEW:
        _insertion_sort(keys, start, end)
        return
    places = stack_ints()
    for digit in range(4 * 256):
        places[digit] = 0
    for i in range(start, end):
        key = keys[np.uint64(i)]
        for byte in range(4):
            places[256 * byte + (key >> 32 + 8 * byte & 255)] += 1
    for byte in range(4):
        place = start
        for digit in range(256 * byte, 256 * byte + 256):
            places[digit], place = place, place + places[digit]
        for i in range(start, end):
            key = keys[np.uint64(i)]
            digit = 256 * byte + (key >> 32 + 8 * byte & 255)
            spare[np.uint32(places[digit])] = key
            places[digit] += 1
        keys, spare = spare, keys


@inline
def _insertion_sort(keys: Memory, start: int, end: int) -> None:
    for i in range(start + 1, end):
        key = keys[i]
        while i > start and keys[i - 1] > key:
            keys[i] = keys[i - 1]
            i -= 1
        keys[i] = key
