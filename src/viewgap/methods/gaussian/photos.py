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
_HOST = torch.device("cpu")


class TrainingPhotos:
    """Photos stay on the card while they fit, then in host memory; the rest are read when due."""

    def __init__(self, views: Sequence[TrainingView], device: torch.device) -> None:
        card_room = CARD_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        homes, size, depth = [], 0, 3 if views[0].mask() is None else 4
        for view in views:
            size += depth * view.camera.width * view.camera.height
            if size <= card_room + HOST_BYTES:
                homes.append(device if size <= card_room else _HOST)
        if device.type == "cuda" and size > card_room:
            log.info("The photos do not all fit on the card, so some are streamed to it.")
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            self._kept = list(pool.map(_load, views, homes))
        self._identities = {id(photo) for photo, _ in self._kept}
        self.cameras = [view.camera for view in views]
        self._rest = views[len(homes) :]

    def __len__(self) -> int:
        return len(self._kept) + len(self._rest)

    def __getitem__(self, index: int) -> Tensor:
        return self.with_mask(index)[0]

    def keeps(self, photo: Tensor) -> bool:
        """Whether this very tensor stays in memory anyway."""
        return id(photo) in self._identities

    def with_mask(self, index: int) -> tuple[Tensor, Tensor | None]:
        index, kept = range(len(self))[index], len(self._kept)
        return self._kept[index] if index < kept else _load(self._rest[index - kept], _HOST)


def _load(view: TrainingView, device: torch.device) -> tuple[Tensor, Tensor | None]:
    photo, mask = torch.tensor(view.load(), device=device).contiguous(), view.mask()
    return photo, None if mask is None else torch.tensor(mask, device=device)
