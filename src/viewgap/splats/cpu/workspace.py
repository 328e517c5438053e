"""Buffers that last from one image to the next."""

import threading
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE = 64


class Workspace(threading.local):
    """Each calling thread has its own."""

    def __init__(self) -> None:
        self._buffers: dict[str, NDArray[np.uint8]] = {}

    def array(self, name: str, *shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Aligned to a cache line, and holding whatever its name last held."""
        size = prod(shape) * np.dtype(dtype).itemsize
        buffer = self._buffers.get(name)
        if buffer is None or buffer.size < size:
            buffer = np.empty(size + size // 2 + _CACHE_LINE, np.uint8)
            buffer = self._buffers[name] = buffer[-buffer.ctypes.data % _CACHE_LINE :]
        return np.ndarray(shape, dtype, buffer)
