"""One module for each family of trainers."""

from viewgap.interop.trainers import brush, gsplat, inria, nerfbaselines, nerfstudio

_ALL = (nerfbaselines.TRAINER, nerfstudio.TRAINER, gsplat.TRAINER, brush.TRAINER, *inria.TRAINERS)
TRAINERS = {trainer.name: trainer for trainer in _ALL}
"""In the order in which they are asked about a folder: wrappers before what they wrap."""
