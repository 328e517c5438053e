"""Metric profiles: the choices on which the field's scoring scripts differ."""

from collections.abc import Iterable
from typing import Literal

from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.settings import METRICS, Metric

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


def choose_profile(name: str) -> Profile:
    if name not in PROFILES:
        raise ViewgapError(
            f"--profile: there is no profile {name!r}. Choose from {', '.join(PROFILES)}."
        )
    return PROFILES[name]


def choose_metrics(names: str | Iterable[str]) -> tuple[Metric, ...]:
    """The named metrics in their standard order. One string may list them with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    wanted = {name.strip().lower() for name in listed} - {""}
    unknown = sorted(wanted.difference(METRICS))
    if unknown or not wanted:
        cause = f"there is no metric {unknown[0]!r}" if unknown else "no metric is named"
        raise ViewgapError(f"--metrics: {cause}. Choose from {','.join(METRICS)}.")
    return tuple(metric for metric in METRICS if metric in wanted)
