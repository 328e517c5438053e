"""The kernels by name, shared out among as many threads as torch has."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from viewgap.methods.ngp.cpu import blend, field, march, mlp
from viewgap.methods.ngp.launcher import Evaluation

KERNELS: dict[str, Callable[..., None]] = {
    "measure": field.measure,
    "encode": field.encode,
    "scatter": field.scatter,
    "adam_table": field.adam,
    "adam_weights": field.adam,
    "march": march.march,
    "pack": march.pack,
    "blend": blend.blend,
    "blend_backward": blend.blend_backward,
}


class CpuLauncher:
    device = torch.device("cpu")
    sum_type = torch.float32

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads or torch.get_num_threads()
        self._pool = ThreadPoolExecutor(self._threads, "viewgap-ngp")

    def __call__(self, kernel: str, items: int, *arguments: Tensor | int | float) -> None:
        values = [_value(argument) for argument in arguments]

        def run(part: int) -> None:
            start, stop = (items * edge // self._threads for edge in (part, part + 1))
            KERNELS[kernel](start, stop, *values)

        others = self._pool.map(run, range(1, self._threads))
        run(0)
        list(others)

    def mlps(
        self, weights: Tensor, features: Tensor, harmonics: Tensor, owners: Tensor
    ) -> Evaluation:
        return mlp.evaluate(weights, features, harmonics[owners])


def _value(argument: Tensor | int | float) -> Any:
    if isinstance(argument, Tensor):
        return argument.numpy()
    return np.float32(argument) if isinstance(argument, float) else argument
