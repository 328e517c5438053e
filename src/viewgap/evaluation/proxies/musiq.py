"""MUSIQ: a render's quality as people would rate it, from about 0 to 100, without its photo."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import torch
from pyiqa.archs.arch_util import clean_state_dict
from pyiqa.archs.musiq_arch import MUSIQ

from viewgap.evaluation.network import Found, record_of
from viewgap.results.records import NetworkRecord
from viewgap.scene.model import Mask, Pixels
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import PROXIES

FILES = ("musiq_koniq_ckpt-e95806b9.pth",)
"""Trained on KonIQ-10k: what pyiqa means by "musiq"."""
MAX_PIXELS = 3840 * 2160
"""Attention among all 32x32 patches takes memory as the square of this: here about 5 GB."""


@dataclass(eq=False)
class Musiq:
    record: NetworkRecord
    network: torch.nn.Module
    device: torch.device

    def __call__(self, render: Pixels, photo: Pixels, mask: Mask | None) -> Found:
        if render.shape[0] * render.shape[1] > MAX_PIXELS:
            return {"musiq": f"MUSIQ takes at most {MAX_PIXELS:,} pixels; lower --max-size"}
        image = torch.tensor(render, device=self.device).permute(2, 0, 1)[None] / 255
        return {"musiq": float(self.network(image))}


def load(name: str, place: Path, device: torch.device) -> Musiq:
    path = place / FILES[0] if place.is_dir() else place
    # pyiqa's own loader would unpickle the file.
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise _unusable(path, error.strerror or "it is damaged") from error
    except Exception as error:  # torch.load raises whatever its parsers happen to meet.
        raise _unusable(path, "it is damaged, or holds more than plain tensors") from error
    network = MUSIQ(pretrained=False)
    try:
        network.load_state_dict(clean_state_dict(stored), strict=True)
    except (RuntimeError, AttributeError) as error:
        raise _unusable(path, "its layers are not those of MUSIQ with one output") from error
    return Musiq(record_of(name, network, "pyiqa"), network.to(device).eval(), device)


def _unusable(path: Path, cause: str) -> ViewgapError:
    return ViewgapError(
        f"{path} cannot be used as MUSIQ weights: {cause}. "
        f"Use a copy of {FILES[0]} from {PROXIES['musiq'].model}."
    )
