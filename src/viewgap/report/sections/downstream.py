"""The gap in what other models make of a render."""

from collections.abc import Sequence
from functools import partial

from viewgap.analysis.grid import Grid
from viewgap.analysis.proxies import Downstream
from viewgap.analysis.statistics import groups
from viewgap.metrics.table import METRICS
from viewgap.protocol.holdout import ARMS
from viewgap.report import figures
from viewgap.report.formats import marked
from viewgap.report.table import Field, Plot, Section, Table, Value, share, subject_table


def proxies(found: Sequence[Downstream], _: Grid) -> Section:
    scenes = (row for row in found if row.scene is not None)
    plots = [
        Plot(
            f"{of.score}-{of.method}-{of.split}",
            f"{marked(of.method, of.marks)}, {of.split}",
            partial(figures.arms, rows, METRICS[of.score].label),
        )
        for rows in groups(scenes, lambda row: (row.score, row.method, row.split))
        if (of := rows[0])
    ]
    lead = (
        "Depth estimated from the render against depth estimated from the photo, and quality "
        "judged without the photo (MUSIQ)."
    )
    return Section("Downstream", lead, [proxy_table(found)], plots)


def proxy_table(found: Sequence[Downstream]) -> Table:
    fields = [
        Field("Score"),
        *(Field(arm, "#.4g") for arm in ARMS),
        Field("Change", "+z.1%", strong=True),
        Field("Worse", "s"),
    ]

    def values(row: Downstream) -> list[Value]:
        worse = share(row.worse, row)
        return [METRICS[row.score].label, row.interp, row.extrap, row.change, worse]

    rows = ((row, values(row)) for row in found)
    note = (
        "Only depth RMSE is better when lower. Over scenes, the change is the mean of their "
        "changes. These are one model's judgement of another's output, so they only suggest."
    )
    return subject_table("proxies", "Downstream proxies", fields, rows, [note])
