"""Metric profiles: the choices on which the field's scoring scripts differ."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.settings import METRICS, ProxyScore

LpipsNet = Literal["vgg", "alex"]
Rounding = Literal["nearest", "down", "none"]
SsimBorder = Literal["zeros", "mirror", "crop"]


class Profile(Record):
    """One way of scoring. Scores made under different profiles cannot be compared."""

    name: str
    rounding: Rounding
    """How a render becomes 8-bit levels."""
    ssim_border: SsimBorder
    """What a window sees beyond the image, or "crop" to use only windows that lie inside it."""
    lpips_net: LpipsNet
    lpips_range: tuple[float, float]
    """What black and white become on their way into the network."""
    counts_masked: bool = False
    """Whether masked pixels, which are black in both images, still count towards the means."""


OFFICIAL_3DGS = Profile(
    name="3dgs", rounding="nearest", ssim_border="zeros", lpips_net="vgg", lpips_range=(0, 1)
)
GSPLAT = Profile(
    name="gsplat", rounding="none", ssim_border="mirror", lpips_net="alex", lpips_range=(-1, 1)
)
NERFBASELINES = Profile(
    name="nerfbaselines",
    rounding="down",
    ssim_border="crop",
    lpips_net="alex",
    lpips_range=(-1, 1),
    counts_masked=True,
)
PROFILES = {profile.name: profile for profile in (OFFICIAL_3DGS, GSPLAT, NERFBASELINES)}


class Proxy(Record):
    """An opt-in metric. `evaluation.proxies` has a module of its name."""

    scores: tuple[ProxyScore, ...]
    model: str
    """Its usual model's name on the Hugging Face hub."""


PROXIES = {
    "depth": Proxy(
        scores=("depth_rmse", "depth_pearson"), model="depth-anything/Depth-Anything-V2-Small-hf"
    ),
    "musiq": Proxy(scores=("musiq",), model="chaofengc/IQA-PyTorch-Weights"),
}


def choose_profile(name: str) -> Profile:
    if name not in PROFILES:
        raise ViewgapError(
            f"--profile: there is no profile {name!r}. Choose from {', '.join(PROFILES)}."
        )
    return PROFILES[name]


def choose_metrics(names: str | Iterable[str]) -> tuple[str, ...]:
    """The named metrics in their standard order. One string may list them with commas.

    An opt-in metric keeps its model, as in "depth=NAME". One on disk gets its absolute path.
    """
    listed = names.split(",") if isinstance(names, str) else names
    known = (*METRICS, *PROXIES)
    wanted: dict[str, str] = {}
    for entry in filter(str.strip, listed):
        name, equals, model = (part.strip() for part in entry.partition("="))
        name = name.lower()
        if name not in known:
            raise ViewgapError(
                f"--metrics: there is no metric {name!r}. Choose from {','.join(known)}."
            )
        spelt = _with_model(name, model) if equals else name
        if wanted.setdefault(name, spelt) != spelt:
            raise ViewgapError(f"--metrics: {name} is given two models. Keep one.")
    if not wanted:
        raise ViewgapError(f"--metrics: no metric is named. Choose from {','.join(known)}.")
    return tuple(wanted[name] for name in known if name in wanted)


def asked_proxies(metrics: Iterable[str]) -> dict[str, str]:
    """The model of each opt-in metric among the chosen ones."""
    parts = (entry.partition("=") for entry in metrics)
    return {name: model or PROXIES[name].model for name, _, model in parts if name in PROXIES}


def _with_model(name: str, model: str) -> str:
    if name not in PROXIES:
        raise ViewgapError(f"--metrics: only {' and '.join(PROXIES)} take a model, not {name}.")
    path = os.path.expanduser(model)  # noqa: PTH111 (never raises, whatever the text)
    if os.path.exists(path):  # noqa: PTH110
        return f"{name}={Path(path).resolve()}"
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model):
        raise ViewgapError(
            f"--metrics: {name}={model} names nothing on disk. Give a folder, or a name on the "
            f"Hugging Face hub such as {PROXIES[name].model}."
        )
    return name if model == PROXIES[name].model else f"{name}={model}"
