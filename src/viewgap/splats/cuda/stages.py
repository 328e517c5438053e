"""The kernels by stage, compiled when first asked for."""

from functools import cache, lru_cache
from pathlib import Path

from viewgap.kernels.device import Device, Kernel
from viewgap.kernels.source import CudaSource
from viewgap.spec.rendering import MAX_SH_DEGREE
from viewgap.splats.cuda.constants import SHARED_MEMORY_PERCENT, macros

STAGES = {
    "schedule": ("take_frame",),
    "project": ("project",),
    "shade": ("shade", "settle", "anticipate"),
    "bin": ("claim", "plan", "scatter"),
    "sort": ("sort_chunks", "merge_runs"),
    "blend": ("blend",),
    "loss": ("loss_forward", "loss_backward"),
    "weigh": ("weigh", "photograph"),
    "blend_backward": ("blend_backward",),
    "update": ("update", "coast", "write_gradients"),
    "noise": ("add_noise",),
}
"""Those of training."""
ALL_STAGES = STAGES | {"activated": ("activated_gradients",)}
WITH_DEPTH = ("blend", "blend_backward", "update")
"""The kernels of a training step that have a variant for any loss."""
_STAGE_OF = {kernel: stage for stage, kernels in ALL_STAGES.items() for kernel in kernels}
_READ_HARMONICS = ("shade", "update", "activated")
_READ_GAUSSIANS = ("project", *_READ_HARMONICS)


@cache
def source_of(
    stage: str, sh_degree: int = MAX_SH_DEGREE, depth: bool = False, activated: bool = False
) -> CudaSource:
    """A stage's source for models that store this SH degree. common.cuh explains the variants."""
    defined = macros(depth, activated and stage in _READ_GAUSSIANS)
    if stage in _READ_HARMONICS:
        defined["REST_TERMS"] = (sh_degree + 1) ** 2 - 1
    path = Path(__file__).with_name(f"{stage}.cu")
    return CudaSource(path, tuple(defined.items()), SHARED_MEMORY_PERCENT)


# Every launch asks, and the device's own look-up hashes all the macros.
@lru_cache(maxsize=256)
def load_kernel(
    device: Device,
    name: str,
    sh_degree: int = MAX_SH_DEGREE,
    depth: bool = False,
    activated: bool = False,
) -> Kernel:
    return device.kernel(source_of(_STAGE_OF[name], sh_degree, depth, activated), name)
