"""The checkpoints of gsplat's trainer. Only tensors and plain containers are ever unpickled."""

import pickle
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from viewgap.scene.reading import incomplete
from viewgap.spec.errors import ViewgapError
from viewgap.splats.formats.arrays import Loaded, check_count, decoding, gaussians_of

_KEYS = ("means", "scales", "quats", "opacities", "sh0", "shN")
_RANK = re.compile(r"(.*_rank)(\d+)")


def read(path: Path) -> Loaded:
    _check_whole(path)
    _check_solid(path)
    with decoding(path):
        content = load_plain(path, "Give a gsplat checkpoint, or the PLY that the trainer exports.")
        tensors, size = _tensors(path, content), path.stat().st_size
        # A tensor with a stride of zero can claim any shape.
        if sum(tensor.numel() for tensor in tensors) > size:
            raise incomplete(path, "its tensors are larger than the file")
        check_count(path, len(tensors[0]), size)
        means, scales, quats, opacities, dc, rest = (t.detach().float().numpy() for t in tensors)
        arrays = (means, scales, quats, opacities.reshape(-1), dc.reshape(-1, 3), rest)
        return gaussians_of(path, *arrays), None


def _check_whole(path: Path) -> None:
    """Training on several GPUs saves a share of the Gaussians for each."""
    if (rank := _RANK.fullmatch(path.stem)) and (
        int(rank[2]) or path.with_stem(rank[1] + "1").exists()
    ):
        raise ViewgapError(
            f"{path} is one GPU's share of a model, not the whole. Join the ranks' tensors into "
            "one checkpoint, or train on one GPU."
        )


def _check_solid(path: Path) -> None:
    """gsplat's 2DGS trainer saves the same tensors, and only its settings give it away."""
    settings = path.resolve().parent.parent / "cfg.json"
    if settings.is_file() and b'"dist_loss"' in settings.read_bytes():
        raise ViewgapError(
            f"{path} is a 2DGS model, going by {settings}, and needs another rasteriser. "
            "Render the views with gsplat, and give them as --renders."
        )


def load_plain(path: Path, fix: str) -> Any:
    """Any file of `torch.save`'s, unless it holds more than tensors and plain containers."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
            raise incomplete(path, "its records are larger than the file")
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ViewgapError(
            f"{path} is damaged, or holds Python objects, which could run code and are not "
            f"loaded. {fix}"
        ) from error


def _tensors(path: Path, content: Any) -> list[torch.Tensor]:
    splats = content.get("splats", content) if isinstance(content, dict) else None
    if isinstance(splats, dict) and "features" in splats:
        raise ViewgapError(
            f"{path} was trained with --app_opt, so its colours come from a network. Render the "
            "views with gsplat, and give them as --renders."
        )
    if not isinstance(splats, dict) or not all(torch.is_tensor(splats.get(k)) for k in _KEYS):
        raise ViewgapError(
            f"{path} is not a gsplat checkpoint, with {', '.join(_KEYS)} under 'splats'. Give "
            "the trainer's PLY: point_cloud.ply, or what `ns-export gaussian-splat` writes."
        )
    return [splats[key] for key in _KEYS]
