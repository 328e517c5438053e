"""A check as one page for a phone, and for the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image
from rich.console import Group, RenderableType

from viewgap.protocol.frame import Poses, lengthwise
from viewgap.report.canvas import ARM_INKS, DARK_ARM_INKS
from viewgap.report.page import environment
from viewgap.report.pictures import picture_url
from viewgap.report.text_table import table, text
from viewgap.results.check import Check, HelpfulPose, Stretch
from viewgap.scene.model import Floats, Pixels

WORST_ERROR = 0.2
"""The absolute error that is drawn brightest, on every map alike."""
LONG_SIDE = 480
MOST_DOTS = 400
MOST_ROWS = 10


@dataclass(frozen=True, eq=False)
class CheckPictures:
    photos: Mapping[str, Pixels]
    framings: Sequence[Pixels]
    candidates: Mapping[str, tuple[Pixels, NDArray[np.float32]]]
    """A render and its forecast error."""


def error_picture(error: NDArray[np.float32]) -> Pixels:
    return np.asarray(colormaps["inferno"]((error / WORST_ERROR).clip(0, 1), bytes=True)[..., :3])


def check_page(check: Check, poses: Poses, new: Floats, pictures: CheckPictures) -> str:
    """`new` is (2, suggestions, 3): their centres and their forwards, in COLMAP's frame."""
    opening, _, rest = check.verdict.partition(". ")
    return (
        environment()
        .get_template("check.html.jinja")
        .render(
            check=check,
            opening=f"{opening}.",
            rest=rest,
            pictures=pictures,
            plan=_plan(check, poses, new),
            url=lambda pixels: picture_url(Image.fromarray(pixels), LONG_SIDE),
            error_picture=error_picture,
            worst_error=WORST_ERROR,
            where=where,
            how_to=how_to,
            inks=ARM_INKS,
            dark_inks=DARK_ARM_INKS,
        )
    )


def how_to(pose: HelpfulPose) -> str:
    return pose.directions + " A wall or the like may be in the way." * pose.may_be_blocked


def where(stretch: Stretch) -> str:
    if stretch.share > 0.999:
        return "everywhere"
    if stretch.first == stretch.last:
        return f"near {stretch.first}"
    return f"from {stretch.first} to {stretch.last}"


def _plan(check: Check, poses: Poses, new: Floats) -> dict[str, list[list[float]]]:
    """Places as seen from above, in a square of side 100. SVG's y points down."""
    groups = {
        "photos": (poses.centres, poses.forwards),
        "viewpoints": tuple(
            np.array([(v.position, v.forward) for v in check.viewpoints]).swapaxes(0, 1)
        ),
        "suggestions": tuple(new),
    }
    # Cameras that look about from one spot would be one dot, so each goes where it looks.
    reach = 2 * poses.radius if check.layout == "outward" else 0
    places = {key: centres + reach * forwards for key, (centres, forwards) in groups.items()}
    right = lengthwise(places["viewpoints"] - poses.centres.mean(0), poses.up)
    places = {
        key: at @ np.stack([right, np.cross(right, poses.up)], 1) for key, at in places.items()
    }
    low, high = (extreme(np.vstack(list(places.values())), 0) for extreme in (np.min, np.max))
    places["photos"] = places["photos"][:: len(poses.names) // MOST_DOTS + 1]
    scale = 88 / max((high - low).max(), 1e-12)
    return {
        key: (50 + scale * (at - (low + high) / 2)).round(1).tolist() for key, at in places.items()
    }


def check_text(check: Check) -> RenderableType:
    rows = (
        [s.grade, where(s), f"{s.share:.0%}", f"{s.expected_psnr:.1f}"] for s in check.stretches
    )
    parts: list[RenderableType] = [
        text(check.verdict, "bold"),
        "",
        table(["Views", "Where"], ["Share", "Expected PSNR"], rows),
    ]
    if worst := sorted(check.candidates, key=lambda each: each.expected_psnr)[:MOST_ROWS]:
        title = "Candidate" if len(worst) == len(check.candidates) else "Worst candidates"
        rows = ([c.name, f"{c.expected_psnr:.1f}", f"{c.unseen_share:.0%}"] for c in worst)
        parts += ["", table([title], ["Expected PSNR", "Unseen"], rows)]
    if check.suggestions:
        rows = ([str(rank), how_to(s)] for rank, s in enumerate(check.suggestions, 1))
        parts += ["", table(["Shoot next", "How"], [], rows)]
    return Group(*parts)
