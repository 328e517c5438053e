"""The opt-in metrics: what pretrained models make of a render (the paper's Appendix J)."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from math import isfinite
from pathlib import Path

import numpy as np
import torch

from viewgap.evaluation.network import Found, Network, fetch, first_line, full_precision
from viewgap.evaluation.pixels import Levels
from viewgap.results.records import NetworkRecord
from viewgap.scene.model import Mask, Pixels
from viewgap.spec.errors import ViewgapError
from viewgap.spec.metrics import PROXIES, asked_proxies

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Proxies:
    networks: dict[str, Network | str]
    """For each metric that was asked for, its network or the reason why there is none."""

    def record(self, metric: str) -> NetworkRecord | None:
        network = self.networks.get(metric, "")
        return None if isinstance(network, str) else network.record

    def __call__(self, render: Levels, photo: Pixels, mask: Mask | None) -> Found:
        if not self.networks:
            return {}
        # The models were made for image files, so under every profile they see the saved render.
        pixels = np.rint(render).astype(np.uint8)
        if mask is not None:
            pixels, photo = pixels * mask[..., None], photo * mask[..., None]
        found: Found = {}
        for metric, network in self.networks.items():
            if isinstance(network, str):
                found |= dict.fromkeys(PROXIES[metric].scores, network)
            else:
                with full_precision(metric, photo):
                    found |= network(pixels, photo, mask)
        return {
            score: value if isinstance(value, str) or isfinite(value) else f"its model gave {value}"
            for score, value in found.items()
        }


def find_proxies(metrics: Iterable[str], device: torch.device) -> Proxies:
    asked = asked_proxies(metrics)
    networks = {metric: _find(metric, model, device) for metric, model in asked.items()}
    for metric, reason in networks.items():
        if isinstance(reason, str):
            log.warning("Going on without %s: %s", metric, reason)
    return Proxies(networks)


def _find(metric: str, model: str, device: torch.device) -> Network | str:
    """Only a model on disk that the user named must work."""
    try:
        module = import_module(f"{__name__}.{metric}")
    except ImportError as error:
        return f"{first_line(error)}. Install it with: pip install 'viewgap[{metric}]'"
    local = Path(model).is_absolute()
    try:
        place = Path(model) if local else fetch(metric, model, module.FILES)
        network: Network = module.load(model, place, device)
    except ViewgapError as error:
        if local:
            raise
        return str(error)
    return network
