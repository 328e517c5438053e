"""The kernels by file, and how many threads each takes."""

from math import ceil
from pathlib import Path

import torch
from torch import Tensor

from viewgap.kernels.device import Device
from viewgap.kernels.source import CudaSource
from viewgap.methods.ngp import launcher
from viewgap.methods.ngp.recipe import GROUP

BLOCK = 128
WARP = 32
FIXED_ONE = 2.0**52
STRETCH = 32
"""The points that one thread of `scatter` goes through."""
ARRANGED = sum(max(outputs, 8) * inputs for outputs, inputs in launcher.LAYERS)
"""The weights, in whole tiles."""

STAGES = {
    "field": ("measure", "encode", "scatter", "adam_table", "adam_weights"),
    "mlp": ("arrange", "mlp_forward", "mlp_backward"),
    "rays": ("march", "pack", "blend", "blend_backward"),
}
_THREADS_EACH = {"march": WARP, "pack": WARP, "mlp_forward": 2, "mlp_backward": BLOCK}


def source_of(stage: str, tensor_cores: bool = True) -> CudaSource:
    beta1, beta2 = launcher.ADAM_BETAS
    macros = {
        "BLOCK": BLOCK,
        "FIXED_ONE": FIXED_ONE,
        "LEVELS": launcher.LEVELS,
        "HIDDEN": launcher.HIDDEN,
        "GEOMETRY": launcher.GEOMETRY,
        "HARMONICS": launcher.HARMONICS,
        "GROUP": GROUP,
        "STRETCH": STRETCH,
        "ARRANGED": ARRANGED,
        "TENSOR_CORES": int(tensor_cores),
        "MAX_LOG_DENSITY": launcher.MAX_LOG_DENSITY,
        "MIN_TRANSMITTANCE": launcher.MIN_TRANSMITTANCE,
        "ADAM_REST1": 1 - beta1,
        "ADAM_REST2": 1 - beta2,
        "ADAM_EPSILON": launcher.ADAM_EPSILON,
    }
    return CudaSource(Path(__file__).with_name(f"{stage}.cu"), tuple(macros.items()))


class CudaLauncher:
    # Fixed point, since integer addition gives one result in any order.
    sum_type = torch.int64

    def __init__(self, card: Device, tensor_cores: bool = True) -> None:
        self.device = card.torch_device
        self._kernels = {
            name: card.kernel(source_of(stage, tensor_cores), name)
            for stage, names in STAGES.items()
            for name in names
        }

    def __call__(self, kernel: str, items: int, *arguments: Tensor | int | float) -> None:
        threads = items * _THREADS_EACH.get(kernel, 1)
        if kernel == "scatter":
            threads = 16 * launcher.LEVELS * ceil(items / launcher.LEVELS / STRETCH)
        self._kernels[kernel](-(-threads // BLOCK), BLOCK, items, *arguments)

    def mlps(
        self, weights: Tensor, features: Tensor, harmonics: Tensor, owners: Tensor
    ) -> launcher.Evaluation:
        count = len(features)
        arranged, logits = weights.new_empty(2 * ARRANGED), weights.new_empty(count, 4)
        self("arrange", len(arranged), weights, arranged)
        inputs = (arranged, features, harmonics, owners)
        self("mlp_forward", count, *inputs, logits)

        def backward(by_logits: Tensor, by_weights: Tensor) -> Tensor:
            by_features = torch.empty_like(features)
            parts = weights.new_empty(count // GROUP, len(weights))
            self("mlp_backward", len(parts), *inputs, by_logits, by_features, parts)
            torch.sum(parts, dim=0, out=by_weights)
            return by_features

        return launcher.Evaluation(logits, backward)
