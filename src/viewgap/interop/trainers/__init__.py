"""One module for each trainer."""

from viewgap.interop.trainers import (
    brush,
    gaussian_splatting,
    gsplat,
    mcmc,
    mip_splatting,
    nerfbaselines,
    nerfstudio,
)
from viewgap.interop.trainers.base import Trainer

TRAINERS: dict[str, Trainer] = {
    trainer.name: trainer
    for trainer in (
        nerfbaselines.TRAINER,
        nerfstudio.TRAINER,
        gsplat.TRAINER,
        brush.TRAINER,
        mip_splatting.TRAINER,
        mcmc.TRAINER,
        gaussian_splatting.TRAINER,
    )
}
"""In the order in which they are asked about a folder: wrappers and forks before the original."""
