"""Metric profiles: the choices on which the field's scoring scripts differ."""

from collections.abc import Iterable
from typing import Literal

from viewgap.spec.errors import ViewgapError
from viewgap.spec.files import Record
from viewgap.spec.settings import METRICS, Metric

LpipsNet = Literal["vgg"]


class Profile(Record):
    """One way of scoring. Scores made under different profiles cannot be compared."""

    name: str
    lpips_net: LpipsNet
    lpips_range: tuple[float, float]
    """What black and white become on their way into the network."""


OFFICIAL_3DGS = Profile(name="3dgs", lpips_net="vgg", lpips_range=(0, 1))
"""Renders rounded to 8 bits, PSNR from one MSE over RGB, zero-padded SSIM, and this LPIPS."""


def choose_metrics(names: str | Iterable[str]) -> tuple[Metric, ...]:
    """The named metrics in their standard order. One string may list them with commas."""
    listed = names.split(",") if isinstance(names, str) else names
    wanted = {name.strip().lower() for name in listed} - {""}
    unknown = sorted(wanted.difference(METRICS))
    if unknown or not wanted:
        cause = f"there is no metric {unknown[0]!r}" if unknown else "no metric is named"
        raise ViewgapError(f"--metrics: {cause}. Choose from {','.join(METRICS)}.")
    return tuple(metric for metric in METRICS if metric in wanted)
