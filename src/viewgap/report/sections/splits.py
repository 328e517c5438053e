"""Other ways to hold views out than the paper's: folds, and other counts."""

from collections.abc import Sequence
from functools import partial

from viewgap.analysis.folds import FoldGap
from viewgap.analysis.grid import Grid
from viewgap.analysis.statistics import groups
from viewgap.analysis.sweep import Curve
from viewgap.report import figures
from viewgap.report.formats import distance_notes, footnotes, marked
from viewgap.report.sections.scores import arm_fields, arm_values
from viewgap.report.table import INTERVAL, Field, Plot, Section, Table, ends, subject_table


def folds(found: Sequence[FoldGap], grid: Grid) -> Section:
    scenes = [row for row in found if row.scene is not None]
    splits = {cells[0].gap.scene: cells[0].split for cells in grid.folds}
    # One scale for a scene, so that its methods' maps can be compared.
    alike = groups(scenes, lambda row: row.scene)
    limits = {rows[0].scene: figures.colour_limit(rows) for rows in alike}
    plots = [
        Plot(
            f"folds-{row.scene}-{row.method}",
            f"Each photo's gap from above: {marked(row.method, row.marks)} on {row.scene}",
            partial(figures.gap_map, splits[str(row.scene)], row, limits[row.scene]),
        )
        for row in scenes
        if row.gap.psnr is not None
    ]
    fields = [
        Field(str(i), "+z.2f", "PSNR gap (dB) in fold") for i in range(len(scenes[0].by_fold))
    ]
    note = "A fold's figure is for the photos of its sector, each against its own interp score."
    rows = ((row, row.by_fold) for row in scenes)
    by_fold = subject_table("folds-sectors", "The gap in each fold's sector", fields, rows, [note])
    lead = (
        "Over eight folds, sixteen models score every photo once in each arm. "
        "So the gap owes nothing to the choice of a sector, or to harder photos."
    )
    return Section("Over the whole capture", lead, [fold_table(found), by_fold], plots)


def fold_table(found: Sequence[FoldGap]) -> Table:
    fields = [
        Field("Photos", ",d"),
        *arm_fields(),
        Field("Positive", ",d"),
        Field("Seeds", "d", quiet=all(len(row.seeds) <= 1 for row in found), detail=True),
        Field("SD over seeds", ".2f", detail=True),
        *(Field(end, "+z.2f", INTERVAL, detail=True) for end in ("low", "high")),
    ]
    rows = (
        (
            row,
            [
                *(row.paired_views, *arm_values(row), row.positive),
                *(len(row.seeds) or None, row.seed_sd, *ends(row.interval)),
            ],
        )
        for row in found
    )
    notes = [
        "Positive counts the photos on which extrap has the lower PSNR. No interval is given over "
        "photos or folds: neighbours are not independent.",
        *footnotes(*(row.gap for row in found)),
    ]
    if any(row.interval for row in found):
        notes.append("The interval is Student's, for the mean PSNR gap over scenes like these.")
    return subject_table("folds", "The gap over the whole capture", fields, rows, notes)


def sweep(found: Sequence[Curve], _: Grid) -> Section:
    plots = []
    for curves in groups(found, lambda curve: (curve.method, curve.split)):
        curves = [c for c in curves if all(step.gap.psnr is not None for step in c.steps)]
        if not curves:
            continue
        of = curves[0]
        caption = f"{marked(of.method, of.marks)}, {of.split}"
        draw = partial(figures.gap_curves, curves)
        plots.append(Plot(f"count-{of.method}-{of.split}", caption, partial(draw, "count")))
        if of.steps[0].width_deg is not None:
            plots.append(Plot(f"width-{of.method}-{of.split}", caption, partial(draw, "width_deg")))
    lead = "Both arms hold out more views, so the sector widens and both train on fewer."
    return Section("By held-out count", lead, [sweep_table(found)], plots)


def sweep_table(found: Sequence[Curve]) -> Table:
    fields = [
        Field("Count", "d"),
        Field("Width (\N{DEGREE SIGN})", ".1f"),
        Field("Distance", ".2f"),
        Field("Seeds", "d", quiet=True, detail=True),
        *arm_fields(),
    ]
    rows = (
        (
            curve,
            [step.count, step.width_deg, step.mean_distance, len(step.seeds), *arm_values(step)],
        )
        for curve in found
        for step in curve.steps
    )
    note = (
        "Width is the azimuth between the training cameras on either side of the sector. Distance "
        "is the mean over the extrap views. Each count is scored on other photos."
    )
    notes = [note, *distance_notes(curve.distance for curve in found)]
    return subject_table("sweep", "The gap by held-out count", fields, rows, notes)
