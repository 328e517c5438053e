"""Adam on a training state, by torch's fused kernel."""

import torch
from torch.optim.adam import adam

from viewgap.splats.backend import ADAM_BETAS, ADAM_EPSILON, Rates, TrainingState
from viewgap.splats.gaussians import PARAMETERS, Gaussians


def apply_adam(state: TrainingState, gradients: Gaussians, rates: Rates) -> None:
    counts = torch.full((len(PARAMETERS),), float(state.steps_done), device=gradients.means.device)
    for name, rate, count in zip(PARAMETERS, rates, counts, strict=True):
        if not getattr(gradients, name).numel():
            continue
        adam(
            [getattr(state.gaussians, name)],
            [getattr(gradients, name).contiguous()],
            [getattr(state.first_moments, name)],
            [getattr(state.second_moments, name)],
            [],
            [count],
            fused=True,
            amsgrad=False,
            beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1],
            lr=rate,
            weight_decay=0.0,
            eps=ADAM_EPSILON,
            maximize=False,
        )
    state.steps_done += 1
