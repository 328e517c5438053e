"""What pretrained networks share: where they come from, how they run and how they are recorded."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from threading import RLock
from typing import Any
from zipfile import is_zipfile

import torch

from viewgap.metrics.render import Levels
from viewgap.metrics.table import NetworkRecord
from viewgap.spec.errors import ViewgapError

PUBLISHED = {
    "397923af8e79cdbb6a7127f12361acd7a2f83e06b05044ddf496e83de57a5bf0",  # torchvision's VGG16
    "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868",  # lpips's vgg.pth
    "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0",  # lpips's alex.pth
}
"""Files in the old format, which torch 2.16 will read only on trust. These very bytes have that."""
_ONE_NETWORK = RLock()
"""cuDNN's flags are the whole process's, so one thread would restore them under another."""


class Unavailable(ViewgapError):
    """A network that the user did not name cannot be had, so scoring goes on without it."""


@contextmanager
def located(metric: str, model: str, files: Sequence[str]) -> Iterator[Path]:
    """A model's place on disk, or in the Hugging Face cache. Only the former must work."""
    if Path(model).is_absolute():
        yield Path(model)
        return
    from huggingface_hub import hf_hub_download

    try:
        paths = [Path(hf_hub_download(model, file)) for file in files]
    except Exception as error:  # The hub's errors and its HTTP client's have no common base.
        raise Unavailable(
            f"{model} is no folder here, and could not be downloaded "
            f"({first_line(error.__cause__ or error)}). Fetch it another way, and name it as "
            f"--metrics {metric}=FOLDER."
        ) from error
    try:
        yield paths[0].parent
    except ViewgapError as error:
        raise Unavailable(str(error)) from error


def read_weights(path: Path, unusable: Callable[[str], ViewgapError]) -> Any:
    """Plain tensors alone, since anything else in a pickle could run code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if not is_zipfile(path):
                content = path.read_bytes()
                if hashlib.sha256(content).hexdigest() in PUBLISHED:
                    return torch.load(BytesIO(content), map_location="cpu", weights_only=False)
            return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise unusable(error.strerror or "it is damaged") from error
    except Exception as error:  # torch.load raises whatever its parsers happen to meet.
        raise unusable(
            "it is damaged, holds more than plain tensors, or is in torch's old format"
        ) from error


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
        with _ONE_NETWORK, torch.inference_mode(), exact:
            yield
    except torch.OutOfMemoryError as error:
        raise ViewgapError(
            f"{metric} ran out of memory on a {photo.shape[1]}x{photo.shape[0]} photo. Free the "
            "card, or repeat the command with --metrics psnr,ssim. Saved models are kept."
        ) from error
