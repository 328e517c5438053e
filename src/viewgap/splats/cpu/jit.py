"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without Numba's reference counting.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_HERE = Path(__file__).parent
SOURCES = (
    *sorted(_HERE.rglob("*.py")),
    _HERE.parent / "backend.py",
    _HERE.parent / "gaussians.py",
    _HERE.parents[1] / "spec" / "rendering.py",
)
"""Every file whose code or constants end up in a kernel."""
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:12]


def kernel(function: F) -> F:
    """Callable from Python, without the GIL, and cached on disk."""
    # Numba watches only a function's own file, but it names the cache after the function.
    function.__qualname__ += f"_{_DIGEST}"
    return cast(F, njit(cache=True, nogil=True, **OPTIONS)(function))


def inline(function: F) -> F:
    """A part of a kernel."""
    return cast(F, register_jitable(forceinline=True, **OPTIONS)(function))
