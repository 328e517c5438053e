"""The gap's spread over scenes, seeds and sectors: three questions, which are never pooled."""

from collections.abc import Sequence

from viewgap.analysis.grid import Grid
from viewgap.analysis.scenes import AcrossScenes
from viewgap.analysis.sectors import SectorSpread
from viewgap.analysis.seeds import SeedSpread
from viewgap.report.formats import COLUMNS, Column
from viewgap.report.table import INTERVAL, Field, Section, Table, ends, subject_table


def scenes(found: Sequence[AcrossScenes], _: Grid) -> Section:
    def table(column: Column) -> Table:
        plain, signed = _styles(column)
        fields = [
            *(Field(arm, plain, column.heading) for arm in ("interp", "extrap")),
            Field("gap", signed, column.heading, strong=True),
            *(Field(end, signed, INTERVAL) for end in ("low", "high")),
            Field("Positive", "d"),
            *(Field(test, "#.2g", "p") for test in ("sign", "t")),
            Field("Gap/noise", ".1f"),
        ]
        rows = (
            (
                row,
                [
                    *(row.interp, row.extrap, row.gap.mean, *ends(row.interval)),
                    *(row.positive, row.sign_test_p, row.t_test_p, row.gap_to_noise),
                ],
            )
            for row in found
            if row.metric == column.metric
        )
        notes = [
            "The interval is Student's, for the mean gap over scenes like these, and takes three "
            "scenes or more. The sign test is one-sided and the paired t-test two-sided. Noise is "
            "the mean standard deviation over seeds."
        ]
        title = f"{column.label} across scenes"
        return subject_table(f"scenes-{column.metric}", title, fields, rows, notes)

    lead = "Each scene counts once: one sector, with its mean over seeds."
    return Section("Across scenes", lead, [table(column) for column in COLUMNS])


def seeds(found: Sequence[SeedSpread], _: Grid) -> Section:
    def table(column: Column) -> Table:
        plain, signed = _styles(column)
        fields = [
            Field("Seeds", "d"),
            Field("mean", signed, f"{column.heading} gap", strong=True),
            Field("SD", plain, f"{column.heading} gap"),
            *(Field(end, signed, INTERVAL) for end in ("low", "high")),
            Field("Gap/noise", ".1f"),
        ]
        rows = (
            (row, [row.gap.count, row.gap.mean, row.gap.sd, *ends(row.interval), row.gap_to_noise])
            for row in found
            if row.metric == column.metric
        )
        note = (
            "The interval is Student's, and takes three seeds or more. It covers the noise of "
            "training on these very views, and says nothing of other sectors or scenes."
        )
        title = f"{column.label} over seeds"
        return subject_table(f"seeds-{column.metric}", title, fields, rows, [note])

    lead = "The same split, trained again. Noise is the gap's sample standard deviation (SD)."
    return Section("Over seeds", lead, [table(column) for column in COLUMNS])


def sectors(found: Sequence[SectorSpread], _: Grid) -> Section:
    def table(column: Column) -> Table:
        plain, signed = _styles(column)
        group = f"{column.heading} gap"
        fields = [
            Field("Sectors", "d"),
            Field("mean", signed, group, strong=True),
            Field("SD", plain, group),
            *(Field(end, signed, group) for end in ("least", "most")),
            Field("Positive", "d"),
        ]
        rows = (
            (row, [gap.count, gap.mean, gap.sd, gap.least, gap.most, row.positive])
            for row in found
            if row.metric == column.metric and (gap := row.gap)
        )
        note = "There is no interval: the sectors of one capture are not independent."
        title = f"{column.label} over sectors"
        return subject_table(f"sectors-{column.metric}", title, fields, rows, [note])

    lead = "The same scene with other views held out. Each sector has its mean over seeds."
    return Section("Over sectors", lead, [table(column) for column in COLUMNS])


def _styles(column: Column) -> tuple[str, str]:
    return f"z.{column.digits}f", f"+z.{column.digits}f"
