"""One function per figure. Their ink suits a light or a dark page, and they have no background."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from viewgap.protocol.angles import top_view
from viewgap.protocol.holdout import Split
from viewgap.report.formats import ARM_COLOURS

NEUTRAL = "#8b919a"
MOST_VECTOR_MARKS = 3000


def camera_map(split: Split) -> Figure:
    """The cameras from above: a dot where interp holds one out, a ring where extrap does."""
    places = top_view(split)
    figure = Figure(figsize=(4, 3.4))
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


def inline_svg(figure: Figure) -> str:
    """The figure as an `<svg>` element, the same bytes every time."""
    text = io.StringIO()
    with rc_context({"svg.hashsalt": "viewgap", "svg.image_inline": True}):
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", dpi=200, transparent=True, metadata=no_metadata)
    svg = text.getvalue()
    return svg[svg.index("<svg") :]
