"""A capture's coverage as a picture: the cameras from above, and each arm's distances."""

from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from viewgap.protocol.coverage import Coverage
from viewgap.protocol.frame import Poses, level, unit
from viewgap.protocol.holdout import ARMS
from viewgap.report.formats import ARM_COLOURS, printable
from viewgap.scene.model import Floats, Scene
from viewgap.spec.files import atomic_write

_NEUTRAL, _SUGGESTED = "#8b919a", "#1a8f5c"
_MOST_VECTOR_MARKS = 3000
_MOST_LABELS = 30
_DISTANCES = {
    "angle_deg": "Angle (°)",
    "direction_angle_deg": "Angle between viewing directions (°)",
    "path_distance": "Distance along the path",
}


def save_picture(path: Path, scene: Scene, coverage: Coverage) -> None:
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    above, distances = figure.subplots(1, 2, width_ratios=(1.2, 1))
    _draw_map(above, scene, coverage)
    _draw_distances(distances, coverage)
    title = fill(printable(f"{coverage.scene.name}. {coverage.verdict}"), 115)
    figure.suptitle(title, fontsize=11, parse_math=False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def _draw_map(axes: Axes, scene: Scene, coverage: Coverage) -> None:
    poses = Poses.of(scene)
    places = _on_map(poses, coverage, poses.centres, poses.forwards)
    size = float(np.clip(50 / np.sqrt(len(places)), 1.5, 5))
    many = len(places) > _MOST_VECTOR_MARKS
    interp, extrap = (poses.rows(view.name for view in coverage.arms[arm].views) for arm in ARMS)
    for label, points, diameter, face, edge in (
        ("camera", places, size, _NEUTRAL, "none"),
        ("held out by interp", places[interp], 1.7 * size, ARM_COLOURS["interp"], "none"),
        ("held out by extrap", places[extrap], 2.6 * size, "none", ARM_COLOURS["extrap"]),
    ):
        axes.plot(*points.T, "o", ms=diameter, mfc=face, mec=edge, label=label, rasterized=many)
    if coverage.suggestions:
        to_colmap = scene.world_to_colmap[:3].T
        centres = np.array([(*s.position, 1) for s in coverage.suggestions]) @ to_colmap
        forwards = unit(np.array([(*s.forward, 0) for s in coverage.suggestions]) @ to_colmap)
        new = _on_map(poses, coverage, centres, forwards)
        axes.plot(*new.T, "*", ms=13, color=_SUGGESTED, mec="white", mew=0.5, label="shoot next")
        for number, (x, y) in enumerate(new[:_MOST_LABELS], 1):
            axes.annotate(str(number), (x, y), (6, 5), textcoords="offset points", color=_SUGGESTED)
    outward = coverage.layout == "outward"
    axes.set_title("Viewing directions, from above" if outward else "From above", fontsize=10)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.07)
    axes.set_axis_off()


def _on_map(poses: Poses, coverage: Coverage, centres: Floats, forwards: Floats) -> Floats:
    """(right, up) on the map, which is right-handed with the world's up, and so not mirrored."""
    right = unit(level(np.eye(3)[np.abs(poses.up).argmin()], poses.up))
    page = np.stack([right, np.cross(poses.up, right)], axis=1)
    if coverage.layout != "outward":
        return np.asarray((centres - poses.centres.mean(axis=0)) @ page)
    # Straight up is the middle and straight down the rim, so that no two directions coincide.
    from_zenith = np.arccos((forwards @ poses.up).clip(-1, 1))
    return np.asarray(unit(forwards @ page) * from_zenith[:, None])


def _draw_distances(axes: Axes, coverage: Coverage) -> None:
    leading = coverage.rule.leading
    for arm in ARMS:
        values = np.sort([getattr(view, leading) for view in coverage.arms[arm].views])
        colour, many = ARM_COLOURS[arm], len(values) > _MOST_VECTOR_MARKS
        axes.plot(np.arange(len(values)) + 1, values, "o", ms=4, color=colour, rasterized=many)
        axes.axhline(values.mean(), color=colour, linestyle="--", linewidth=1)
        axes.annotate(
            f"{arm}\nmean {values.mean():.2f}",
            (1.01, values.mean()),
            xycoords=("axes fraction", "data"),
            va="top" if arm == "interp" else "bottom",
            color=colour,
        )
    axes.set_title("From each held-out view to the nearest training view", fontsize=10)
    axes.set(xlabel="Held-out views, nearest first", ylabel=_DISTANCES[leading])
    axes.set_ylim(bottom=0)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.spines[["top", "right"]].set_visible(False)
