"""A record and some tensors as one NumPy .npz file, which holds no pickle."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor

from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record, atomic_write

Header = TypeVar("Header", bound=Record)


def write_archive(path: Path, header: Record, tensors: Mapping[str, Tensor]) -> None:
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    with atomic_write(path) as file:
        np.savez(file, header=np.array(header.to_json()), **arrays)  # type: ignore[arg-type]


def read_archive(path: Path, kind: type[Header], tensors: Mapping[str, Tensor]) -> Header:
    """Fill `tensors` and return the header."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = kind.model_validate_json(str(archive["header"]))
            for name, tensor in tensors.items():
                stored = torch.from_numpy(archive[name])
                if (stored.shape, stored.dtype) != (tensor.shape, tensor.dtype):
                    raise ValueError(f"{name} has another shape")
                tensor.copy_(stored)
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ViewgapError(
            f"{path} is missing, damaged or from other settings. Train this arm again."
        ) from error
    return header
