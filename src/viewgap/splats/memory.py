"""Leaving memory to others, and running out of it as an error that names the way out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from viewgap.spec.errors import ViewgapError

SMALLER = "Use smaller photos with --max-size or --images"
SPARE_BYTES = 2**32


def release_spare_memory(device: torch.device) -> None:
    """A growing model never fits the blocks that it has left, and torch would hoard them all."""
    if device.type == "cuda":
        used = torch.cuda.memory_allocated(device)
        if torch.cuda.memory_reserved(device) > 3 * used + SPARE_BYTES:
            torch.cuda.empty_cache()


@contextmanager
def explain_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise ViewgapError(
            f"The GPU ran out of memory. {SMALLER}, or free the card from other programs."
        ) from error
    except (MemoryError, RuntimeError) as error:
        # Torch has no class of its own for this on the CPU.
        if isinstance(error, RuntimeError) and "DefaultCPUAllocator" not in str(error):
            raise
        raise ViewgapError(f"The computer ran out of memory. {SMALLER}.") from error
