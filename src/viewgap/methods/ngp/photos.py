"""The training pixels, and random batches of them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from viewgap.methods.base import TrainingView
from viewgap.methods.ngp.frame import Frame
from viewgap.methods.ngp.rays import Rays, Rig

CARD_SHARE = 0.5


class TrainingPixels:
    """They stay on the card if they fit, and otherwise in host memory."""

    def __init__(self, views: Sequence[TrainingView], frame: Frame, device: torch.device) -> None:
        self._rig = Rig([frame.place(view.camera) for view in views], device)
        colours = np.empty((self._rig.pixels, 3), np.uint8)
        ends = np.cumsum([view.camera.width * view.camera.height for view in views])

        def load(view: TrainingView, place: np.ndarray) -> None:
            place[:] = view.load().reshape(-1, 3)

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(load, views, np.split(colours, ends[:-1])))
        room = CARD_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        self._colours = torch.from_numpy(colours).to(device if colours.nbytes <= room else "cpu")
        self._device = device

    def draw(self, count: int, random: torch.Generator) -> tuple[Rays, Tensor]:
        """Rays, and the (R, 3) colours that they should come to."""
        pixels = torch.randint(self._rig.pixels, (count,), generator=random, device=self._device)
        phases = torch.rand(count, generator=random, device=self._device)
        colours = self._colours[pixels.to(self._colours.device)].to(self._device)
        return self._rig.rays(pixels, phases), colours / 255
