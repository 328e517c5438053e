"""Both MLPs, layer by layer in torch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from viewgap.methods.ngp.launcher import HARMONICS, Evaluation, layers_of
from viewgap.methods.ngp.recipe import GROUP


def evaluate(weights: Tensor, features: Tensor, harmonics: Tensor) -> Evaluation:
    density_mlp, colour_mlp = layers_of(weights)
    density_values = _forward(density_mlp, features)
    geometry = density_values[-1]
    inputs = torch.cat([harmonics, geometry], dim=1)
    # Colour is not told the density: a constant takes its place.
    inputs[:, HARMONICS].fill_(1)
    colour_values = _forward(colour_mlp, inputs)
    logits = colour_values[-1]
    logits[:, 3].copy_(geometry[:, 0])

    def backward(by_logits: Tensor, by_weights: Tensor) -> Tensor:
        into_density, into_colour = layers_of(by_weights)
        by_colour = by_logits.clone()
        by_colour[:, 3].zero_()
        by_inputs = _backward(colour_mlp, colour_values, by_colour, into_colour)
        by_geometry = by_inputs[:, HARMONICS:].contiguous()
        by_geometry[:, 0].copy_(by_logits[:, 3])
        return _backward(density_mlp, density_values, by_geometry, into_density)

    return Evaluation(logits, backward)


def _forward(layers: Sequence[Tensor], inputs: Tensor) -> list[Tensor]:
    """What goes into each layer, then what comes out of the last."""
    values = [inputs]
    for layer in layers[:-1]:
        values.append((values[-1] @ layer.T).relu_())
    return [*values, values[-1] @ layers[-1].T]


def _backward(
    layers: Sequence[Tensor], values: Sequence[Tensor], gradient: Tensor, into: Sequence[Tensor]
) -> Tensor:
    """From the outputs' gradient, write the layers' gradients and return that of the inputs."""
    for depth in reversed(range(len(layers))):
        # One product over all the samples has too small a result to share among threads.
        above, below = (rows.unflatten(0, (-1, GROUP)) for rows in (gradient, values[depth]))
        torch.sum(torch.bmm(above.mT, below), dim=0, out=into[depth])
        gradient = gradient @ layers[depth]
        if depth:
            gradient = torch.ops.aten.threshold_backward(gradient, values[depth], 0)
    return gradient
