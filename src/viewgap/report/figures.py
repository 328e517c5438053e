"""One function per figure, and the two forms that a figure is saved in."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from viewgap.analysis.angles import Point
from viewgap.analysis.harmonics import Decomposition
from viewgap.protocol.angles import top_view
from viewgap.protocol.holdout import ARMS, Split
from viewgap.report.formats import ARM_COLOURS, DISTANCES, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

INK = "#1b1e23"
"""A page replaces it with its own colour of text."""
NEUTRAL = "#8b919a"
VIOLET = "#8a63d2"
MOST_VECTOR_MARKS = 3000


def camera_map(split: Split) -> "Figure":
    """The cameras from above: a dot where interp holds one out, a ring where extrap does."""
    places = top_view(split)
    figure = _figure(4, 3.4)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.06)
    size = float(np.clip(45 / np.sqrt(len(places)), 1.5, 4.5))
    marks = (
        (tuple(places), size, NEUTRAL, "none"),
        (split.arms.interp.test, 1.8 * size, ARM_COLOURS["interp"], "none"),
        (split.arms.extrap.test, 2.9 * size, "none", ARM_COLOURS["extrap"]),
    )
    for names, diameter, fill, edge in marks:
        axes.plot(
            *np.array([places[name] for name in names]).T,
            "o",
            markersize=diameter,
            markerfacecolor=fill,
            markeredgecolor=edge,
            markeredgewidth=0.4 * size,
            rasterized=len(places) > MOST_VECTOR_MARKS,
        )
    axes.plot(0, 0, "+", color=NEUTRAL, markersize=8)
    return figure


def angle_plot(points: Sequence[Point], distance: str) -> "Figure":
    figure, axes = _plot(DISTANCES[distance], "PSNR (dB)")
    size = float(np.clip(40 / np.sqrt(len(points)), 2, 4.5))
    for arm, marker in zip(ARMS, "oD", strict=True):
        x, y = np.array([(p.distance, p.psnr) for p in points if p.arm == arm]).T
        style: dict[str, Any] = {
            "color": ARM_COLOURS[arm],
            "markersize": size,
            "markeredgewidth": 0,
            "alpha": 0.8,
        }
        axes.plot(x, y, marker, label=arm, rasterized=len(points) > MOST_VECTOR_MARKS, **style)
    axes.set_xlim(left=0)
    _legend(axes, markerscale=5 / size)
    return figure


def degree_plot(of: Decomposition) -> "Figure":
    """Each arm's PSNR as SH degrees are added, with the gap at both ends."""
    figure, axes = _plot("SH degree", "PSNR (dB)")
    degrees = range(len(of.interp))
    axes.fill_between(degrees, of.interp, of.extrap, color=NEUTRAL, alpha=0.12, linewidth=0)
    for arm, marker in zip(ARMS, "oD", strict=True):
        axes.plot(degrees, getattr(of, arm), marker=marker, color=ARM_COLOURS[arm], label=arm)
    for degree, side, shift in ((0, "left", 4), (degrees[-1], "right", -4)):
        a, b = of.interp[degree], of.extrap[degree]
        style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "color": INK}
        axes.annotate(f"{a - b:+z.2f} dB", (degree, (a + b) / 2), (shift, 0), ha=side, **style)
    axes.set_xticks(degrees)
    _legend(axes)
    return figure


def parts(scenes: Sequence[Decomposition]) -> "Figure":
    """Each scene's gap, with the part of it that is there at SH degree 0."""
    figure, axes = _plot("PSNR gap (dB)", "", height=max(3, 0.8 + 0.17 * len(scenes)))
    names = [printable(str(scene.scene)) for scene in scenes]
    names = [name if len(name) <= 14 else f"{name[:6]}...{name[-6:]}" for name in names]
    rows = range(len(scenes))
    axes.barh(rows, [scene.gap for scene in scenes], 0.8, color=NEUTRAL, label="all degrees")
    axes.barh(rows, [scene.diffuse_gap for scene in scenes], 0.5, color=VIOLET, label="degree 0")
    axes.set_yticks(rows, names, parse_math=False)
    axes.set_ylim(len(scenes) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")
    axes.set_position((0.27, axes.get_position().y0, 0.7, axes.get_position().height))
    _legend(axes)
    return figure


def inline_svg(figure: "Figure") -> str:
    """The figure as an `<svg>` element whose ink follows the page's."""
    svg = _saved(figure, "svg", ("Creator", "Date", "Format", "Type")).decode()
    svg = re.sub("<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    return svg.replace(f": {INK}", ": currentColor")


def pdf(figure: "Figure") -> bytes:
    return _saved(figure, "pdf", ("CreationDate",))


def _saved(figure: "Figure", kind: str, without: Sequence[str]) -> bytes:
    """The same bytes every time. Publishers refuse Type 3 fonts, so a PDF gets TrueType."""
    from matplotlib import rc_context

    file = io.BytesIO()
    settings: dict[Any, Any] = {
        "svg.hashsalt": "viewgap",
        "svg.fonttype": "none",
        "pdf.fonttype": 42,
    }
    with rc_context({**settings, "svg.image_inline": True}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        metadata = dict.fromkeys(without)
        figure.savefig(file, format=kind, dpi=200, transparent=True, metadata=metadata)
    return file.getvalue()


def _figure(width: float, height: float) -> "Figure":
    # Matplotlib takes longer to import than a pose-only command takes to run.
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height))


def _plot(across: str, up: str, height: float = 3) -> tuple["Figure", "Axes"]:
    figure = _figure(4.4, height)
    axes = figure.add_axes((0.13, 0.48 / height, 0.84, 1 - 0.78 / height))
    axes.set_xlabel(across, color=INK, fontsize=9)
    axes.set_ylabel(up, color=INK, fontsize=9)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelcolor=INK, labelsize=8.5)
    axes.locator_params(nbins=6)
    axes.grid(color=NEUTRAL, alpha=0.25, linewidth=0.6)
    axes.set_axisbelow(True)
    return figure, axes


def _legend(axes: "Axes", markerscale: float = 1) -> None:
    style = {"frameon": False, "labelcolor": INK, "fontsize": 9, "borderaxespad": 0}
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, markerscale=markerscale, **style)
