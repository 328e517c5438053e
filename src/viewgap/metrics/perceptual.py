"""LPIPS 0.1 (Zhang et al. 2018), never on a random backbone.

The `lpips` package gives the channels' weights. It is not imported, since that takes seconds.
"""

import hashlib
import logging
from functools import partial
from http.client import HTTPException
from importlib.metadata import distribution
from math import hypot, isclose
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from viewgap.metrics.download import download
from viewgap.metrics.network import Unavailable, full_precision, read_weights
from viewgap.metrics.profiles import LpipsNet, Profile
from viewgap.metrics.render import Levels, Render
from viewgap.metrics.scoring import Scoring
from viewgap.metrics.table import LpipsRecord
from viewgap.scene.model import Pixels
from viewgap.spec.errors import ViewgapError
from viewgap.spec.progress import Progress

log = logging.getLogger(__name__)

URLS: dict[LpipsNet, str] = {
    "vgg": "https://download.pytorch.org/models/vgg16-397923af.pth",
    "alex": "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
}
LAYERS: dict[LpipsNet, list[tuple[int, int, int, int, int]]] = {
    "vgg": [
        (width, 3, 1, 1, 2 if index == 0 and width > 64 else 0)
        for width, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
        for index in range(count)
    ],
    "alex": [(64, 11, 4, 2, 0), (192, 5, 1, 2, 3), (384, 3, 1, 1, 3), *[(256, 3, 1, 1, 0)] * 2],
}
"""Each convolution's channels, kernel, stride and padding, and the size of any pool before it."""
COMPARED: dict[LpipsNet, tuple[int, ...]] = {"vgg": (3, 8, 15, 22, 29), "alex": (1, 4, 7, 9, 11)}
"""The layers whose features count."""
MEAN, DEVIATION = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
"""Of ImageNet's colours, from -1 to 1."""
NORMS: dict[LpipsNet, float] = {"vgg": 74.5993, "alex": 55.1623}
"""The Euclidean norm of the backbone that LPIPS was calibrated on."""
MIN_SIZES: dict[LpipsNet, int] = {"vgg": 16, "alex": 31}
"""The shortest side that leaves a pixel for the backbone's last layer."""


class Lpips:
    def __init__(self, profile: Profile, weights: Path, device: torch.device) -> None:
        net, self._device = profile.lpips_net, device
        self._backbone, self.min_size = _backbone(net, weights), MIN_SIZES[net]
        by_layer = zip(COMPARED[net], _channel_weights(net), strict=True)
        self._weights = {layer: values.to(device) for layer, values in by_layer}
        checksum = hashlib.sha256()
        for values in self._backbone.parameters():
            checksum.update(values.detach().numpy().tobytes())
        self.record = LpipsRecord(
            net=net,
            input_range=profile.lpips_range,
            weights_sha256=checksum.hexdigest(),
        )
        self._backbone.to(device)

    def __call__(self, render: Levels, photo: Levels) -> float:
        with full_precision("LPIPS", photo):
            pair, distances = [self._input(render), self._input(photo)], []
            for index, layer in enumerate(self._backbone):
                pair = [layer(features) for features in pair]
                if index in self._weights:
                    a, b = (x / (x.square().sum(1, keepdim=True).sqrt() + 1e-10) for x in pair)
                    distances.append(conv2d((a - b).square(), self._weights[index]).mean((2, 3)))
            return float(sum(distances))

    def measure(self, render: Render, photo: Pixels, *_: object) -> float | str:
        if min(photo.shape[:2]) < self.min_size:
            return f"LPIPS needs photos of at least {self.min_size} pixels a side"
        return self(render.levels, photo)

    def _input(self, pixels: Levels) -> Tensor:
        black, white = self.record.input_range
        image = torch.tensor(pixels, device=self._device)[None].permute(0, 3, 1, 2)
        mean = torch.tensor(MEAN, device=self._device)[:, None, None]
        deviation = mean.new_tensor(DEVIATION)[:, None, None]
        return (image / 255 * (white - black) + black - mean) / deviation


def load(model: str, asked: Scoring, device: torch.device, progress: Progress) -> Lpips:
    if asked.lpips_weights is not None:
        return Lpips(asked.profile, asked.lpips_weights, device)
    try:
        return Lpips(asked.profile, torchvision_weights(asked.profile.lpips_net, progress), device)
    except ViewgapError as error:
        raise Unavailable(str(error)) from error


def torchvision_weights(net: LpipsNet, progress: Progress) -> Path:
    """The backbone's file in torchvision's cache, downloaded first if it is not there."""
    url = URLS[net]
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if not path.exists():
        try:
            download(url, path, progress)
        except (OSError, HTTPException) as error:
            raise ViewgapError(
                f"{url} could not be downloaded ({getattr(error, 'reason', error)}). "
                "Fetch it another way and name the file with --lpips-weights."
            ) from error
    return path


def _backbone(net: LpipsNet, weights: Path) -> nn.Sequential:
    """Numbered as torchvision's `features` are."""
    layers: list[nn.Module] = []
    channels = 3
    for width, kernel, stride, padding, pool in LAYERS[net]:
        layers += [nn.MaxPool2d(pool, 2)] if pool else []
        # Without values, so that a layer left unfilled is an error and never a random one.
        layers += [
            nn.Conv2d(channels, width, kernel, stride, padding, device="meta"),
            nn.ReLU(True),
        ]
        channels = width
    network, stored, found = nn.Sequential(*layers), _read(weights, net), {}
    for name, wanted in network.state_dict().items():
        values = stored.get(key := f"features.{name}")
        if not isinstance(values, Tensor) or values.shape != wanted.shape:
            raise _unusable(weights, net, f"it has no {key} of shape {tuple(wanted.shape)}")
        if not values.isfinite().all():
            raise _unusable(weights, net, f"its {key} is not finite")
        found[name] = values.float()
    norm = hypot(*(float(values.double().norm()) for values in found.values()))
    if not isclose(norm, NORMS[net], rel_tol=1e-4):
        log.warning(
            "%s does not hold the ImageNet weights that LPIPS was calibrated on, so these scores "
            "cannot be compared with anyone else's. Use a copy of %s.",
            weights,
            URLS[net],
        )
    network.load_state_dict(found, assign=True)
    return network


def _channel_weights(net: LpipsNet) -> list[Tensor]:
    path = Path(str(distribution("lpips").locate_file(f"lpips/weights/v0.1/{net}.pth")))
    stored = read_weights(path, partial(_unusable, path, net))
    return [stored[f"lin{index}.model.1.weight"] for index in range(len(COMPARED[net]))]


def _read(path: Path, net: LpipsNet) -> dict[str, object]:
    stored = read_weights(path, partial(_unusable, path, net))
    return stored if isinstance(stored, dict) else {}


def _unusable(path: Path, net: LpipsNet, cause: str) -> ViewgapError:
    return ViewgapError(
        f"{path} cannot be used as LPIPS weights: {cause}. Use a copy of {URLS[net]}."
    )
