"""An order in which neighbours in space are neighbours in memory."""

from torch import Tensor

_BITS = 21
# Each round halves the groups of bits and moves them apart, until all bits are three apart.
_SPREAD = (
    (32, 0x001F00000000FFFF),
    (16, 0x001F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)


def morton_order(positions: Tensor) -> Tensor:
    """The permutation that sorts (N, 3) positions along a Z curve. Ties keep their order."""
    if not len(positions):
        return positions.new_empty(0).long()
    low, high = positions.aminmax()
    cells = ((positions - low) * ((2**_BITS - 1) / (high - low).clamp(min=1e-20))).long()
    for shift, mask in _SPREAD:
        cells = (cells | cells << shift) & mask
    codes: Tensor = cells[:, 0] | cells[:, 1] << 1 | cells[:, 2] << 2
    return codes.argsort(stable=True)
