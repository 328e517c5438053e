"""The back ends by name."""

from viewgap.splats.backend import Backend


def choose_backend(name: str = "auto") -> Backend:
    from viewgap.splats.cpu.backend import CpuBackend

    return CpuBackend()
