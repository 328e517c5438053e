"""MLPs with ReLU and no biases. A layer is an (outputs, inputs) matrix."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from viewgap.methods.ngp.recipe import GROUP


def forward(layers: Sequence[Tensor], inputs: Tensor) -> list[Tensor]:
    """What goes into each layer, then what comes out of the last."""
    values = [inputs]
    for layer in layers[:-1]:
        values.append((values[-1] @ layer.T).relu_())
    return [*values, values[-1] @ layers[-1].T]


def backward(
    layers: Sequence[Tensor], values: Sequence[Tensor], gradient: Tensor, into: Sequence[Tensor]
) -> Tensor:
    """From the outputs' gradient, write the layers' gradients and return that of the inputs."""
    for depth in reversed(range(len(layers))):
        # One product over all the samples has too small a result to keep a card busy.
        above, below = (rows.unflatten(0, (-1, GROUP)) for rows in (gradient, values[depth]))
        torch.sum(torch.bmm(above.mT, below), dim=0, out=into[depth])
        gradient = gradient @ layers[depth]
        if depth:
            gradient = torch.ops.aten.threshold_backward(gradient, values[depth], 0)
    return gradient


@contextmanager
def tensor_cores(device: torch.device) -> Iterator[None]:
    """Let a card multiply in TF32, which is as precise as the original's half floats."""
    if device.type != "cuda":
        yield
        return
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
