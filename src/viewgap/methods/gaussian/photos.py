"""The training photos, kept as near to the back end as they fit."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from viewgap.methods.base import TrainingView

log = logging.getLogger(__name__)

# The rest of the card is for the Gaussians, whose number is not known yet.
CARD_SHARE = 0.25
HOST_BYTES = 8 * 2**30


class TrainingPhotos:
    """Photos stay on the card while they fit, then in host memory; the rest are read when due."""

    def __init__(self, views: Sequence[TrainingView], device: torch.device) -> None:
        self._views = views
        card_room = CARD_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        homes, size = [], 0
        for view in views:
            size += 3 * view.camera.width * view.camera.height
            if size <= card_room + HOST_BYTES:
                homes.append(device if size <= card_room else torch.device("cpu"))
        if device.type == "cuda" and size > card_room:
            log.info("The photos do not all fit on the card, so some are streamed to it.")
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            self._kept = dict(enumerate(pool.map(self._load, range(len(homes)), homes)))

    def __getitem__(self, index: int) -> Tensor:
        return self._kept[index] if index in self._kept else self._load(index, torch.device("cpu"))

    def _load(self, index: int, device: torch.device) -> Tensor:
        return torch.tensor(self._views[index].load(), device=device).contiguous()
