"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])
Array = NDArray[Any]

_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
_HERE = Path(__file__).parent
_SOURCES = (*sorted(_HERE.glob("*.py")), _HERE.parent / "launcher.py")
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: F) -> F:
    """Callable from Python, without the GIL, and cached on disk."""
    # Numba watches only a function's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_DIGEST}"
    return cast(F, njit(cache=True, nogil=True, **_OPTIONS)(function))


def inline(function: F) -> F:
    """A part of a kernel. It allocates nothing, so it needs no reference counting."""
    return cast(F, register_jitable(forceinline=True, _nrt=False, **_OPTIONS)(function))
