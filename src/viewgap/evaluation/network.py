"""What pretrained networks share: where they come from, how they run and how they are recorded."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import torch

from viewgap.evaluation.pixels import Levels
from viewgap.results.records import NetworkRecord
from viewgap.scene.model import Mask, Pixels
from viewgap.spec.errors import ViewgapError
from viewgap.spec.settings import Score

Found = dict[Score, float | str]
"""Each score, or the reason why there is none."""


class Network(Protocol):
    record: NetworkRecord

    def __call__(self, render: Pixels, photo: Pixels, mask: Mask | None) -> Found: ...


def fetch(metric: str, name: str, files: Sequence[str]) -> Path:
    """The folder in the Hugging Face cache that holds these files, downloaded if need be."""
    from huggingface_hub import hf_hub_download

    try:
        paths = [Path(hf_hub_download(name, file)) for file in files]
    except Exception as error:  # The hub's errors and its HTTP client's have no common base.
        raise ViewgapError(
            f"{name} is no folder here, and could not be downloaded "
            f"({first_line(error.__cause__ or error)}). Fetch it another way, and name it as "
            f"--metrics {metric}=FOLDER."
        ) from error
    return paths[0].parent


def record_of(name: str, network: torch.nn.Module, library: str) -> NetworkRecord:
    checksum = hashlib.sha256()
    for values in network.state_dict().values():
        checksum.update(values.numpy(force=True).tobytes())
    return NetworkRecord(
        name=name, weights_sha256=checksum.hexdigest(), library=f"{library} {version(library)}"
    )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".:") or type(error).__name__


@contextmanager
def full_precision(metric: str, photo: Levels) -> Iterator[None]:
    # By default cuDNN convolves in TF32, which keeps three digits.
    exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    try:
        with torch.inference_mode(), exact:
            yield
    except torch.OutOfMemoryError as error:
        raise ViewgapError(
            f"{metric} ran out of memory on a {photo.shape[1]}x{photo.shape[0]} photo. Free the "
            "card, or repeat the command with --metrics psnr,ssim. Saved models are kept."
        ) from error
