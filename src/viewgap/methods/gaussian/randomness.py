"""Random numbers as a function of (seed, purpose, counter), so that a resume needs no state."""

from enum import IntEnum

import numpy as np
import torch


class Purpose(IntEnum):
    START = 0
    VIEW_ORDER = 1
    SPLIT = 2


def host_generator(seed: int, purpose: Purpose, counter: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.Philox(key=seed, counter=[0, 0, counter, purpose]))


def device_generator(
    seed: int, purpose: Purpose, counter: int, device: torch.device
) -> torch.Generator:
    key = int(host_generator(seed, purpose, counter).integers(2**63))
    return torch.Generator(device).manual_seed(key)
