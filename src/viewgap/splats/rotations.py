"""Quaternions as rotations."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def rotation_matrices(quats: Tensor) -> Tensor:
    """(N, 3, 3) from (N, 4) quaternions of any length, as w, x, y, z."""
    w, x, y, z = normalize(quats, dim=1).unbind(1)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ]
    return torch.stack([torch.stack(row, 1) for row in rows], 1)
