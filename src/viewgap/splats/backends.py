"""The back ends by name, and the choice among them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from shutil import which
from threading import local

import torch

from viewgap.spec.errors import ViewgapError
from viewgap.splats.backend import Backend
from viewgap.splats.install import installation_advice

log = logging.getLogger(__name__)

BACKENDS = {
    "cuda": "viewgap.splats.cuda.backend:CudaBackend",
    "gsplat": "viewgap.splats.gsplat_backend:GsplatBackend",
    "cpu": "viewgap.splats.cpu.backend:CpuBackend",
}
_OF_THREAD = local()
"""Loading a back end's kernels waits for the card, so a thread keeps the one that it has."""


def check_backend(name: str) -> None:
    if name != "auto" and name not in BACKENDS:
        raise ViewgapError(
            f"--backend: there is no back end {name!r}. Choose one of: auto, {', '.join(BACKENDS)}."
        )


def choose_backend(name: str = "auto") -> Backend:
    """The named back end, or under "auto" the fastest that works here."""
    check_backend(name)
    backend = _best() if name == "auto" else start_backend(name)
    log.info("Back end: %s (%s)", backend.name, backend.device_name)
    return backend


def _best() -> Backend:
    # gsplat is never the fallback: it needs all that `cuda` needs, and a CUDA toolkit too.
    if _has_nvidia_driver():
        try:
            return start_backend("cuda")
        except ViewgapError as error:
            log.warning("%s\nGoing on with the CPU, which is far slower.", error)
    return start_backend("cpu")


def start_backend(name: str) -> Backend:
    try:
        backend: Backend = resolve_name(BACKENDS[name])()
    except (ViewgapError, ImportError) as error:
        reason = str(error).rstrip(".")
        advice = None if name == "cpu" else installation_advice()
        message = f"The {name} back end cannot be used: {reason}."
        raise ViewgapError(f"{message} {advice}" if advice else message) from error
    return backend


@contextmanager
def apart(backend: Backend) -> Iterator[Backend]:
    """For another thread: a back end of the same kind, whose work does not queue behind its."""
    stream = _side_stream(backend.device) if backend.device.type == "cuda" else None
    if stream:
        stream.wait_stream(torch.cuda.default_stream())
    with torch.cuda.stream(stream):
        if backend.name not in (own := vars(_OF_THREAD)):
            own[backend.name] = start_backend(backend.name)
        yield own[backend.name]


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Always the same, since torch keeps spare memory for each stream.

    Its work goes before training, which never leaves the card idle.
    """
    return torch.cuda.Stream(device, priority=-2)


def _has_nvidia_driver() -> bool:
    return torch.cuda.is_available() or bool(which("nvidia-smi")) or Path("/dev/nvidiactl").exists()
