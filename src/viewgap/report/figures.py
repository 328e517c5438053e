"""The report's figures, one function each."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from viewgap.analysis.angles import Point
from viewgap.analysis.causes import Decomposition
from viewgap.analysis.explanation import Cause
from viewgap.analysis.folds import FoldGap
from viewgap.analysis.proxies import Downstream
from viewgap.analysis.remedies import Advantage, Effect
from viewgap.analysis.statistics import groups
from viewgap.analysis.sweep import Curve
from viewgap.protocol.angles import top_view
from viewgap.protocol.holdout import ARMS, Split
from viewgap.report.canvas import (
    ARM_INKS,
    INK,
    MOST_VECTOR_MARKS,
    NEUTRAL,
    VIOLET,
    blank_map,
    legend,
    plot,
    row_plot,
    short,
)
from viewgap.report.formats import DISTANCES, band_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ACROSS = {"count": "Views held out", "width_deg": "Width of the sector (\N{DEGREE SIGN})"}
_LINES = (VIOLET, "#1f9e89", "#d1498b", "#b08900", "#5c7f99")
_MARKERS = "osD^v<>"
"""Their number shares no factor with that of the colours, so 35 lines all differ."""


def camera_map(split: Split) -> "Figure":
    """The cameras from above: a dot where interp holds one out, a ring where extrap does."""
    places = top_view(split)
    figure, axes = blank_map()
    size = float(np.clip(45 / np.sqrt(len(places)), 1.5, 4.5))
    marks = (
        ("camera", tuple(places), size, NEUTRAL, "none"),
        ("interp test", split.arms.interp.test, 1.8 * size, ARM_INKS["interp"], "none"),
        ("extrap test", split.arms.extrap.test, 2.9 * size, "none", ARM_INKS["extrap"]),
    )
    for label, names, diameter, fill, edge in marks:
        axes.plot(
            *np.array([places[name] for name in names]).T,
            "o",
            markersize=diameter,
            markerfacecolor=fill,
            markeredgecolor=edge,
            markeredgewidth=0.4 * size,
            rasterized=len(places) > MOST_VECTOR_MARKS,
            label=label,
        )
    legend(axes, markerscale=3 / size, columns=3)
    return figure


def angle_plot(points: Sequence[Point], distance: str) -> "Figure":
    figure, axes = plot(DISTANCES[distance], "PSNR (dB)")
    size = float(np.clip(40 / np.sqrt(len(points)), 2, 4.5))
    for arm, marker in zip(ARMS, "oD", strict=True):
        x, y = np.array([(p.distance, p.psnr) for p in points if p.arm == arm]).T
        style: dict[str, Any] = {
            "color": ARM_INKS[arm],
            "markersize": size,
            "markeredgewidth": 0,
            "alpha": 0.8,
        }
        axes.plot(x, y, marker, label=arm, rasterized=len(points) > MOST_VECTOR_MARKS, **style)
    axes.set_xlim(left=0)
    legend(axes, markerscale=5 / size)
    return figure


def degree_plot(of: Decomposition) -> "Figure":
    """Each arm's PSNR as SH degrees are added, with the gap at both ends."""
    figure, axes = plot("SH degree", "PSNR (dB)")
    degrees = range(len(of.interp))
    axes.fill_between(degrees, of.interp, of.extrap, color=NEUTRAL, alpha=0.12, linewidth=0)
    for arm, marker in zip(ARMS, "oD", strict=True):
        axes.plot(degrees, getattr(of, arm), marker=marker, color=ARM_INKS[arm], label=arm)
    for degree, side, shift in ((0, "left", 4), (degrees[-1], "right", -4)):
        a, b = of.interp[degree], of.extrap[degree]
        style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "color": INK}
        axes.annotate(f"{a - b:+z.2f} dB", (degree, (a + b) / 2), (shift, 0), ha=side, **style)
    axes.set_xticks(degrees)
    legend(axes)
    return figure


def cause_bars(of: Cause) -> "Figure":
    """The gap, and what is left of it once each cause is taken away."""
    gaps = {
        "all pixels": of.gap,
        "seen pixels": of.gap_seen,
        "colour fit*": of.gap_colour_corrected,
        "both*": of.gap_both,
        "SH degree 0": of.gap_diffuse,
    }
    known = {name: gap for name, gap in gaps.items() if gap is not None}
    figure, axes = row_plot("PSNR gap (dB)", list(known))
    colours = [NEUTRAL, *[VIOLET] * (len(known) - 1)]
    bars = axes.barh(range(len(known)), list(known.values()), 0.6, color=colours)
    axes.bar_label(bars, fmt="{:+z.2f}", padding=3, color=INK, fontsize=9)
    axes.margins(x=0.18)
    axes.set_title("* uses the held-out photo", loc="right", color=INK, fontsize=8.5)
    return figure


def error_by_photos(of: Cause) -> "Figure":
    """Bands with under a thousandth of the pixels are left out: they are mostly edges."""
    figure, axes = plot("Training photos that see the pixel", "PSNR (dB)")
    for arm, marker in zip(ARMS, "oD", strict=True):
        values = [
            getattr(band.psnr, arm) if getattr(band.share, arm) >= 0.001 else None
            for band in of.by_photos
        ]
        axes.plot(np.array(values, float), marker=marker, color=ARM_INKS[arm], label=arm)
    axes.set_xticks(range(len(of.by_photos)), map(band_name, of.by_photos))
    legend(axes)
    return figure


def parts(scenes: Sequence[Decomposition]) -> "Figure":
    """Each scene's gap, with the part of it that is there at SH degree 0."""
    figure, axes = row_plot("PSNR gap (dB)", [str(scene.scene) for scene in scenes])
    rows = range(len(scenes))
    axes.barh(rows, [scene.gap for scene in scenes], 0.8, color=NEUTRAL, label="all degrees")
    axes.barh(rows, [scene.diffuse_gap for scene in scenes], 0.5, color=VIOLET, label="degree 0")
    legend(axes)
    return figure


def colour_limit(rows: Sequence[FoldGap]) -> float:
    """The largest size of a photo's gap that is no outlier, by Tukey's fence."""
    sizes = np.abs([view.gap or 0 for row in rows for view in row.views])
    low, high = np.percentile(sizes, (25, 75))
    return float(sizes[sizes <= high + 1.5 * (high - low)].max() or sizes.max() or 1)


def gap_map(split: Split, of: FoldGap, limit: float) -> "Figure":
    """The cameras from above, coloured by each photo's gap, with the worst fold's ringed."""
    from matplotlib.colors import CenteredNorm, LinearSegmentedColormap

    figure, axes = blank_map(width=0.8)
    places = top_view(split)
    views = sorted(of.views, key=lambda view: view.gap or 0)
    x, y = np.array([places[view.name] for view in views]).T
    size = float(np.clip(6000 / len(places), 4, 60))
    ramp = [ARM_INKS["interp"], "#dcdcdc", ARM_INKS["extrap"]]
    dots = axes.scatter(
        x,
        y,
        size,
        np.array([view.gap for view in views]),
        cmap=LinearSegmentedColormap.from_list("gap", ramp),
        norm=CenteredNorm(halfrange=limit),
        linewidths=0,
        rasterized=len(views) > MOST_VECTOR_MARKS,
    )
    fold = int(np.array(of.by_fold).argmax())
    ringed = [view.fold == fold for view in views]
    label = f"largest: fold {fold}, {of.by_fold[fold]:+z.2f} dB"
    axes.scatter(x[ringed], y[ringed], 2.2 * size, "none", edgecolors=INK, lw=0.7, label=label)
    legend(axes)
    below, above = (views[0].gap or 0) < -limit, (views[-1].gap or 0) > limit
    extend = (("neither", "max"), ("min", "both"))[below][above]
    bar = figure.colorbar(dots, figure.add_axes((0.83, 0.08, 0.03, 0.8)), extend=extend)
    bar.set_label("PSNR gap (dB)", color=INK, fontsize=9)
    bar.ax.tick_params(length=0, labelcolor=INK, labelsize=8.5)
    bar.ax.spines[:].set_visible(False)
    return figure


def gap_curves(curves: Sequence[Curve], across: Literal["count", "width_deg"]) -> "Figure":
    figure, axes = plot(ACROSS[across], "PSNR gap (dB)")
    lines = {
        str(curve.scene): [(getattr(step, across), step.gap.psnr or 0) for step in curve.steps]
        for curve in curves
    }
    _lines(axes, lines)
    axes.set_xlim(left=0)
    return figure


def advantages(rows: Sequence[Advantage]) -> "Figure":
    figure, axes = plot("Views added", "Coverage minus random (dB)")
    scenes = groups((row for row in rows if row.scene), lambda row: row.scene)
    _lines(axes, {str(s[0].scene): [(row.added, row.advantage) for row in s] for s in scenes})
    axes.set_xticks(sorted({row.added for row in rows}))
    return figure


def gains(rows: Sequence[Effect]) -> "Figure":
    """A bar for each regulariser's mean gain, and a dot for each scene's."""
    methods = groups((row for row in rows if row.scene), lambda row: row.method)
    names = [each[0].method.partition("+")[2].partition(" (")[0] for each in methods]
    if len(set(names)) < len(names):
        names = [each[0].method.partition("+")[2] for each in methods]
    figure, axes = row_plot("Gain in extrap PSNR (dB)", names)
    for index, each in enumerate(methods):
        values = [row.gain.psnr or 0 for row in each]
        axes.barh(index, np.mean(values), 0.6, color=NEUTRAL, alpha=0.5)
        axes.plot(values, [index] * len(values), "o", color=VIOLET, markersize=4, alpha=0.8)
    axes.axvline(0, color=INK, linewidth=0.8)
    return figure


def arms(rows: Sequence[Downstream], label: str) -> "Figure":
    """Both arms' score on each scene."""
    figure, axes = row_plot(label, [str(row.scene) for row in rows])
    at = range(len(rows))
    axes.hlines(at, [row.interp for row in rows], [row.extrap for row in rows], NEUTRAL)
    for arm, marker in zip(ARMS, "oD", strict=True):
        axes.plot([getattr(row, arm) for row in rows], at, marker, c=ARM_INKS[arm], label=arm)
    legend(axes)
    return figure


def _lines(axes: "Axes", lines: dict[str, list[tuple[float, float]]]) -> None:
    axes.axhline(0, color=NEUTRAL, linewidth=0.8)
    drawn = [
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker, markersize=4, lw=1.2)[0]
        for points, colour, marker in zip(lines.values(), cycle(_LINES), cycle(_MARKERS))
    ]
    box = axes.get_position()
    axes.set_position((0.16, box.y0, 0.54, box.height))
    style = {"frameon": False, "labelcolor": INK, "fontsize": 7.5, "handlelength": 1.2}
    key = axes.legend(drawn, map(short, lines), loc="center left", bbox_to_anchor=(1, 0.5), **style)
    for text in key.get_texts():
        text.set_parse_math(False)
