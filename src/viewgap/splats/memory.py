"""Running out of memory, as an error that names the way out."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from viewgap.spec.errors import ViewgapError

SMALLER = "Use smaller photos with --max-size or --images, which also makes for fewer Gaussians"


@contextmanager
def explain_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise ViewgapError(
            f"The GPU ran out of memory. {SMALLER}, or free the card from other programs."
        ) from error
    except MemoryError as error:
        raise ViewgapError(f"The computer ran out of memory. {SMALLER}.") from error
